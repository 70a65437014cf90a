#include "codegen/openmp/units.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace polyloom::openmp {
namespace {

// Each unit reads the declarations again, so a small one would not pay.
constexpr size_t kBytesOfUnit = 100'000;
constexpr size_t kMostUnits = 8;

constexpr std::string_view kSharedStart =
    "__attribute__((noinline, visibility(\"hidden\"))) void ";

}  // namespace

std::vector<std::string> SplitIntoUnits(std::string_view source) {
  const std::vector<std::string_view> pieces =
      absl::StrSplit(source, absl::StrCat("\n", kKernelStart, "pl_kernel_"));
  const size_t count =
      std::min({source.size() / kBytesOfUnit, kMostUnits, pieces.size() - 1});
  if (count < 2) return {std::string(source)};

  // All before the first kernel is static.
  std::vector<std::string> units(count, std::string(pieces.front()));
  std::string main(pieces.front());
  for (size_t i = 1; i < pieces.size(); ++i) {
    constexpr std::string_view kEnd = "\n}\n";
    const std::string_view piece = pieces[i];
    const size_t end = piece.find(kEnd) + kEnd.size();
    const std::string start = absl::StrCat("\n", kSharedStart, "pl_kernel_");
    absl::StrAppend(&*std::ranges::min_element(units, {}, &std::string::size),
                    start, piece.substr(0, end));
    absl::StrAppend(&main, start, piece.substr(0, piece.find('{')), ";",
                    piece.substr(end));
  }
  units.insert(units.begin(), std::move(main));
  return units;
}

}  // namespace polyloom::openmp
