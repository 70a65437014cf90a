#include "passes/gpu/vendor_layer.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/formulas.h"

namespace polyloom::gpu {
namespace {

using enum ScalarOp;

constexpr std::string_view kOperators[] = {"matmul", "linear", "convolution"};
constexpr int kMostAddends = 2;

// One way to read a sum: a call's result, and what is added to it.
struct Sum {
  CallResult product;
  std::vector<Scalar> addends;
};

SymInt RowMajorOffset(const Shape& shape, const Indices& subscripts) {
  return Container{.shape = shape}.Offset(subscripts);
}

class LayerMatcher {
 public:
  explicit LayerMatcher(const Site& site)
      : site_(site),
        output_(site.filled_in_any_float()->output),
        dtype_(site.filled_in_any_float()->value.dtype()) {}

  std::optional<VendorLayer> Match() const {
    const auto [activation, argument] =
        AsActivation(Unrounded(site_.filled_in_any_float()->value));
    for (const Sum& sum : Sums(argument, kMostAddends)) {
      if (std::optional<VendorLayer> layer = AsLayer(sum)) {
        layer->activation = activation;
        return layer;
      }
    }
    return std::nullopt;
  }

 private:
  // The formula of `value`, before any casts to and from the output's halves.
  Scalar Unrounded(const Scalar& value) const {
    const Scalar formula = site_.Open(value);
    const bool is_rounding =
        formula.op() == kCast && IsHalf(dtype_) &&
        (formula.dtype() == dtype_ || formula.operands()[0].dtype() == dtype_);
    return is_rounding ? Unrounded(formula.operands()[0]) : formula;
  }

  Scalar TanhGelu(const Scalar& x) const {
    Body unused;
    Builder builder(site_.sdfg(), unused);
    return ops::Gelu({builder, output_.shape, x}, "tanh").element();
  }

  // With its argument.
  std::pair<Activation, Scalar> AsActivation(const Scalar& value) const {
    const auto operands = value.operands();
    if (value.op() == kMax && site_.AsNumber(operands[1]) == 0) {
      return {Activation::kRelu, operands[0]};
    }
    if (value.op() == kMul && operands[0].op() == kMul) {
      const Scalar& x = operands[0].operands()[0];
      if (value == TanhGelu(x)) return {Activation::kGeluTanh, x};
    }
    return {Activation::kNone, value};
  }

  std::vector<Sum> Sums(const Scalar& value, int most_addends) const {
    const Scalar formula = Unrounded(value);
    if (const auto product = site_.AsCall(formula, kOperators)) {
      return {{*product}};
    }
    if (formula.op() != kAdd || most_addends == 0) return {};
    std::vector<Sum> sums;
    for (const int side : {0, 1}) {
      for (Sum& sum : Sums(formula.operands()[side], most_addends - 1)) {
        sum.addends.push_back(formula.operands()[1 - side]);
        sums.push_back(std::move(sum));
      }
    }
    return sums;
  }

  // Where `addend` is stored in the type of the output.
  std::optional<Memlet> Stored(const Scalar& addend) const {
    const Scalar read = IsHalf(dtype_)
                            ? HalfBehind(site_.Open(addend)).value_or(addend)
                            : addend;
    const bool is_stored = read.op() == kRead && read.dtype() == dtype_ &&
                           read.memlet().predicate.always();
    return is_stored ? std::optional(read.memlet()) : std::nullopt;
  }

  bool IsBias(const Memlet& addend, const CallResult& product) const {
    const LibraryNode& call = *product.call;
    return call.op != "convolution" &&
           (call.inputs.size() < 3 || !call.inputs[2]) &&
           !product.read.subscripts.empty() &&
           site_.sdfg()[addend.container].shape ==
               Shape{call.outputs[0].shape.back()} &&
           addend.subscripts == Indices{product.read.subscripts.back()};
  }

  bool IsResidual(const Memlet& addend, const CallResult& product) const {
    const Shape& own = site_.sdfg()[addend.container].shape;
    const Shape& wanted = product.call->outputs[0].shape;
    return Product(own) == Product(wanted) &&
           RowMajorOffset(own, addend.subscripts) ==
               RowMajorOffset(wanted, product.read.subscripts);
  }

  std::optional<VendorLayer> AsLayer(const Sum& sum) const {
    const auto& [call, read] = sum.product;
    if (Product(call->outputs[0].shape) != Product(output_.shape) ||
        !site_.Dies(read, sum.addends)) {
      return std::nullopt;
    }
    VendorLayer layer = {*call, output_, read.subscripts};
    for (const Scalar& addend : sum.addends) {
      const std::optional<Memlet> stored = Stored(addend);
      if (!stored) return std::nullopt;
      const Shape& shape = site_.sdfg()[stored->container].shape;
      const View whole = {{stored->container, AxesOf(shape)}, shape};
      if (!layer.bias && IsBias(*stored, sum.product)) {
        layer.bias = whole;
      } else if (!layer.residual && IsResidual(*stored, sum.product)) {
        layer.residual = whole;
      } else {
        return std::nullopt;
      }
    }
    return layer;
  }

  const Site& site_;
  const View& output_;
  const DType dtype_;
};

}  // namespace

std::optional<VendorLayer> MatchVendorLayer(const Site& site) {
  if (const auto* call = site.node().As<LibraryNode>()) {
    if (std::ranges::count(kOperators, call->op) == 0) return std::nullopt;
    return VendorLayer{*call, call->outputs[0], AxesOf(call->outputs[0].shape)};
  }
  if (!site.filled_in_any_float()) return std::nullopt;
  return LayerMatcher(site).Match();
}

}  // namespace polyloom::gpu
