#include "codegen/c/transpose.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"

namespace polyloom::c {
namespace {

// x86 shuffles freely within this many bytes, and else moves them as a whole.
constexpr int64_t kBlockBytes = 16;

// Transposes each block of a vector with those of the next few vectors, and
// then the blocks themselves. Each shuffle is one instruction.
std::string Shuffles(const std::string& type, int64_t lanes, int64_t block) {
  std::string text;
  std::vector<std::string> rows;
  for (int64_t i = 0; i < lanes; ++i)
    rows.push_back(absl::StrCat("v[", i, "]"));
  int64_t count = 0;
  const auto shuffle = [&](int64_t a, int64_t b,
                           absl::FunctionRef<int64_t(int64_t)> source) {
    std::string name = absl::StrCat("s", count++);
    absl::StrAppend(&text, "  const ", type, " ", name,
                    " = __builtin_shufflevector(", rows[a], ", ", rows[b]);
    for (int64_t i = 0; i < lanes; ++i) absl::StrAppend(&text, ", ", source(i));
    text += ");\n";
    return name;
  };
  std::vector<std::string> next(lanes);
  for (int64_t round = 1; round < block; round *= 2, rows.swap(next)) {
    for (int64_t row = 0; row < lanes; ++row) {
      const int64_t first = row - row % block + row % block / 2;
      next[row] = shuffle(first, first + block / 2, [&](int64_t lane) {
        return lane % 2 * lanes + lane - lane % block +
               (row % 2 * block + lane % block) / 2;
      });
    }
  }
  for (int64_t round = block; round < lanes; round *= 2, rows.swap(next)) {
    for (int64_t row = 0; row < lanes; ++row) {
      const int64_t first = (row - row % block) * 2 % lanes + row % block;
      next[row] = shuffle(first, first + block, [&](int64_t lane) {
        return (lane / block * 2 + row * 2 / lanes) * block + lane % block;
      });
    }
  }
  for (int64_t i = 0; i < lanes; ++i) {
    absl::StrAppend(&text, "  v[", i, "] = ", rows[i], ";\n");
  }
  return text;
}

}  // namespace

std::string Transpose(Prelude& prelude, Type vector) {
  const std::string name = "pl_transpose_" + vector.Suffix();
  return prelude.Define(name, [&] {
    const std::string type = prelude.TypeName(vector);
    const int64_t block =
        std::min(vector.lanes, kBlockBytes / ByteSize(vector.dtype));
    return absl::StrCat(
        "__attribute__((unused, always_inline)) static inline void ", name, "(",
        type, "* v) {\n", Shuffles(type, vector.lanes, block), "}\n\n");
  });
}

}  // namespace polyloom::c
