#ifndef POLYLOOM_SDFG_OPS_CALL_H_
#define POLYLOOM_SDFG_OPS_CALL_H_

#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"

namespace polyloom {

// Appends a library node to the builder of `inputs`, and returns its outputs,
// each a whole new temporary. Inputs that are not views are materialized.
// definitions.h lists the operators.
//
//   Tensor y = CallOne("softmax", {x}, {{"axis", -1}});
absl::StatusOr<std::vector<Tensor>> Call(
    std::string_view op, std::vector<std::optional<Tensor>> inputs,
    Attributes attributes = {});

// The first output of the same.
Tensor CallOne(std::string_view op, std::vector<std::optional<Tensor>> inputs,
               Attributes attributes = {});

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_CALL_H_
