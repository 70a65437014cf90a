#include "compiler/interruption.h"

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <functional>
#include <string_view>
#include <utility>

namespace polyloom {
namespace {

constexpr std::array kInterruptions = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT,
                                       SIGTERM};

thread_local OnInterruption* newest = nullptr;

sigset_t InterruptionSet() {
  sigset_t set;
  sigemptyset(&set);
  for (const int signal : kInterruptions) sigaddset(&set, signal);
  return set;
}

// As std::filesystem::remove_all, which a signal handler may not call.
void RemoveAll(int parent, const char* name) {
  if (unlinkat(parent, name, 0) == 0) return;
  const int folder =
      openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 512> buffer;
  ssize_t size = 0;
  while ((size = getdents64(folder, buffer.data(), buffer.size())) > 0) {
    for (ssize_t offset = 0; offset < size;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&buffer[offset]);
      const std::string_view inner = entry->d_name;
      if (inner != "." && inner != "..") RemoveAll(folder, entry->d_name);
      offset += entry->d_reclen;
    }
  }
  close(folder);
  unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

void HandleInterruptions() {
  struct sigaction handling = {};
  handling.sa_sigaction = OnInterruption::Handle;
  handling.sa_mask = InterruptionSet();
  handling.sa_flags = SA_SIGINFO | SA_RESTART;
  for (const int signal : kInterruptions) {
    struct sigaction before = {};
    sigaction(signal, nullptr, &before);
    if (before.sa_handler == SIG_DFL) sigaction(signal, &handling, nullptr);
  }
}

DeferredInterruptions::DeferredInterruptions() {
  const sigset_t set = InterruptionSet();
  pthread_sigmask(SIG_BLOCK, &set, &outer_mask_);
}

DeferredInterruptions::~DeferredInterruptions() {
  pthread_sigmask(SIG_SETMASK, &outer_mask_, nullptr);
}

OnInterruption::OnInterruption(std::function<void(const siginfo_t&)> action)
    : action_(std::move(action)) {
  const DeferredInterruptions deferred;
  older_ = std::exchange(newest, this);
}

OnInterruption::~OnInterruption() {
  const DeferredInterruptions deferred;
  OnInterruption** link = &newest;
  while (*link != this) link = &(*link)->older_;
  *link = older_;
}

void OnInterruption::Handle(int signal, siginfo_t* info, void* /*context*/) {
  // The main thread has to stand still, or it would make more to tidy up.
  if (gettid() != getpid()) {
    const int error = errno;
    tgkill(getpid(), getpid(), signal);
    errno = error;
    return;
  }
  for (const OnInterruption* x = newest; x != nullptr; x = x->older_) {
    x->action_(*info);
  }
  sigset_t only;
  sigemptyset(&only);
  sigaddset(&only, signal);
  std::signal(signal, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &only, nullptr);
  std::raise(signal);
  _exit(128 + signal);  // A container's first process outlives that.
}

TemporaryPath::TemporaryPath(std::filesystem::path path)
    : path_(std::move(path)), remover_([this](const siginfo_t&) {
        RemoveAll(AT_FDCWD, path_.c_str());
      }) {}

TemporaryPath::~TemporaryPath() { RemoveAll(AT_FDCWD, path_.c_str()); }

}  // namespace polyloom
