#include "compiler/cc/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "compiler/files.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

absl::StatusOr<int> Spawn(Words command,
                          const posix_spawn_file_actions_t* actions) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  if (const int error = posix_spawnp(&child, argv[0], actions, nullptr,
                                     argv.data(), environ)) {
    return absl::ErrnoToStatus(error, "cannot run " + command[0]);
  }
  int status = 0;
  while (waitpid(child, &status, 0) < 0) {
    if (errno != EINTR) return absl::ErrnoToStatus(errno, command[0]);
  }
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace

Words operator+(Words left, const Words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

absl::StatusOr<int> RunProcess(const Words& command) {
  return Spawn(command, nullptr);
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
  if (mkdtemp(name.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category(), name);
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace polyloom
