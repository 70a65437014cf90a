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

// "add.Tensor" becomes "add_.Tensor", and "__and__" becomes "__iand__".
std::string InPlaceName(std::string name) {
  if (name.starts_with("__")) return name.insert(2, "i");
  return name.insert(std::min(name.find('.'), name.size()), "_");
}

std::map<std::string, Overload> AllOverloads() {
  std::map<std::string, Overload> all;
  for (const auto part :
       {ActivationLowerings, ArithmeticLowerings, CopyLowerings, LayerLowerings,
        ReductionLowerings, ViewLowerings}) {
    for (const Lowering& lowering : part()) {
      const Schema schema(lowering.schema);
      for (const std::string_view name :
           absl::StrSplit(lowering.overloads, ' ')) {
        CHECK(all.emplace(name, Overload{lowering, schema}).second) << name;
        if (lowering.aliasing != Aliasing::kNever) continue;
        all.emplace(InPlaceName(std::string(name)),
                    Overload{lowering, schema, /*in_place=*/true});
      }
    }
  }
  return all;
}

}  // namespace

const std::map<std::string, Overload>& Registry() {
  static const absl::NoDestructor kAll(AllOverloads());
  return *kAll;
}

}  // namespace polyloom::torch
