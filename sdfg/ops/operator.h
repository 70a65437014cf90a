#ifndef POLYLOOM_SDFG_OPS_OPERATOR_H_
#define POLYLOOM_SDFG_OPS_OPERATOR_H_

#include <cstddef>
#include <functional>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"

namespace polyloom {

// An operator's inputs. An empty entry is an optional one that is left out.
using Operands = std::vector<std::optional<Tensor>>;
using Results = absl::StatusOr<std::vector<Tensor>>;

// What a library node means: one function in tensor algebra. Its errors are
// the node's validation, its results' types are shape inference, and the maps
// that it builds are the expansion.
struct Operator {
  using OneResult = Tensor (*)(const Operands&, const Attributes&);
  using ManyResults =
      std::function<Results(const Operands&, const Attributes&)>;

  std::string_view name;
  // Gets `most_inputs` entries, of which the first `required_inputs` are set.
  std::variant<OneResult, ManyResults> define;
  size_t required_inputs = 1;
  size_t most_inputs = 1;
  std::vector<std::string_view> attribute_names;

  // Checks the call against the above, and runs `define`. The results are lazy
  // and all ok(); an error begins with the operator's name.
  Results Apply(Operands inputs, const Attributes& attributes) const;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_OPERATOR_H_
