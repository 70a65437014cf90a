#include "frontends/onnx/lowering/registry.h"

#include <map>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"

namespace polyloom::onnx {
namespace {

std::map<std::string_view, Lowering> AllLowerings() {
  std::map<std::string_view, Lowering> all;
  const auto add = [&](const std::vector<Lowering>& part, bool widens_halves) {
    for (Lowering lowering : part) {
      lowering.widens_halves = widens_halves;
      CHECK(all.emplace(lowering.op, lowering).second) << lowering.op;
    }
  };
  for (const auto part :
       {ActivationLowerings, AttentionLowerings, DetectionLowerings,
        ProductLowerings, RecurrenceLowerings, ReductionLowerings,
        ResamplingLowerings, WindowLowerings}) {
    add(part(), /*widens_halves=*/true);
  }
  for (const auto part :
       {ControlLowerings, ElementwiseLowerings, FactoryLowerings,
        IndexLowerings, NormalizationLowerings, QuantizationLowerings,
        SequenceLowerings, ViewLowerings}) {
    add(part(), /*widens_halves=*/false);
  }
  return all;
}

}  // namespace

const std::map<std::string_view, Lowering>& Registry() {
  static const absl::NoDestructor kAll(AllLowerings());
  return *kAll;
}

}  // namespace polyloom::onnx
