#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_LOWERING_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_LOWERING_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/types/span.h"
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
  bool keeps_halves = false;
  // Whether autocast rounds its operands to the half that it then gives.
  bool is_autocast = false;
};

// Marks lowerings that take float16 and bfloat16 operands as they are stored.
std::vector<Lowering> KeepingHalves(std::vector<Lowering> lowerings);
// Marks the products whose operands autocast rounds.
std::vector<Lowering> Autocasting(std::vector<Lowering> lowerings);

// Runs a lowering. Unless it is a view or keeps halves, it computes on them in
// float32, and each result is rounded once: to the type that PyTorch `recorded`
// for it or, where there is none, to the type that the operands promote to.
Results Apply(const Lowering& lowering, const Arguments& arguments,
              absl::Span<const std::optional<DType>> recorded = {});

// The parts of the registry, each in the file lower_*.cc of its name.
std::vector<Lowering> ActivationLowerings();
std::vector<Lowering> ArithmeticLowerings();
std::vector<Lowering> ComparisonLowerings();
std::vector<Lowering> CopyLowerings();
std::vector<Lowering> FactoryLowerings();
std::vector<Lowering> FunctionLowerings();
std::vector<Lowering> IndexLowerings();
std::vector<Lowering> LayerLowerings();
std::vector<Lowering> OrderLowerings();
std::vector<Lowering> PartLowerings();
std::vector<Lowering> ProductLowerings();
std::vector<Lowering> QuantizationLowerings();
std::vector<Lowering> ReductionLowerings();
std::vector<Lowering> ScanLowerings();
std::vector<Lowering> ScatterLowerings();
std::vector<Lowering> SelectionLowerings();
std::vector<Lowering> ViewLowerings();

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_LOWERING_H_
