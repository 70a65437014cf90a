#include "frontends/torch/aten/lowering.h"

#include <cstddef>
#include <optional>
#include <variant>
#include <vector>

#include "frontends/torch/aten/promotion.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Results Run(const Lowering& lowering, const Arguments& arguments) {
  if (const auto* many = std::get_if<Lowering::ManyResults>(&lowering.lower)) {
    return (*many)(arguments);
  }
  const Tensor one = std::get<Lowering::OneResult>(lowering.lower)(arguments);
  RETURN_IF_ERROR(one.status());
  return std::vector{one};
}

}  // namespace

std::vector<Lowering> KeepingHalves(std::vector<Lowering> lowerings) {
  for (Lowering& lowering : lowerings) lowering.keeps_halves = true;
  return lowerings;
}

std::vector<Lowering> Autocasting(std::vector<Lowering> lowerings) {
  for (Lowering& lowering : lowerings) lowering.is_autocast = true;
  return lowerings;
}

Results Apply(const Lowering& lowering, const Arguments& arguments,
              absl::Span<const std::optional<DType>> recorded) {
  if (lowering.keeps_halves || lowering.aliasing != Aliasing::kNever) {
    return Run(lowering, arguments);
  }
  // An export has no casts where autocast has made them.
  const bool rounds = lowering.is_autocast && !recorded.empty() &&
                      recorded[0] && IsHalf(*recorded[0]);
  ASSIGN_OR_RETURN(
      std::vector<Tensor> results,
      Run(lowering, (rounds ? arguments.RoundedTo(*recorded[0]) : arguments)
                        .WithHalvesWidened()));
  const std::optional<DType> promoted = HalfResultType(arguments);
  for (size_t i = 0; i < results.size(); ++i) {
    const std::optional<DType> dtype =
        i < recorded.size() && recorded[i] ? recorded[i] : promoted;
    if (dtype && results[i].dtype() == Widened(*dtype)) {
      results[i] = Convert(results[i], *dtype);
    }
  }
  return results;
}

}  // namespace polyloom::torch
