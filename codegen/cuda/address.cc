#include "codegen/cuda/address.h"

#include <cstdint>
#include <string>

#include "absl/strings/str_cat.h"
#include "codegen/c/index.h"

namespace polyloom::cuda {

int64_t LineBytesOf(const Container& container) {
  return Typical(container.shape.back()) * ByteSize(container.dtype);
}

SymInt OffsetOf(const c::Function& function, const Memlet& memlet) {
  return function.sdfg()[memlet.container].Offset(memlet.subscripts);
}

std::string PrintAddress(c::Function& function, const Memlet& memlet) {
  const Container& container = function.sdfg()[memlet.container];
  const std::string name = function.NameOf(memlet.container);
  const SymInt offset = OffsetOf(function, memlet);
  if (container.layout.storage != Storage::kSwizzled) {
    return absl::StrCat("&", name, "[", c::PrintIndex(function, offset), "]");
  }
  // The swizzle repeats after 8 lines. What is a multiple of these stays out of
  // it, so that the accesses of a loop share a few swizzled offsets.
  const SymInt period = 8 * container.shape.back();
  return absl::StrCat(
      "(&", name, "[", c::PrintIndex(function, Mod(offset, period)), "] + (",
      c::PrintIndex(function, FloorDiv(offset, period) * period), "))");
}

std::string PrintPlainAddress(c::Function& function, const Memlet& memlet) {
  return absl::StrCat("&", function.NameOf(memlet.container), ".data[",
                      c::PrintIndex(function, OffsetOf(function, memlet)), "]");
}

}  // namespace polyloom::cuda
