#include "passes/gpu/vendor_calls.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>

#include "absl/types/span.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/dense_forms.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/status.h"

namespace polyloom::gpu {
namespace {

// Narrower products, such as depthwise convolutions, are bound by memory.
constexpr int64_t kLeastSide = 16;

// Appends the nodes that compute a library node through a vendor's call.
class Rewriter {
 public:
  Rewriter(Builder& builder, const LibraryNode& node,
           const VendorOptions& options)
      : builder_(builder), node_(node), options_(options) {}

  // Nothing if the node is not worth it.
  std::optional<Tensor> Result() {
    if (node_.op == "matmul") return Matmul(Input(0), Input(1));
    if (node_.op == "linear") {
      return AddBias(Matmul(Input(0), Transpose(Input(1), 0, 1)), 0);
    }
    if (node_.op == "convolution") {
      return AddBias(Convolution(), Input(0).rank() - 2);
    }
    return std::nullopt;
  }

 private:
  Tensor Input(int index) { return builder_.Read(*node_.inputs[index]); }
  const Shape& shape() const { return node_.outputs[0].shape; }

  bool IsWorth(VendorLibrary library, const SymInt& rows, const SymInt& columns,
               const SymInt& terms) const {
    return std::min({Typical(rows), Typical(columns), Typical(terms)}) >=
               kLeastSide &&
           Typical(Product(shape())) >= options_.least_work / Typical(terms) &&
           options_.may_use(library);
  }

  std::optional<Tensor> AddBias(std::optional<Tensor> y, int later_axes) {
    if (!y || node_.inputs.size() < 3 || !node_.inputs[2]) return y;
    Shape along(1 + later_axes, 1);
    along[0] = -1;
    return *y + Reshape(Input(2), along);
  }

  Tensor Matrices(const Tensor& x, const Shape& matrices) {
    const Tensor reshaped = Reshape(x, matrices);
    const std::optional<View> view = reshaped.AsView();
    return view && AsDenseMatrices(builder_.sdfg(), *view)
               ? reshaped
               : builder_.Materialize(reshaped);
  }

  std::optional<Tensor> Matmul(Tensor a, Tensor b) {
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
    if (!IsWorth(VendorLibrary::kCublasLt, m, n, k)) return std::nullopt;
    if (!is_shared) {
      for (Tensor* operand : {&a, &b}) {
        Shape full = leading;
        full.insert(full.end(), operand->shape().end() - 2,
                    operand->shape().end());
        *operand = Expand(*operand, full);
      }
    }
    return Reshape(CallOne("matmul", {Matrices(a, {batch, m, k}),
                                      Matrices(b, {batch, k, n})}),
                   shape());
  }

  Tensor Contiguous(int index) {
    return IsContiguous(builder_.sdfg(), *node_.inputs[index])
               ? Input(index)
               : builder_.Materialize(Input(index));
  }

  std::optional<Tensor> Convolution() {
    const Shape& weight = node_.inputs[1]->shape;
    const int64_t groups = *node_.attributes.GetOr<int64_t>("groups", 1);
    const SymInt pixels =
        shape()[0] * Product(absl::MakeSpan(shape()).subspan(2));
    if (!IsWorth(VendorLibrary::kCudnn, pixels, FloorDiv(weight[0], groups),
                 Product(absl::MakeSpan(weight).subspan(1)))) {
      return std::nullopt;
    }
    return CallOne("convolution", {Contiguous(0), Contiguous(1)},
                   node_.attributes);
  }

  Builder& builder_;
  const LibraryNode& node_;
  const VendorOptions& options_;
};

// The nodes that replace `node`, or none if no library suits it.
absl::StatusOr<Body> ThroughVendor(Sdfg& sdfg, const Node& node,
                                   const VendorOptions& options) {
  const auto* call = node.As<LibraryNode>();
  if (call == nullptr) return Body();
  Body body;
  Builder builder(sdfg, body);
  builder.set_location(node.location);
  const std::optional<Tensor> result =
      Rewriter(builder, *call, options).Result();
  if (!result) return Body();
  RETURN_IF_ERROR(result->status());
  const LibraryNode& dense = *body.back().As<LibraryNode>();
  if (!AsDenseMatmul(sdfg, dense) && !AsDenseConvolution(sdfg, dense)) {
    return Body();
  }
  RETURN_IF_ERROR(builder.Assign(builder.Read(call->outputs[0]), *result));
  return body;
}

}  // namespace

absl::Status ExpandForVendorLibraries(Sdfg& sdfg, const VendorOptions& options,
                                      const Remarks& remarks) {
  // The graph's body holds the nodes since the last call, until they are
  // expanded and join these.
  Body done;
  const auto append = [&](Body nodes) {
    std::ranges::move(nodes, std::back_inserter(done));
  };
  for (Node& node : std::exchange(sdfg.body, {})) {
    ASSIGN_OR_RETURN(Body replacement, ThroughVendor(sdfg, node, options));
    if (replacement.empty()) {
      sdfg.body.push_back(std::move(node));
      continue;
    }
    remarks.Done(
        Topic::kNote, node.location, "runs in ",
        node.As<LibraryNode>()->op == "convolution" ? "cuDNN" : "cuBLASLt",
        ", which chooses its own tiles and threads");
    RETURN_IF_ERROR(ExpandLibraryNodes(sdfg));
    append(std::exchange(sdfg.body, {}));
    append(std::move(replacement));
  }
  RETURN_IF_ERROR(ExpandLibraryNodes(sdfg));
  append(std::move(sdfg.body));
  sdfg.body = std::move(done);
  sdfg.RemoveUnusedContainers();
  return absl::OkStatus();
}

}  // namespace polyloom::gpu
