#include "compiler/native/link_library.h"

#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdint>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "absl/base/call_once.h"
#include "absl/log/check.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "compiler/native/memory_file.h"
#include "lld/Common/Driver.h"
#include "llvm/ADT/SmallString.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Signals.h"
#include "llvm/Support/raw_ostream.h"
#include "sdfg/support/status.h"

LLD_HAS_DRIVER(elf)

namespace polyloom {
namespace {

// lld maps its output into memory, so on a full disk it would die of SIGBUS.
absl::Status CheckRoom(const char* output,
                       absl::Span<const std::string_view> inputs) {
  uint64_t needed = uint64_t{1} << 16;
  for (const std::string_view input : inputs) needed += input.size();
  const auto space = llvm::sys::fs::disk_space(output);
  // Some file systems do not say. Root may use the reserve.
  if (!space || space->capacity == 0 ||
      (geteuid() == 0 ? space->free : space->available) >= needed) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(absl::StrCat(
      "no space left for ", output, "; free some, or set $TMPDIR"));
}

// For its first temporary file, LLVM takes over most signals of the process,
// for good. This makes it do so now, and gives them back.
void KeepSignalsFromLlvm() {
  std::array<struct sigaction, SIGSYS + 1> actions = {};
  for (int signal = 1; signal <= SIGSYS; ++signal) {
    sigaction(signal, nullptr, &actions[signal]);
  }
  llvm::sys::RemoveFileOnSignal("");
  llvm::sys::DontRemoveFileOnSignal("");
  for (int signal = 1; signal <= SIGSYS; ++signal) {
    struct sigaction now = {};
    sigaction(signal, nullptr, &now);
    if (now.sa_handler != actions[signal].sa_handler) {
      sigaction(signal, &actions[signal], nullptr);
    }
  }
}

}  // namespace

absl::StatusOr<std::string> LinkLibrary(
    absl::Span<const std::string_view> inputs,
    absl::Span<const std::string> flags) {
  static absl::once_flag once;
  absl::call_once(once, KeepSignalsFromLlvm);

  std::vector<MemoryFile> files;
  std::vector<std::string> words;
  for (const std::string_view input : inputs) {
    ASSIGN_OR_RETURN(MemoryFile file, MemoryFile::Create(input));
    words.push_back(file.path());
    files.push_back(std::move(file));
  }
  words.insert(words.end(), flags.begin(), flags.end());

  // lld insists on a real folder for its output.
  llvm::SmallString<128> output;
  if (const std::error_code error =
          llvm::sys::fs::createTemporaryFile("polyloom", "so", output)) {
    return absl::ErrnoToStatus(error.value(),
                               "cannot create a temporary file in $TMPDIR");
  }
  const llvm::FileRemover remover(output);
  RETURN_IF_ERROR(CheckRoom(output.c_str(), inputs));

  // One thread, or lld would leave a thread pool in the process.
  std::vector<const char*> arguments = {"ld.lld", "--shared", "--threads=1",
                                        "-o", output.c_str()};
  for (const std::string& word : words) arguments.push_back(word.c_str());

  std::string messages;
  llvm::raw_string_ostream message_stream(messages);
  const lld::Result result = lld::lldMain(
      arguments, message_stream, message_stream, {{lld::Gnu, &lld::elf::link}});
  CHECK(result.canRunAgain) << "lld crashed: " << messages;
  if (result.retCode != 0) {
    return Invalid("the library does not link:\n", messages);
  }
  const auto library = llvm::MemoryBuffer::getFile(output);
  CHECK(library) << library.getError().message();
  return (*library)->getBuffer().str();
}

}  // namespace polyloom
