#ifndef POLYLOOM_COMPILER_INTERRUPTION_H_
#define POLYLOOM_COMPILER_INTERRUPTION_H_

// Tidying up when a signal such as Ctrl-C's ends the command.

#include <csignal>
#include <filesystem>
#include <functional>

namespace polyloom {

// From now on SIGHUP, SIGINT, SIGPIPE, SIGQUIT and SIGTERM run the main
// thread's OnInterruption actions, the newest first, and then end the process
// as they would have. One that is ignored, as under nohup, stays so. Only for
// main(): a library leaves signals to its host.
void HandleInterruptions();

// While it lives, those signals wait for this thread.
class DeferredInterruptions {
 public:
  DeferredInterruptions();
  DeferredInterruptions(const DeferredInterruptions&) = delete;
  DeferredInterruptions& operator=(const DeferredInterruptions&) = delete;
  ~DeferredInterruptions();

  // The signals that were blocked before.
  const sigset_t& outer_mask() const { return outer_mask_; }

 private:
  sigset_t outer_mask_;
};

// While it lives, an interruption calls `action`, from a signal handler.
class OnInterruption {
 public:
  explicit OnInterruption(std::function<void(const siginfo_t&)> action);
  OnInterruption(const OnInterruption&) = delete;
  OnInterruption& operator=(const OnInterruption&) = delete;
  ~OnInterruption();

 private:
  friend void HandleInterruptions();

  static void Handle(int signal, siginfo_t* info, void* context);

  std::function<void(const siginfo_t&)> action_;
  OnInterruption* older_;
};

// The file or folder at this path, if there is one, is removed with the object
// or by an interruption.
class TemporaryPath {
 public:
  explicit TemporaryPath(std::filesystem::path path);
  TemporaryPath(const TemporaryPath&) = delete;
  TemporaryPath& operator=(const TemporaryPath&) = delete;
  ~TemporaryPath();

  const std::filesystem::path& path() const { return path_; }

 private:
  const std::filesystem::path path_;
  OnInterruption remover_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_INTERRUPTION_H_
