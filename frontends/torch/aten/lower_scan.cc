// Running totals and differences along the axis `dim`.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor Running(const Arguments& a, const Tensor& x, std::string_view combiner) {
  return Reshape(Scan(AtLeast1d(x), a.integer("dim"), combiner), x.shape());
}

Tensor Accumulated(const Arguments& a, std::string_view combiner) {
  const DType dtype = a.self().dtype();
  return Running(
      a,
      ComputeAs(a.self(), a.dtype_or(IsFloat(dtype) ? dtype : DType::kInt64)),
      combiner);
}

Results RunningExtreme(const Arguments& a, bool largest) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  ASSIGN_OR_RETURN(std::vector<Tensor> results,
                   Call("running_extreme", {AtLeast1d(a.self())},
                        {{"axis", axis}, {"largest", int64_t{largest}}}));
  for (Tensor& result : results) result = Reshape(result, a.self().shape());
  return results;
}

Results Differences(const Arguments& a) {
  constexpr int64_t kHighestOrder = 1024;
  const int64_t axis = a.integer("dim");
  const int64_t n = a.integer("n");
  if (n == 0) return std::vector{a.self()};
  if (n > kHighestOrder) {
    return Unsupported("its order is ", n, ", and the limit is ",
                       kHighestOrder);
  }
  const std::vector<std::string> names = {"prepend", "self", "append"};
  std::vector<Tensor> parts;
  for (const std::string& name : names) {
    if (a.has(name)) parts.push_back(Promoted(a, name, names));
  }
  Tensor x = Concatenate(parts, axis);
  for (int64_t order = 0; order < n; ++order) {
    if (order > 0) x = a.builder().Materialize(x);
    const Tensor later = Slice(x, axis, 1, std::nullopt);
    const Tensor earlier = Slice(x, axis, 0, -1);
    x = x.dtype() == DType::kBool ? later ^ earlier : later - earlier;
  }
  return std::vector{x};
}

}  // namespace

std::vector<Lowering> ScanLowerings() {
  constexpr std::string_view kPlain = "Tensor self, int dim";
  constexpr std::string_view kTyped =
      "Tensor self, int dim, ScalarType? dtype=None";
  return {
      {"cumsum", kTyped,
       +[](const Arguments& a) { return Accumulated(a, "add"); }},
      {"cumprod", kTyped,
       +[](const Arguments& a) { return Accumulated(a, "mul"); }},
      {"logcumsumexp", kPlain,
       +[](const Arguments& a) { return Running(a, a.self(), "logaddexp"); }},
      {"cummax", kPlain,
       +[](const Arguments& a) { return RunningExtreme(a, true); }},
      {"cummin", kPlain,
       +[](const Arguments& a) { return RunningExtreme(a, false); }},
      {"diff",
       "Tensor self, int n=1, int dim=-1, Tensor? prepend=None, "
       "Tensor? append=None",
       Differences},
  };
}

}  // namespace polyloom::torch
