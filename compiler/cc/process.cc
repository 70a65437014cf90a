#include "compiler/cc/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <optional>
#include <system_error>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

absl::StatusOr<pid_t> Start(Words command,
                            const posix_spawn_file_actions_t* actions,
                            const sigset_t& blocked) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, argv[0], actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot run " + command[0]);
  return child;
}

absl::StatusOr<int> Spawn(const Words& command,
                          const posix_spawn_file_actions_t* actions,
                          Patience patience = Patience::kOneSecond) {
  std::optional<DeferredInterruptions> deferred(std::in_place);
  ASSIGN_OR_RETURN(const pid_t child,
                   Start(command, actions, deferred->outer_mask()));
  const OnInterruption ender([&](const siginfo_t& interruption) {
    EndWithDescendants(child, interruption, patience);
  });
  deferred.reset();
  // The child keeps its number for as long as `ender` may use it.
  siginfo_t end = {};
  while (waitid(P_PID, child, &end, WEXITED | WNOWAIT) != 0) {
    if (errno != EINTR) return absl::ErrnoToStatus(errno, command[0]);
  }
  deferred.emplace();
  waitpid(child, nullptr, 0);
  return end.si_code == CLD_EXITED ? end.si_status : 128 + end.si_status;
}

}  // namespace

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

absl::StatusOr<int> RunProcess(const Words& command, Patience patience) {
  return Spawn(command, nullptr, patience);
}

absl::StatusOr<Captured> CaptureProcess(const Words& command) {
  const TemporaryFolder folder;
  const std::string output = folder.path() / "output";
  const std::string errors = folder.path() / "errors";
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const absl::Cleanup destroy = [&] {
    posix_spawn_file_actions_destroy(&actions);
  };
  const auto redirect = [&](int stream, const char* path, int flags) {
    posix_spawn_file_actions_addopen(&actions, stream, path, flags, 0600);
  };
  redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
  redirect(STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT);
  redirect(STDERR_FILENO, errors.c_str(), O_WRONLY | O_CREAT);
  Captured captured{};
  ASSIGN_OR_RETURN(captured.status, Spawn(command, &actions));
  ASSIGN_OR_RETURN(captured.output, ReadFile(output));
  ASSIGN_OR_RETURN(captured.errors, ReadFile(errors));
  return captured;
}

TemporaryFolder::TemporaryFolder() {
  std::string name = std::filesystem::temp_directory_path() / "polyloom-XXXXXX";
  const DeferredInterruptions deferred;
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), name);
  }
  folder_.emplace(name);
}

}  // namespace polyloom
