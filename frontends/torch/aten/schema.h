#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_SCHEMA_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_SCHEMA_H_

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"

namespace polyloom::torch {

// The parameters of an operator, written as PyTorch does:
//
//   Tensor self, int[]? dim=None, bool keepdim=False, str mode=constant
//
// The types are Tensor (or a number in its place), Scalar, SymInt, int and
// float (which must be constant), bool, str and ScalarType. Parameters that
// never change a value, such as `device` and `memory_format`, are left out.
class Schema {
 public:
  // Keeps pointers into `text`.
  explicit Schema(std::string_view text);

  std::string_view first_parameter() const { return parameters_.front().name; }

  // One argument of the right type for each parameter.
  absl::StatusOr<std::map<std::string, Argument>> Bind(
      std::map<std::string, Argument> given) const;

 private:
  struct Parameter {
    std::string_view type;
    std::string_view name;
    std::optional<Argument> fallback;
  };

  std::vector<Parameter> parameters_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_SCHEMA_H_
