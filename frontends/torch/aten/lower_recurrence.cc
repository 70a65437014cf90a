// Recurrent layers, and their single cells.

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

enum class Cell : uint8_t { kTanh, kRelu, kGru, kLstm };

Attributes Direction(Cell cell, int64_t reverse) {
  constexpr std::array kNames = {"tanh", "relu", "gru", "lstm"};
  return {{"cell", std::string(kNames[static_cast<size_t>(cell)])},
          {"reverse", reverse}};
}

// The state, and the memory of an LSTM.
absl::StatusOr<Operands> InitialStates(const Arguments& a, Cell cell) {
  if (cell != Cell::kLstm) return Operands{a.tensor("hx"), std::nullopt};
  const std::vector<Tensor> both = a.tensors("hx");
  if (both.size() != 2) return Invalid("it takes a state and a memory");
  return Operands{both[0], both[1]};
}

template <Cell kCell>
Results Step(const Arguments& a) {
  ASSIGN_OR_RETURN(const Operands states, InitialStates(a, kCell));
  ASSIGN_OR_RETURN(std::vector<Tensor> results,
                   Call("recurrence",
                        {Unsqueeze(a.tensor("input"), 0), a.tensor("w_ih"),
                         a.tensor("w_hh"), states[0], states[1],
                         a.optional_tensor("b_ih"), a.optional_tensor("b_hh")},
                        Direction(kCell, /*reverse=*/0)));
  results.erase(results.begin());
  return results;
}

// Runs one direction of one layer. `number` counts those, and selects its
// states and its parameters: two weights, perhaps two biases, perhaps a
// projection.
Results Run(const Arguments& a, Cell cell, const Tensor& x, int64_t number,
            int64_t directions) {
  const std::vector<Tensor> all = a.tensors("params");
  const int64_t count =
      std::ssize(all) / (a.integer("num_layers") * directions);
  const int64_t required = a.flag("has_biases") ? 4 : 2;
  if (count != required && count != required + 1) {
    return Invalid("there cannot be ", all.size(), " parameters");
  }
  const auto own = all.begin() + (number * count);
  Operands inputs = {x, own[0], own[1]};
  ASSIGN_OR_RETURN(Operands states, InitialStates(a, cell));
  for (std::optional<Tensor>& state : states) {
    if (state) state = Squeeze(Slice(*state, 0, number, number + 1), {0});
    inputs.push_back(state);
  }
  if (!a.flag("has_biases")) inputs.resize(inputs.size() + 2);
  inputs.insert(inputs.end(), own + 2, own + count);
  return Call("recurrence", inputs, Direction(cell, number % directions));
}

template <Cell kCell>
Results Layers(const Arguments& a) {
  const int64_t layers = a.integer("num_layers");
  if (layers < 1) return Invalid("there are no layers");
  if (a.flag("train") && a.real("dropout") != 0 && layers > 1) {
    return Unsupported("dropout in training mode is not supported");
  }
  const auto swap_if_batch_first = [&](const Tensor& x) {
    return a.flag("batch_first") ? Transpose(x, 0, 1) : x;
  };
  const int64_t directions = a.flag("bidirectional") ? 2 : 1;
  Tensor x = swap_if_batch_first(a.tensor("input"));
  std::vector<std::vector<Tensor>> last_states(kCell == Cell::kLstm ? 2 : 1);
  for (int64_t layer = 0; layer < layers; ++layer) {
    std::vector<Tensor> sequences;
    for (int64_t direction = 0; direction < directions; ++direction) {
      ASSIGN_OR_RETURN(
          const std::vector<Tensor> results,
          Run(a, kCell, x, (layer * directions) + direction, directions));
      sequences.push_back(results[0]);
      for (size_t i = 0; i < last_states.size(); ++i) {
        last_states[i].push_back(Unsqueeze(results[1 + i], 0));
      }
    }
    x = Concatenate(sequences, 2);
  }
  std::vector results = {swap_if_batch_first(x)};
  for (const std::vector<Tensor>& states : last_states) {
    results.push_back(Concatenate(states, 0));
  }
  return results;
}

}  // namespace

std::vector<Lowering> RecurrenceLowerings() {
  using enum Cell;
  constexpr std::string_view kLayers =
      "Tensor input, Tensor hx, Tensor[] params, bool has_biases, "
      "int num_layers, float dropout, bool train, bool bidirectional, "
      "bool batch_first";
  constexpr std::string_view kStep =
      "Tensor input, Tensor hx, Tensor w_ih, Tensor w_hh, Tensor? b_ih=None, "
      "Tensor? b_hh=None";
  return {
      {"rnn_tanh.input", kLayers, Layers<kTanh>},
      {"rnn_relu.input", kLayers, Layers<kRelu>},
      {"gru.input", kLayers, Layers<kGru>},
      {"lstm.input",
       "Tensor input, Tensor[] hx, Tensor[] params, bool has_biases, "
       "int num_layers, float dropout, bool train, bool bidirectional, "
       "bool batch_first",
       Layers<kLstm>},
      {"rnn_tanh_cell", kStep, Step<kTanh>},
      {"rnn_relu_cell", kStep, Step<kRelu>},
      {"gru_cell", kStep, Step<kGru>},
      {"lstm_cell",
       "Tensor input, Tensor[] hx, Tensor w_ih, Tensor w_hh, "
       "Tensor? b_ih=None, Tensor? b_hh=None",
       Step<kLstm>},
  };
}

}  // namespace polyloom::torch
