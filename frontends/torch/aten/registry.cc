#include "frontends/torch/aten/registry.h"

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/str_split.h"

namespace polyloom::torch {
namespace {

std::string WithSuffix(std::string name, std::string_view suffix) {
  return name.insert(std::min(name.find('.'), name.size()), suffix);
}

// "add.Tensor" becomes "add_.Tensor", and "__and__" becomes "__iand__".
std::string InPlaceName(std::string name) {
  if (name.starts_with("__")) return name.insert(2, "i");
  return WithSuffix(name, "_");
}

// Some in-place forms are not named after another overload, as pow_.Tensor.
bool IsInPlace(std::string_view name, const Lowering& lowering) {
  name = name.substr(0, name.find('.'));
  return lowering.aliasing == Aliasing::kNever && name.ends_with('_') &&
         !name.ends_with("__");
}

std::map<std::string, Overload> AllOverloads() {
  std::map<std::string, Overload> all;
  for (const auto part : {
           ActivationLowerings,
           ArithmeticLowerings,
           ComparisonLowerings,
           CopyLowerings,
           FactoryLowerings,
           FunctionLowerings,
           IndexLowerings,
           LayerLowerings,
           OrderLowerings,
           PartLowerings,
           ProductLowerings,
           QuantizationLowerings,
           ReductionLowerings,
           ScanLowerings,
           ScatterLowerings,
           SelectionLowerings,
           ViewLowerings,
       }) {
    for (const Lowering& lowering : part()) {
      const Schema schema(lowering.schema);
      for (const std::string_view name :
           absl::StrSplit(lowering.overloads, ' ')) {
        const Overload overload = {lowering, schema, IsInPlace(name, lowering)};
        CHECK(all.emplace(name, overload).second) << name;
      }
    }
  }
  // The forms that follow from these, whether or not PyTorch has them.
  std::map<std::string, Overload> derived;
  for (auto [name, overload] : all) {
    overload.derived = true;
    if (overload.lowering.aliasing == Aliasing::kNever) {
      overload.in_place = true;
      derived.emplace(InPlaceName(name), overload);
    } else if (overload.lowering.aliasing == Aliasing::kAlways) {
      overload.lowering.aliasing = Aliasing::kNever;
      overload.lowering.keeps_halves = true;
      derived.emplace(WithSuffix(name, "_copy"), overload);
    }
  }
  all.merge(derived);
  return all;
}

}  // namespace

const std::map<std::string, Overload>& Registry() {
  static const absl::NoDestructor kAll(AllOverloads());
  return *kAll;
}

}  // namespace polyloom::torch
