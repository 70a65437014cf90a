#include "passes/gpu/vendor_calls.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/usage.h"
#include "passes/gpu/vendor_layer.h"
#include "passes/graph/remove_dead_nodes.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/dense_forms.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "targets/gpu_instructions.h"

namespace polyloom::gpu {
namespace {

using enum VendorLibrary;

// Narrower products, such as depthwise convolutions, are bound by memory.
constexpr int64_t kLeastSide = 16;
// With fewer rows, widening the weights for a library takes longer than our own
// kernel, which reads them as they are.
constexpr int64_t kLeastRowsToWiden = 64;
constexpr int kMostWideningSteps = 4;
// Of the least work, where only the library would use tensor cores.
constexpr double kShareForHalves = 1.0 / 16;
constexpr double kShareForTf32 = 1.0 / 4;
// The same for halves, where our own kernel would use them too.
constexpr double kShareAmongEquals = 4;

constexpr char kOwnKernel[] = "own";

bool HasTensorCores(const GpuTarget& target) {
  return std::ranges::any_of(GpuInstructions(), [&](const GpuInstruction& row) {
    return row.is_matrix() && row.RunsOn(target);
  });
}

std::string_view NameOf(VendorLibrary library) {
  return library == kCudnn ? "cuDNN" : "cuBLASLt";
}

// The containers that the calls so far need just as they lie.
using Fixed = absl::flat_hash_set<ContainerId>;

Axes ToAxes(const std::vector<int>& order) {
  return {order.begin(), order.end()};
}

Axes Inverse(const std::vector<int>& order) {
  Axes inverse(order.size());
  for (int64_t i = 0; const int axis : order) inverse[axis] = i++;
  return inverse;
}

// The subscripts of the element at `offset`.
Indices SubscriptsAt(const Container& container, SymInt offset) {
  const std::vector<int> order = container.Order();
  Indices subscripts(order.size());
  for (size_t i = order.size(); i-- > 0;) {
    const SymInt size = Max(container.shape[order[i]], 1);
    subscripts[order[i]] = i == 0 ? offset : Mod(offset, size);
    offset = FloorDiv(offset, size);
  }
  return subscripts;
}

// Writes the nodes that compute a layer through a vendor's call.
class Rewriter {
 public:
  Rewriter(const Site& site, const VendorLayer& layer, const Fixed& fixed,
           const VendorOptions& vendor, const Options& options)
      : site_(site),
        sdfg_(site.sdfg()),
        layer_(layer),
        fixed_(fixed),
        vendor_(vendor),
        options_(options),
        builder_(sdfg_, body_),
        dtype_(sdfg_[layer.output.memlet.container].dtype) {}

  // None if no library suits the layer.
  absl::StatusOr<Body> Nodes() && {
    builder_.set_location(layer_.location);
    const std::optional<Tensor> result =
        layer_.call.op == "convolution" ? Convolution() : Multiplication();
    if (!result) return Body();
    RETURN_IF_ERROR(result->status());
    if (!IsDense(*body_.back().As<LibraryNode>())) return Body();
    const Tensor stored(builder_, layer_.output.shape,
                        Cast((*result)(layer_.subscripts), dtype_));
    if (!StoreDirectly(stored)) {
      RETURN_IF_ERROR(builder_.Assign(builder_.Read(layer_.output), stored));
    }
    return std::move(body_);
  }

 private:
  const Shape& shape() const { return layer_.call.outputs[0].shape; }

  bool IsDense(const LibraryNode& call) const {
    return AsDenseMatmul(sdfg_, call) || AsDenseConvolution(sdfg_, call);
  }

  // The halves that `x` has been widened from, or else `x`.
  Tensor Narrowed(const Tensor& x) {
    return {builder_, x.shape(),
            HalfBehind(site_.Open(x.element())).value_or(x.element())};
  }

  // The bytes of the narrowest numbers that `value` is computed from.
  int64_t SourceBytes(const Scalar& value,
                      int steps = kMostWideningSteps) const {
    int64_t bytes = ByteSize(value.dtype());
    if (steps == 0) return bytes;
    for (const Scalar& part : PostOrder(site_.Open(value))) {
      if (part.op() == ScalarOp::kRead && part.dtype() != DType::kBool) {
        bytes = std::min(bytes, SourceBytes(part, steps - 1));
      }
    }
    return bytes;
  }

  // Whether our own kernel gains by operands that a library needs widened.
  bool IsBetterNarrow(const Tensor& x, const Tensor& weight,
                      const SymInt& rows) const {
    const int64_t bytes = SourceBytes(weight.element());
    const bool multiplies_codes = bytes == 1 && SourceBytes(x.element()) == 1 &&
                                  HasTensorCores(options_.target);
    return multiplies_codes || (bytes < ByteSize(weight.dtype()) &&
                                Typical(rows) < kLeastRowsToWiden);
  }

  // As halves if both are. Bytes are exact in either type of halves.
  std::pair<Tensor, Tensor> Factors() {
    const Tensor a = builder_.Read(*layer_.call.inputs[0]);
    const Tensor b = builder_.Read(*layer_.call.inputs[1]);
    if (Narrowed(a).dtype() == Narrowed(b).dtype()) {
      return {Narrowed(a), Narrowed(b)};
    }
    const Scalar weight = site_.Open(b.element());
    if (const DType half = Narrowed(a).dtype();
        IsHalf(half) && weight.op() == ScalarOp::kCast &&
        ByteSize(weight.operands()[0].dtype()) == 1) {
      return {Narrowed(a), {builder_, b.shape(), Cast(weight, half)}};
    }
    return {a, b};
  }

  std::optional<Tensor> Bias() {
    const auto& inputs = layer_.call.inputs;
    const std::optional<View> bias =
        inputs.size() > 2 && inputs[2] ? inputs[2] : layer_.bias;
    if (!bias) return std::nullopt;
    return Narrowed(builder_.Read(*bias));
  }

  // Whether the result can be finished in the type of the factors.
  bool HasOneType(DType factors, const std::optional<Tensor>& bias) const {
    return factors == dtype_ && (!bias || bias->dtype() == dtype_);
  }

  // The accuracy of cuBLASLt's tanh is not documented, so it may only follow a
  // product that is rounded to 11 bits or fewer.
  bool TakesActivation(VendorLibrary library) const {
    switch (layer_.activation) {
      case Activation::kNone:
        return library == kCublasLt;
      case Activation::kRelu:
        return vendor_.applies_relu && dtype_ != DType::kFloat64;
      case Activation::kGeluTanh:
        return library == kCublasLt &&
               (IsHalf(dtype_) || UsesTf32(library, dtype_));
    }
  }

  // The call of `op` with the layer's epilogue. Its result has the shape
  // `result`, with the axes in `order`.
  Tensor CallFused(std::string_view op, const Tensor& x, const Tensor& weight,
                   std::optional<Tensor> bias, Attributes attributes,
                   const Shape& result, const std::vector<int>& order) {
    if (bias) bias = Contiguous(*bias, {0});
    std::optional<Tensor> residual;
    if (layer_.residual) {
      residual =
          Contiguous(Reshape(builder_.Read(*layer_.residual), result), order);
    }
    if (layer_.activation != Activation::kNone) {
      attributes.Set("activation", std::string(Name(layer_.activation)));
    }
    return CallOne(op, {x, weight, bias, residual}, std::move(attributes));
  }

  static Tensor AddBias(const Tensor& y, const std::optional<Tensor>& bias,
                        int later_axes) {
    if (!bias) return y;
    Shape along(1 + later_axes, 1);
    along[0] = -1;
    const DType dtype = Widened(y.dtype());
    return Cast(y, dtype) + Reshape(Cast(*bias, dtype), along);
  }

  bool UsesTf32(VendorLibrary library, DType dtype) const {
    return dtype == DType::kFloat32 &&
           (library == kCudnn ? vendor_.tf32_convolutions
                              : vendor_.tf32_products);
  }

  bool IsWorth(VendorLibrary library, DType dtype, const SymInt& rows,
               const SymInt& columns, const SymInt& terms) const {
    const double for_halves =
        HasTensorCores(options_.target) ? kShareAmongEquals : kShareForHalves;
    const double share = IsHalf(dtype)              ? for_halves
                         : UsesTf32(library, dtype) ? kShareForTf32
                                                    : 1;
    const double work = static_cast<double>(Typical(Product(shape()))) *
                        static_cast<double>(Typical(terms));
    return std::min({Typical(rows), Typical(columns), Typical(terms)}) >=
               kLeastSide &&
           work >= share * static_cast<double>(vendor_.least_work);
  }

  bool Chooses(VendorLibrary library, DType dtype, bool is_default) const {
    if (!IsFloat(dtype) || (!is_default && !options_.chooser) ||
        !vendor_.may_use(library)) {
      return false;
    }
    // The call itself may be of float32 copies.
    KernelForm form = FormOfCall(sdfg_, {layer_.call, layer_.location});
    absl::StrAppend(&form.structure, " in ",
                    UsesTf32(library, dtype) ? "tf32" : Name(dtype));
    std::vector<Candidate<bool>> candidates = {
        {kOwnKernel, false}, {std::string(NameOf(library)), true}};
    if (is_default) std::ranges::reverse(candidates);
    return Choose(options_.chooser, "library", form, std::move(candidates),
                  kOwnKernel);
  }

  // With the shape `matrices`, whose batch may be missing.
  Tensor Matrices(const Tensor& x, const Shape& matrices) {
    const Tensor reshaped = Reshape(x, matrices);
    const std::optional<View> view =
        (reshaped.rank() == 2 ? Unsqueeze(reshaped, 0) : reshaped).AsView();
    return view && AsDenseMatrices(sdfg_, *view)
               ? reshaped
               : builder_.Materialize(reshaped);
  }

  std::optional<Tensor> Multiplication() {
    auto [a, b] = Factors();
    if (layer_.call.op == "linear") b = Transpose(b, 0, 1);
    if (a.rank() < 2 || b.rank() < 2) return std::nullopt;
    const Shape leading(shape().begin(), shape().end() - 2);
    SymInt batch = Product(leading);
    SymInt m = shape()[leading.size()];
    const SymInt n = shape().back();
    const SymInt k = a.shape().back();
    // With one right operand, the batch is just more rows.
    const bool is_shared =
        Product(absl::MakeSpan(b.shape()).first(b.rank() - 2)) == 1;
    if (is_shared) m = m * std::exchange(batch, 1);
    const DType dtype = a.dtype();
    const std::optional<Tensor> bias = Bias();
    const bool is_fused = (bias || layer_.HasEpilogue()) && is_shared &&
                          HasOneType(dtype, bias) && TakesActivation(kCublasLt);
    if (layer_.HasEpilogue() && !is_fused) return std::nullopt;
    const bool is_worth =
        IsWorth(kCublasLt, dtype, m, n, k) && !IsBetterNarrow(a, b, m);
    if (!Chooses(kCublasLt, dtype, is_worth)) return std::nullopt;

    Attributes attributes;
    if (UsesTf32(kCublasLt, dtype)) attributes.Set("tf32", 1);
    if (is_fused) {
      const Tensor x = Matrices(a, {m, k});
      const Tensor weight = Transpose(Matrices(b, {k, n}), 0, 1);
      return Reshape(CallFused("fused_linear", x, weight, bias, attributes,
                               {m, n}, {0, 1}),
                     shape());
    }
    if (IsHalf(dtype) && (bias || dtype != dtype_)) attributes.Set("wide", 1);
    if (!is_shared) {
      for (Tensor* operand : {&a, &b}) {
        Shape full = leading;
        full.insert(full.end(), operand->shape().end() - 2,
                    operand->shape().end());
        *operand = Expand(*operand, full);
      }
    }
    const Tensor y = CallOne(
        "matmul", {Matrices(a, {batch, m, k}), Matrices(b, {batch, k, n})},
        attributes);
    return AddBias(Reshape(y, shape()), bias, 0);
  }

  // Gives a whole temporary that order, if nothing needs another.
  void Prefer(const View& view, const std::vector<int>& order) {
    const ContainerId id = view.memlet.container;
    Container& container = sdfg_[id];
    if (container.role == Role::kTemporary && container.shape == view.shape &&
        view.memlet.subscripts == AxesOf(view.shape) && !fixed_.contains(id) &&
        !std::ranges::is_sorted(order) && !site_.constants().IsConstant(id)) {
      container.layout.order = order;
    }
  }

  Tensor Contiguous(const Tensor& x, const std::vector<int>& order) {
    if (const std::optional<View> view = x.AsView()) {
      Prefer(*view, order);
      if (IsContiguous(sdfg_, *view, order)) return x;
    }
    return Permute(builder_.Materialize(Permute(x, ToAxes(order))),
                   Inverse(order));
  }

  std::optional<Tensor> Convolution() {
    auto [x, weight] = Factors();
    // cuDNN gives halves for halves.
    if (IsHalf(x.dtype()) && x.dtype() != dtype_) return std::nullopt;
    const std::optional<Tensor> bias = Bias();
    const bool is_fused =
        bias && HasOneType(x.dtype(), bias) && TakesActivation(kCudnn);
    if (layer_.HasEpilogue() && !is_fused) return std::nullopt;
    Attributes attributes = layer_.call.attributes;
    const int64_t groups = *attributes.GetOr<int64_t>("groups", 1);
    const SymInt pixels =
        shape()[0] * Product(absl::MakeSpan(shape()).subspan(2));
    const bool is_worth =
        IsWorth(kCudnn, x.dtype(), pixels, FloorDiv(weight.shape()[0], groups),
                Product(absl::MakeSpan(weight.shape()).subspan(1))) &&
        !IsBetterNarrow(x, weight, pixels);
    if (!Chooses(kCudnn, x.dtype(), is_worth)) return std::nullopt;
    const bool uses_tf32 = UsesTf32(kCudnn, x.dtype());
    if (uses_tf32) attributes.Set("tf32", 1);
    // The kernels for tensor cores have the channels last.
    const std::vector<int> order =
        ImageOrder(x.rank(), uses_tf32 || IsHalf(x.dtype()));
    x = Contiguous(x, order);
    weight = Contiguous(weight, order);
    const Tensor y = is_fused ? CallFused("fused_convolution", x, weight, bias,
                                          attributes, shape(), order)
                              : CallOne("convolution", {x, weight}, attributes);
    if (!y.ok()) return y;
    if (!std::ranges::is_sorted(order)) {
      sdfg_[y.element().memlet().container].layout.order = order;
    }
    if (layer_.subscripts == AxesOf(shape())) Prefer(layer_.output, order);
    return is_fused ? y : AddBias(y, bias, x.rank() - 2);
  }

  // Makes the call write the output, if that only takes over its bytes.
  bool StoreDirectly(const Tensor& stored) {
    LibraryNode call = *body_.back().As<LibraryNode>();
    Memlet& result = call.outputs[0].memlet;
    const Memlet& output = layer_.output.memlet;
    const Container& from = sdfg_[result.container];
    const Container& to = sdfg_[output.container];
    const std::optional<View> view = stored.AsView();
    if (!view || !output.predicate.always() ||
        from.ByteCount() != to.ByteCount() ||
        from.Offset(view->memlet.subscripts) != to.Offset(output.subscripts)) {
      return false;
    }
    result = from.shape == to.shape && from.Order() == to.Order()
                 ? Memlet{output.container, result.subscripts}
                 : Memlet{output.container,
                          SubscriptsAt(to, from.Offset(result.subscripts))};
    if (!IsDense(call)) return false;
    body_.back().content = std::move(call);
    return true;
  }

  const Site& site_;
  Sdfg& sdfg_;
  const VendorLayer& layer_;
  const Fixed& fixed_;
  const VendorOptions& vendor_;
  const Options& options_;
  Body body_;
  Builder builder_;
  const DType dtype_;  // Of the output.
};

// Returns the names of the containers that the calls write.
absl::StatusOr<absl::flat_hash_set<std::string>> InsertCalls(
    Sdfg& sdfg, const VendorOptions& vendor, const Options& options) {
  const Usage usage(sdfg);
  ConstantValues constants(sdfg, usage);
  BodyEdits edits(sdfg);
  Fixed fixed;
  absl::flat_hash_set<size_t> replaced;
  absl::flat_hash_set<std::string> results;
  // Backwards, so that a layer is found with all that follows its call.
  for (size_t position = sdfg.body.size(); position-- > 0;) {
    const Site site(sdfg, usage, constants, position);
    std::optional<VendorLayer> layer = MatchVendorLayer(site);
    if (!layer) continue;
    const size_t origin =
        site.node().As<LibraryNode>()
            ? position
            : *usage.Writers(layer->call.outputs[0].memlet.container).begin();
    if (replaced.contains(origin)) continue;
    layer->location = sdfg.body[origin].location;
    ASSIGN_OR_RETURN(Body nodes,
                     Rewriter(site, *layer, fixed, vendor, options).Nodes());
    if (nodes.empty()) continue;
    for (const Node& node : nodes) {
      const auto* call = node.As<LibraryNode>();
      if (call == nullptr) continue;
      for (const ContainerId id : ContainersOf(node)) fixed.insert(id);
      results.insert(sdfg[call->outputs[0].memlet.container].name);
    }
    options.remarks.Done(
        Topic::kNote, layer->location, "runs in ",
        NameOf(layer->call.op == "convolution" ? kCudnn : kCublasLt),
        ", which chooses its own tiles and threads");
    if (site.node().location != layer->location) {
      options.remarks.Done(Topic::kMoved, site.node().location,
                           "computed inside ", layer->location);
    }
    replaced.insert(origin);
    edits.Replace(position, std::move(nodes));
  }
  std::move(edits).Apply();
  EraseDeadNodes(sdfg);
  return results;
}

}  // namespace

absl::Status ExpandForVendorLibraries(
    Sdfg& sdfg, const VendorOptions& vendor, const Options& options,
    const std::function<bool(const Node&)>& keeps) {
  ASSIGN_OR_RETURN(const auto results, InsertCalls(sdfg, vendor, options));
  return ExpandLibraryNodesExcept(sdfg, [&](const Node& node) {
    if (keeps && keeps(node)) return true;
    const auto* call = node.As<LibraryNode>();
    return call != nullptr &&
           results.contains(sdfg[call->outputs[0].memlet.container].name) &&
           (AsDenseMatmul(sdfg, *call) || AsDenseConvolution(sdfg, *call));
  });
}

}  // namespace polyloom::gpu
