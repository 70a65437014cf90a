#include "compiler/native/glibc_stubs.h"

#include <dlfcn.h>
#include <elf.h>

#include <cstdint>
#include <cstring>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"

namespace polyloom {
namespace {

// Entry `index` of the table at `offset`.
template <typename Entry>
Entry EntryOf(std::string_view object, uint64_t offset, uint64_t index = 0) {
  Entry entry;
  std::memcpy(&entry, &object[offset + (index * sizeof entry)], sizeof entry);
  return entry;
}

void AddUndefinedSymbols(std::string_view object,
                         std::set<std::string>& names) {
  const auto header = EntryOf<Elf64_Ehdr>(object, 0);
  const auto section = [&](uint64_t index) {
    return EntryOf<Elf64_Shdr>(object, header.e_shoff, index);
  };
  for (uint64_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr table = section(i);
    if (table.sh_type != SHT_SYMTAB) continue;
    const char* strings = &object[section(table.sh_link).sh_offset];
    for (uint64_t j = 1; j < table.sh_size / sizeof(Elf64_Sym); ++j) {
      const auto symbol = EntryOf<Elf64_Sym>(object, table.sh_offset, j);
      if (symbol.st_shndx == SHN_UNDEF) names.emplace(strings + symbol.st_name);
    }
  }
}

// Takes what this machine's library `soname` has out of `names`.
LibraryStub TakeExports(const char* soname, std::set<std::string>& names) {
  void* library = dlopen(soname, RTLD_LAZY);
  CHECK(library != nullptr) << dlerror();
  LibraryStub stub = {.soname = soname};
  std::erase_if(names, [&](const std::string& name) {
    if (dlsym(library, name.c_str()) == nullptr) return false;
    absl::StrAppend(&stub.c_source, "void ", name, "(void) {}\n");
    return true;
  });
  return stub;
}

}  // namespace

std::vector<LibraryStub> GlibcStubs(
    absl::Span<const std::string_view> objects) {
  std::set<std::string> names;
  for (const std::string_view object : objects) {
    AddUndefinedSymbols(object, names);
  }
  // libc first, since a search of libm goes on there.
  const LibraryStub libc = TakeExports("libc.so.6", names);
  // Before glibc 2.34, threads were in a library of their own.
  return {TakeExports("libm.so.6", names), libc, {"libpthread.so.0"}};
}

}  // namespace polyloom
