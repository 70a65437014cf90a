#include "compiler/native/shared_library.h"

#include <dlfcn.h>
#include <elf.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <ios>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/native/instruction_set.h"
#include "compiler/native/memory_file.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// The loader maps a truncated library and then dies of SIGBUS. The section
// headers come last in the file, so a cut always takes some of them.
// For a library of another instruction set, it says that there is no such file.
absl::Status CheckLoadable(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) return absl::ErrnoToStatus(errno, "cannot open the library");
  Elf64_Ehdr header = {};
  file.read(reinterpret_cast<char*>(&header), sizeof(header));
  if (std::memcmp(header.e_ident, ELFMAG, SELFMAG) != 0) {
    return Invalid("not a shared library");
  }
  const uint64_t size =
      header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
  if (!file ||
      std::cmp_less(std::streamoff{file.seekg(0, std::ios::end).tellg()},
                    size)) {
    return Invalid("the library is truncated");
  }
  if (header.e_machine != EM_X86_64) {
    return Invalid(
        "the library is for ",
        header.e_machine == EM_AARCH64 ? Name(InstructionSet::kAarch64)
                                       : "another kind of CPU",
        ", and cannot run on this ", Name(kHostInstructionSet), " machine");
  }
  return absl::OkStatus();
}

// Returns the loader's handle. Errors do not mention `path`.
absl::StatusOr<void*> Load(const std::string& path) {
  RETURN_IF_ERROR(CheckLoadable(path));
  void* handle = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    return Invalid("cannot load the library: ",
                   absl::StripPrefix(dlerror(), path + ": "));
  }
  return handle;
}

// The loader takes a path that it knows for the library that it has, though
// the descriptor in it is another file's by now. So each library gets a
// spelling of its own, with the bits of a serial number as "./" and ".//".
std::string UnusedSpelling(const std::filesystem::path& path) {
  static std::atomic<uint64_t> serial = 0;
  // A debugger would take /proc/self for its own, and hang on a pipe there.
  std::error_code ignored;  // Loading reports the same.
  const std::filesystem::path folder =
      std::filesystem::canonical(path.parent_path(), ignored);
  while (true) {
    std::string spelling = folder / "";
    for (uint64_t bits = ++serial; bits != 0; bits /= 2) {
      spelling += bits % 2 == 0 ? "./" : ".//";
    }
    spelling += path.filename();
    // Another copy of Polyloom in the process counts too.
    void* known = dlopen(spelling.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (known == nullptr) return spelling;
    dlclose(known);
  }
}

}  // namespace

absl::StatusOr<SharedLibrary> SharedLibrary::Open(const std::string& path) {
  // Without a slash, the loader would search the system's folders instead.
  ASSIGN_OR_RETURN(
      void* handle,
      At(path, Load(absl::StrContains(path, '/') ? path : "./" + path)));
  return SharedLibrary(Handle(handle));
}

absl::StatusOr<SharedLibrary> SharedLibrary::FromBytes(std::string_view bytes) {
  ASSIGN_OR_RETURN(const MemoryFile file, MemoryFile::Create(bytes));
  ASSIGN_OR_RETURN(void* handle, Load(UnusedSpelling(file.path())));
  return SharedLibrary(Handle(handle));
}

absl::StatusOr<void*> SharedLibrary::Address(const std::string& symbol) const {
  void* address = dlsym(handle_.get(), symbol.c_str());
  if (address == nullptr) {
    return absl::NotFoundError(
        absl::StrCat("the library does not define '", symbol, "'"));
  }
  return address;
}

void SharedLibrary::Closer::operator()(void* handle) const { dlclose(handle); }

}  // namespace polyloom
