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

// The symbols in the sizes of a program.
//
// A trace is right only where its guards hold. One that amounts to a range or a
// divisor goes into its symbol, where it also helps to simplify. Each call
// checks the others.
class Symbols {
 public:
  struct Size {
    std::string expression;
    int64_t example = 0;
  };

  // Declare the symbols in an input's sizes, or in an input that is an int. All
  // inputs come first.
  absl::Status AddInput(const std::string& name, std::vector<Size> sizes);
  absl::Status AddInteger(const std::string& name, Size value);

  absl::Status RequireRange(std::string_view expression, Interval range);
  // Fails on a condition that is not about sizes.
  absl::Status RequireGuard(std::string_view python);

  // Call these once all guards are in. The names u0, u1, ... stand for sizes
  // that depend on data; any other must be in an input.
  absl::StatusOr<SymInt> Parse(std::string_view expression) const;
  // The guards that ranges and divisors do not imply.
  std::vector<SizeGuard> Guards() const;

 private:
  absl::Status Declare(const Size& size, Interval range);
  absl::StatusOr<SymInt> Find(std::string_view name) const;
  absl::StatusOr<SymInt> FindInputSize(std::string_view source) const;
  absl::StatusOr<Scalar> ParseGuard(std::string_view python) const;

  // These make the symbols imply a condition, if they can.
  void Absorb(const Scalar& condition);
  void AbsorbMultiple(const SymInt& zero);
  void AbsorbRange(const SymInt& non_negative);

  std::map<std::string, Symbol, std::less<>> symbols_;
  // By the source of the input, as in "x.0", or "n." for an int.
  std::map<std::string, std::string> expressions_;
  std::vector<std::string> guards_;
  bool has_integers_ = false;  // Among the inputs.
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_PT2_SYMBOLS_H_
