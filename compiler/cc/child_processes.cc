#include "compiler/cc/child_processes.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <csignal>
#include <cstddef>
#include <span>

#include "absl/strings/str_format.h"
#include "compiler/descriptor.h"

namespace polyloom {
namespace {

// A process and its descendants, parents first. gcc passes no signal on to its
// own children. A process group would hold them, but would cut them off from
// the terminal and from the signals that a build tool sends to ours.
class Family {
 public:
  // Stops each, so that it starts no more.
  explicit Family(pid_t root) {
    members_[size_++] = root;
    for (size_t i = 0; i < size_; ++i) {
      kill(members_[i], SIGSTOP);
      AddChildrenOf(members_[i]);
    }
  }

  void Send(int signal) const {
    for (const pid_t member : std::span(members_.data(), size_)) {
      if (member != kEnded) kill(member, signal);
    }
  }

  // Each has become our child, or been waited for, once its parent has ended.
  bool HasEnded() {
    for (pid_t& member : std::span(members_.data(), size_)) {
      if (member != kEnded && waitpid(member, nullptr, WNOHANG) == 0) {
        return false;
      }
      member = kEnded;
    }
    return true;
  }

 private:
  static constexpr pid_t kEnded = 0;

  void AddChildrenOf(pid_t parent) {
    std::array<char, 2048> text;
    absl::SNPrintF(text.data(), text.size(), "/proc/%d/task/%d/children",
                   parent, parent);
    const Descriptor file(open(text.data(), O_RDONLY));
    const ssize_t length = read(file.number(), text.data(), text.size());
    if (length <= 0) return;
    const char* const end = text.data() + length;
    // A space follows each number that is whole.
    for (const char* next = text.data(); size_ < members_.size(); ++size_) {
      const auto [after, error] = std::from_chars(next, end, members_[size_]);
      if (error != std::errc() || after == end) break;
      next = after + 1;
    }
  }

  std::array<pid_t, 256> members_;
  size_t size_ = 0;
};

}  // namespace

void EndWithDescendants(pid_t child, const siginfo_t& interruption,
                        Patience patience) {
  constexpr int kStepMilliseconds = 5;
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  Family family(child);
  // The terminal has sent Ctrl-C to all of them.
  if (interruption.si_signo != SIGINT || interruption.si_code != SI_KERNEL) {
    family.Send(interruption.si_signo);
  }
  family.Send(SIGCONT);
  for (int64_t waited = 0; !family.HasEnded(); waited += kStepMilliseconds) {
    if (patience == Patience::kOneSecond && waited == 1000) {
      family.Send(SIGKILL);
    }
    poll(nullptr, 0, kStepMilliseconds);
  }
}

}  // namespace polyloom
