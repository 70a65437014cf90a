#ifndef POLYLOOM_FRONTENDS_TORCH_PT2_SYMBOLS_H_
#define POLYLOOM_FRONTENDS_TORCH_PT2_SYMBOLS_H_

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"
#include "frontends/torch/pt2/size_expression.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom::torch {

// The symbols in the sizes of a program's inputs.
//
// A trace is right only where its guards hold, and a compiled program checks
// just the range and divisor of each symbol. So these are narrowed, around the
// example's sizes, until they imply every guard.
class Symbols {
 public:
  struct Size {
    std::string expression;
    int64_t example = 0;
  };

  // Declares the symbols in an input's sizes. All inputs come first.
  absl::Status AddInput(const std::string& name, std::vector<Size> sizes);

  // Each fails if no ranges and divisors can express the condition.
  absl::Status RequireRange(std::string_view expression, Interval range);
  absl::Status RequireGuard(std::string_view python);

  // Fails on a symbol that no input has. Call it once all guards are in.
  absl::StatusOr<SymInt> Parse(std::string_view expression) const;
  // The guards that ranges and divisors do not imply.
  std::vector<SizeGuard> Guards() const { return {}; }

 private:
  absl::StatusOr<SymInt> Find(std::string_view name) const;
  absl::StatusOr<SymInt> FindInputSize(std::string_view source) const;
  // These return whether the comparison now follows from the symbols.
  bool Require(const Comparison& comparison);
  bool RequireMultiple(const Comparison& comparison);
  bool Implies(const Comparison& comparison) const;
  void Widen(int64_t& bound, int64_t limit, const Comparison& comparison);

  std::map<std::string, Symbol, std::less<>> symbols_;
  std::map<std::string, std::vector<Size>> inputs_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_PT2_SYMBOLS_H_
