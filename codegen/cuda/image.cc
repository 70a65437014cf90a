#include "codegen/cuda/image.h"

#include <string>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "codegen/c/escape.h"

namespace polyloom::cuda {
namespace {

constexpr int kBytesPerLine = 64;

std::string PrintArray(std::string_view name, std::string_view bytes) {
  std::string text = absl::StrCat("static const char ", name,
                                  "[] __attribute__((aligned(16))) =");
  for (const std::string_view line :
       absl::StrSplit(bytes, absl::ByLength(kBytesPerLine))) {
    absl::StrAppend(&text, "\n    ", c::StringLiteral(line));
  }
  return text + ";\n";
}

}  // namespace

std::string PrintImage(const Image& image, std::string_view prefix) {
  return PrintArray(absl::StrCat(prefix, "cubin"), image.cubin) +
         PrintArray(absl::StrCat(prefix, "ptx"), image.ptx);
}

}  // namespace polyloom::cuda
