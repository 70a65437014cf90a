#include "passes/gpu/vendor_layer.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"

namespace polyloom::gpu {
namespace {

constexpr std::string_view kOperators[] = {"matmul", "linear", "convolution"};

std::optional<View> AsBias(const Site& site, const Scalar& addend,
                           const CallResult& result) {
  const LibraryNode& call = *result.call;
  const Scalar stored = site.Open(addend);
  const Scalar read = HalfBehind(stored).value_or(addend);
  if (read.op() != ScalarOp::kRead || result.read.subscripts.empty() ||
      call.op == "convolution" || (call.inputs.size() > 2 && call.inputs[2])) {
    return std::nullopt;
  }
  const ContainerId id = read.memlet().container;
  const Shape shape = {call.outputs[0].shape.back()};
  if (site.sdfg()[id].shape != shape ||
      read.memlet() != Memlet{id, {result.read.subscripts.back()}}) {
    return std::nullopt;
  }
  return View{{id, AxesOf(shape)}, shape};
}

std::optional<VendorLayer> Match(const Site& site, const Scalar& product,
                                 const std::optional<Scalar>& addend) {
  const View& output = site.filled_in_any_float()->output;
  const std::optional<CallResult> result = site.AsCall(product, kOperators);
  if (!result ||
      Product(result->call->outputs[0].shape) != Product(output.shape)) {
    return std::nullopt;
  }
  VendorLayer layer = {*result->call, output, result->read.subscripts};
  std::vector<Scalar> kept;
  if (addend) {
    layer.bias = AsBias(site, *addend, *result);
    if (!layer.bias) return std::nullopt;
    kept.push_back(*addend);
  }
  if (!site.Dies(result->read, kept)) return std::nullopt;
  return layer;
}

}  // namespace

std::optional<VendorLayer> MatchVendorLayer(const Site& site) {
  if (const auto* call = site.node().As<LibraryNode>()) {
    if (std::ranges::count(kOperators, call->op) == 0) return std::nullopt;
    return VendorLayer{*call, call->outputs[0], AxesOf(call->outputs[0].shape)};
  }
  if (!site.filled_in_any_float()) return std::nullopt;
  Scalar value = site.Open(site.filled_in_any_float()->value);
  if (value.op() == ScalarOp::kCast && IsHalf(value.dtype())) {
    value = site.Open(value.operands()[0]);
  }
  if (value.op() != ScalarOp::kAdd) return Match(site, value, std::nullopt);
  for (const int side : {0, 1}) {
    if (auto layer =
            Match(site, value.operands()[side], value.operands()[1 - side])) {
      return layer;
    }
  }
  return std::nullopt;
}

}  // namespace polyloom::gpu
