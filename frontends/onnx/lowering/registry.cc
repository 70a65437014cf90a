#include "frontends/onnx/lowering/registry.h"

#include <cstdint>
#include <map>
#include <ranges>
#include <string_view>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"

namespace polyloom::onnx {
namespace {

std::map<std::string_view, std::vector<Lowering>> AllLowerings() {
  std::map<std::string_view, std::vector<Lowering>> all;
  const auto add = [&](const std::vector<Lowering>& part, bool widens_halves) {
    for (Lowering lowering : part) {
      lowering.widens_halves = widens_halves;
      std::vector<Lowering>& forms = all[lowering.op];
      CHECK(forms.empty() || forms.back().since < lowering.since)
          << lowering.op;
      forms.push_back(lowering);
    }
  };
  for (const auto part :
       {ActivationLowerings, AttentionLowerings, DetectionLowerings,
        FusedAttentionLowerings, FusedLayerLowerings,
        GroupQueryAttentionLowerings, ProductLowerings, RecurrenceLowerings,
        ReductionLowerings, ResamplingLowerings, WindowLowerings}) {
    add(part(), /*widens_halves=*/true);
  }
  for (const auto part :
       {BlockQuantizationLowerings, CastLowerings, ControlLowerings,
        ElementwiseLowerings, FactoryLowerings, FusedNormalizationLowerings,
        IndexLowerings, NormalizationLowerings, QuantizationLowerings,
        QuantizedLayerLowerings, RandomLowerings, RangeLowerings,
        SequenceLowerings, ViewLowerings}) {
    add(part(), /*widens_halves=*/false);
  }
  return all;
}

}  // namespace

const std::map<std::string_view, std::vector<Lowering>>& Registry() {
  static const absl::NoDestructor kAll(AllLowerings());
  return *kAll;
}

const Lowering* FindLowering(std::string_view op, int64_t opset) {
  const auto forms = Registry().find(op);
  if (forms == Registry().end()) return nullptr;
  for (const Lowering& lowering : std::views::reverse(forms->second)) {
    if (lowering.since <= opset) return &lowering;
  }
  return nullptr;
}

}  // namespace polyloom::onnx
