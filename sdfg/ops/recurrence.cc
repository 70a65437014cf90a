// Recurrent layers: one product for all inputs, then a loop over the steps.

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

enum Input : uint8_t {
  kX,
  kWeight,
  kStateWeight,
  kState,
  kMemory,
  kBias,
  kStateBias,
  kProjection,
};

Tensor Tanh(const Tensor& x) { return Elementwise(ScalarOp::kTanh, {x}); }

// What `state` gives the last of three gates.
Tensor LastGate(const Tensor& state, const Operands& inputs) {
  RETURN_IF_ERROR(state.status());
  Operands operands = {state.builder().Materialize(state), inputs[kStateWeight],
                       inputs[kStateBias]};
  for (std::optional<Tensor>* all : {&operands[1], &operands[2]}) {
    if (*all) *all = Slice(**all, 0, 2 * state.shape()[1], std::nullopt);
  }
  return Linear(operands, {});
}

// The next state, from what the input and the state give the gates. Updates the
// memory.
Tensor Step(const std::string& cell, const Tensor& of_input,
            const Operands& inputs) {
  const Tensor& state = *inputs[kState];
  const Tensor of_state =
      Linear({state, inputs[kStateWeight], inputs[kStateBias]}, {});
  const Tensor sum = of_input + of_state;
  RETURN_IF_ERROR(sum.status());
  const auto gate = [&](const Tensor& all, int64_t number) {
    const Tensor gates = SplitAxis(all, 1, cell.starts_with("gru") ? 3 : 4);
    return Squeeze(Slice(gates, 1, number, number + 1), {1});
  };
  if (cell == "tanh") return Tanh(sum);
  if (cell == "relu") return Maximum(sum, ScalarLike(sum, 0));
  if (cell == "gru" || cell == "gru_reset_first") {
    const Tensor reset = Sigmoid(gate(sum, 0));
    const Tensor fresh = Tanh(
        gate(of_input, 2) + (cell == "gru" ? reset * gate(of_state, 2)
                                           : LastGate(reset * state, inputs)));
    return (state - fresh) * Sigmoid(gate(sum, 1)) + fresh;
  }
  if (cell != "lstm")
    return Invalid("\"", absl::CEscape(cell), "\" is no cell");
  const Tensor& memory = *inputs[kMemory];
  Builder& builder = state.builder();
  RETURN_IF_ERROR(
      builder.Assign(memory, Sigmoid(gate(sum, 1)) * memory +
                                 Sigmoid(gate(sum, 0)) * Tanh(gate(sum, 2))));
  const Tensor next = Sigmoid(gate(sum, 3)) * Tanh(memory);
  if (!inputs[kProjection]) return next;
  const Tensor stored = builder.Materialize(next);
  RETURN_IF_ERROR(stored.status());
  return Linear({stored, inputs[kProjection], std::nullopt}, {});
}

// The view x[index] for `builder`, where `x` is a view.
Tensor Row(Builder& builder, const Tensor& x, const SymInt& index) {
  return builder.Compute({x.shape().begin() + 1, x.shape().end()},
                         [&](Indices indices) {
                           indices.insert(indices.begin(), index);
                           return x(indices);
                         });
}

}  // namespace

Results Recurrence(const Operands& inputs, const Attributes& attributes) {
  const Tensor& x = *inputs[kX];
  RETURN_IF_ERROR(RequireFloat(x));
  ASSIGN_OR_RETURN(const auto cell, attributes.Get<std::string>("cell"));
  ASSIGN_OR_RETURN(const auto reverse, attributes.GetOr<int64_t>("reverse", 0));
  if (x.rank() != 3 || inputs[kState]->rank() != 2) {
    return Invalid("a ", Describe(x), " is no sequence for the state ",
                   Describe(*inputs[kState]));
  }
  if (cell == "lstm" ? !inputs[kMemory]
                     : inputs[kMemory] || inputs[kProjection]) {
    return Invalid(
        "an lstm has a memory, and no other cell has or projects one");
  }
  Builder& outside = x.builder();
  const Tensor of_inputs =
      outside.Materialize(Linear({x, inputs[kWeight], inputs[kBias]}, {}));
  const SymInt& steps = x.shape()[0];
  const Shape& size = inputs[kState]->shape();
  std::vector results = {
      outside.Temporary(x.dtype(), {steps, size[0], size[1]}),
      outside.Materialize(*inputs[kState])};
  if (inputs[kMemory]) results.push_back(outside.Materialize(*inputs[kMemory]));
  RETURN_IF_ERROR(of_inputs.status());
  for (const Tensor& result : results) RETURN_IF_ERROR(result.status());

  const auto run_step = [&](Builder& inside,
                            const SymInt& done) -> absl::Status {
    Operands current = inputs;
    current[kState] = results[1];
    if (inputs[kMemory]) current[kMemory] = results[2];
    for (std::optional<Tensor>& operand : current) {
      if (operand) operand = In(inside, *operand);
    }
    const SymInt step = reverse != 0 ? steps - 1 - done : done;
    const Tensor& state = *current[kState];
    RETURN_IF_ERROR(inside.Assign(
        state, Step(cell, Row(inside, of_inputs, step), current)));
    return inside.Assign(Row(inside, results[0], step), state);
  };
  RETURN_IF_ERROR(Repeat(outside, "step", steps, run_step));
  return results;
}

}  // namespace polyloom::ops
