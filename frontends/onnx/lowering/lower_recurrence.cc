// Recurrent layers.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using Names = std::vector<std::string>;

struct Cell {
  std::string name;  // As the library node calls it.
  // Which of ONNX's gates each of the library node's is.
  Ints gates;
  Names activations;
  bool has_memory = false;
};

Tensor Reordered(const Tensor& all, const Cell& cell) {
  const Tensor gates = ops::SplitAxis(all, 0, std::ssize(cell.gates));
  std::vector<Tensor> parts;
  for (const int64_t gate : cell.gates) parts.push_back(Row(gates, 0, gate));
  return Concatenate(parts, 0);
}

absl::Status CheckShapes(Arguments& a, const Tensor& x, int64_t directions) {
  const auto has_directions = [&](std::string_view input, int rank) {
    return a[input].rank() == rank && a[input].shape()[0] == directions;
  };
  if (x.rank() != 3 || !has_directions("W", 3) || !has_directions("R", 3) ||
      (a.Given("B") && !has_directions("B", 2)) ||
      (a.Has("hidden_size") && a["R"].shape()[2] != a.Int("hidden_size"))) {
    return Invalid("the shapes of its input and its weights do not agree");
  }
  RETURN_IF_ERROR(a.RequireEqual(x.shape()[2], a["W"].shape()[2]));
  if (!a.Given("sequence_lens")) return absl::OkStatus();
  const Tensor lengths = a["sequence_lens"];
  const Tensor are_full = Equal(lengths, Number(lengths, x.shape()[0]));
  RETURN_IF_ERROR(are_full.status());
  return a.builder().Require(are_full,
                             "sequences that are shorter than the "
                             "input are not supported");
}

Results Recur(Arguments& a, const Cell& cell) {
  const std::string way =
      a.Choice("direction", {"forward", "reverse", "bidirectional"});
  const int64_t directions = way == "bidirectional" ? 2 : 1;
  const auto activations = a.Get<Names>("activations", Names());
  for (size_t i = 0; i < activations.size(); ++i) {
    if (activations[i] == cell.activations[i % cell.activations.size()]) {
      continue;
    }
    return Unsupported("the activation ", Quoted(activations[i]),
                       " is not supported there");
  }
  const bool batch_is_first = a.Flag("layout");
  const auto swapped = [&](const Tensor& x) {
    return batch_is_first ? Transpose(x, 0, 1) : x;
  };
  const Tensor x = swapped(a.x());
  RETURN_IF_ERROR(CheckShapes(a, x, directions));
  const Shape states = {directions, x.shape()[1], a["R"].shape()[2]};
  const auto initial = [&](std::string_view input, int64_t direction) {
    const Tensor all = a.Given(input)
                           ? a.Conform(swapped(a[input]), 1, states[1])
                           : ScalarLike(x, 0);
    return Row(Expand(all, states), 0, direction);
  };

  std::vector<std::vector<Tensor>> outputs(cell.has_memory ? 3 : 2);
  for (int64_t i = 0; i < directions; ++i) {
    Operands inputs = {x, Reordered(Row(a["W"], 0, i), cell),
                       Reordered(Row(a["R"], 0, i), cell),
                       initial("initial_h", i), std::nullopt};
    if (cell.has_memory) inputs.back() = initial("initial_c", i);
    for (int part = 0; a.Given("B") && part < 2; ++part) {
      const Tensor both = ops::SplitAxis(Row(a["B"], 0, i), 0, 2);
      inputs.emplace_back(Reordered(Row(both, 0, part), cell));
    }
    ASSIGN_OR_RETURN(
        const std::vector<Tensor> results,
        Call("recurrence", inputs,
             {{"cell", cell.name}, {"reverse", way == "reverse" ? 1 : i}}));
    for (size_t j = 0; j < outputs.size(); ++j) {
      outputs[j].push_back(results[j]);
    }
  }
  const Tensor y = Stack(outputs[0], 1);
  std::vector results = {batch_is_first ? Permute(y, {2, 0, 1, 3}) : y};
  for (size_t j = 1; j < outputs.size(); ++j) {
    results.push_back(swapped(Stack(outputs[j], 0)));
  }
  return results;
}

Results Simple(Arguments& a) {
  const auto activations = a.Get<Names>("activations", Names());
  return Recur(a, !activations.empty() && activations.front() == "Relu"
                      ? Cell{"relu", {0}, {"Relu"}}
                      : Cell{"tanh", {0}, {"Tanh"}});
}

Results Gru(Arguments& a) {
  return Recur(a, {a.Flag("linear_before_reset") ? "gru" : "gru_reset_first",
                   {1, 0, 2},
                   {"Sigmoid", "Tanh"}});
}

Results Lstm(Arguments& a) {
  if (a.Given("P") || a.Flag("input_forget")) {
    return Unsupported("peepholes and coupled gates are not supported");
  }
  return Recur(a, {"lstm", {0, 2, 3, 1}, {"Sigmoid", "Tanh", "Tanh"}, true});
}

}  // namespace

std::vector<Lowering> RecurrenceLowerings() {
  constexpr std::string_view kInputs = "X W R B? sequence_lens? initial_h?";
  return {
      {"RNN", 7, kInputs, Simple,
       "Clipping, activations other than Tanh or Relu, padded sequences"},
      {"GRU", 7, kInputs, Gru, "Clipping, other activations, padded sequences"},
      {"LSTM", 7, "X W R B? sequence_lens? initial_h? initial_c? P?", Lstm,
       "Clipping, other activations, padded sequences, peepholes, coupled "
       "gates"},
  };
}

}  // namespace polyloom::onnx
