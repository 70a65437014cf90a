#ifndef POLYLOOM_COMPILER_EXPLAIN_GENERATED_CODE_H_
#define POLYLOOM_COMPILER_EXPLAIN_GENERATED_CODE_H_

#include <compare>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "sdfg/node.h"

namespace polyloom::explain {

// Lines of a text, counted from 0 and without `end`.
struct LineRange {
  size_t begin = 0;
  size_t end = 0;

  auto operator<=>(const LineRange&) const = default;
};

// Finds the kernels of either target by the comments that name their sources.
class GeneratedCode {
 public:
  explicit GeneratedCode(std::string_view code);

  // The functions that run for `location`, and its calls of a vendor's library.
  std::set<LineRange> For(const SourceLocation& location) const;

 private:
  std::map<std::string, std::set<LineRange>> by_comment_;
};

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_GENERATED_CODE_H_
