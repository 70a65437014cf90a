#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_LOWERING_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_LOWERING_H_

#include <cstdint>
#include <string_view>
#include <variant>
#include <vector>

#include "frontends/torch/aten/arguments.h"
#include "sdfg/builder/tensor.h"
#include "sdfg/ops/operator.h"

namespace polyloom::torch {

// Whether the results share their elements with the first argument.
enum class Aliasing : uint8_t {
  kNever,  // Such an operator also has an in-place form, as relu has relu_.
  kAlways,
  kIfStridesAllow,  // As reshape does.
  kIfUnchanged,     // As `to` and `contiguous` do, unless asked for a `copy`.
};

// What some ATen overloads compute, as a pure function in tensor algebra.
struct Lowering {
  using OneResult = Tensor (*)(const Arguments&);
  // May leave out the last results; a program that uses one is refused.
  using ManyResults = Results (*)(const Arguments&);

  std::string_view overloads;  // Separated by spaces.
  std::string_view schema;     // See schema.h.
  std::variant<OneResult, ManyResults> lower;
  Aliasing aliasing = Aliasing::kNever;
};

// The parts of the registry, each in the file lower_*.cc of its name.
std::vector<Lowering> ActivationLowerings();
std::vector<Lowering> ArithmeticLowerings();
std::vector<Lowering> CopyLowerings();
std::vector<Lowering> LayerLowerings();
std::vector<Lowering> ReductionLowerings();
std::vector<Lowering> ViewLowerings();

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_LOWERING_H_
