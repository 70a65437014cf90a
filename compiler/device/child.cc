#include "compiler/device/child.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>
#include <string>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/mapped_file.h"
#include "compiler/profile/clock.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr int kPollMilliseconds = 50;

// The file of the dynamic loader, which defines this function.
std::string Loader() {
  Dl_info info;
  CHECK(dladdr(dlsym(RTLD_DEFAULT, "__tls_get_addr"), &info) != 0);
  return info.dli_fname;
}

absl::Status Crashed() { return absl::AbortedError("its process has crashed"); }

}  // namespace

absl::StatusOr<std::unique_ptr<Child>> Child::Start(std::string_view binary,
                                                    int socket) {
  ASSIGN_OR_RETURN(const Descriptor file, TemporaryFile({binary}));
  std::array<int, 2> ends;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return absl::ErrnoToStatus(errno, "cannot create a socket");
  }
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  // Above all the numbers that the child's descriptors get before it.
  const Descriptor program(fcntl(file.number(), F_DUPFD_CLOEXEC, socket + 2));

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
  };
  posix_spawn_file_actions_adddup2(&actions, theirs.number(), socket);
  posix_spawn_file_actions_adddup2(&actions, program.number(), socket + 1);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);
  }
  // In a group of its own, it does not take a Ctrl-C for a candidate's fault.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);

  std::string loader = Loader();
  std::string path = absl::StrCat("/proc/self/fd/", socket + 1);
  const std::array<char*, 3> argv = {loader.data(), path.data(), nullptr};
  pid_t process = 0;
  const int error = posix_spawn(&process, argv[0], &actions, &attributes,
                                argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot run " + loader);
  return std::unique_ptr<Child>(new Child(process, std::move(ours)));
}

Child::~Child() {
  kill(process_, SIGKILL);
  while (waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Child::Allow(double seconds) {
  seconds_ = seconds;
  deadline_ = SteadySeconds() + seconds;
}

absl::Status Child::WaitFor(int16_t event) const {
  pollfd wanted = {.fd = socket_.number(), .events = event};
  while (poll(&wanted, 1, kPollMilliseconds) <= 0) {
    ThrowIfCancelled();
    if (SteadySeconds() > deadline_) {
      return absl::DeadlineExceededError(
          absl::StrFormat("it has not ended after %.0f s", seconds_));
    }
  }
  return absl::OkStatus();
}

absl::Status Child::Send(std::string_view bytes) {
  while (!bytes.empty()) {
    RETURN_IF_ERROR(WaitFor(POLLOUT));
    const ssize_t count = send(socket_.number(), bytes.data(), bytes.size(),
                               MSG_DONTWAIT | MSG_NOSIGNAL);
    if (count < 0 && errno != EAGAIN) return Crashed();
    if (count > 0) bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

absl::Status Child::Receive(absl::Span<char> bytes) {
  while (!bytes.empty()) {
    RETURN_IF_ERROR(WaitFor(POLLIN));
    const ssize_t count =
        recv(socket_.number(), bytes.data(), bytes.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN)) return Crashed();
    if (count > 0) bytes.remove_prefix(count);
  }
  return absl::OkStatus();
}

}  // namespace polyloom
