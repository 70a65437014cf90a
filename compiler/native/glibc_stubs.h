#ifndef POLYLOOM_COMPILER_NATIVE_GLIBC_STUBS_H_
#define POLYLOOM_COMPILER_NATIVE_GLIBC_STUBS_H_

#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace polyloom {

// What the linker is told of a library that is not on this machine.
struct LibraryStub {
  std::string soname;
  std::string c_source;  // An empty function for each export.
};

// Stand-ins for the libm and libc of another instruction set. They export what
// the ELF `objects` use and this machine's glibc has, since glibc has the same
// functions everywhere. So any other undefined symbol still fails the link.
std::vector<LibraryStub> GlibcStubs(absl::Span<const std::string_view> objects);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_GLIBC_STUBS_H_
