#include "sdfg/ops/operator.h"

#include <algorithm>
#include <cstddef>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

absl::Status CheckCall(const Operator& op, const Operands& inputs,
                       const Attributes& attributes) {
  if (inputs.size() > op.most_inputs) {
    return Invalid("there are ", inputs.size(), " inputs, but at most ",
                   op.most_inputs, " are taken");
  }
  for (size_t i = 0; i < op.required_inputs; ++i) {
    if (i >= inputs.size() || !inputs[i]) {
      return Invalid("input ", i, " is missing");
    }
  }
  for (const auto& [name, value] : attributes.entries()) {
    if (std::ranges::count(op.attribute_names, name) == 0) {
      return Invalid("attribute \"", absl::CEscape(name), "\" is unknown");
    }
  }
  return absl::OkStatus();
}

Results Define(const Operator& op, Operands inputs,
               const Attributes& attributes) {
  RETURN_IF_ERROR(CheckCall(op, inputs, attributes));
  inputs.resize(op.most_inputs);
  std::vector<Tensor> results;
  if (const auto* one = std::get_if<Operator::OneResult>(&op.define)) {
    results.push_back((*one)(inputs, attributes));
  } else {
    ASSIGN_OR_RETURN(results, std::get<Operator::ManyResults>(op.define)(
                                  inputs, attributes));
  }
  for (const Tensor& result : results) RETURN_IF_ERROR(result.status());
  return results;
}

}  // namespace

Results Operator::Apply(Operands inputs, const Attributes& attributes) const {
  return At(name, Define(*this, std::move(inputs), attributes));
}

}  // namespace polyloom
