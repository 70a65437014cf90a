#include "passes/graph/narrow_layers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "passes/analysis/usage.h"
#include "passes/graph/constant_values.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/quantization.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

using enum Precision;
using ops::Codes;
using ops::kGroup;

constexpr DType kReal = DType::kFloat32;
// Fewer weights are not worth the loss.
constexpr int64_t kFewestWeights = 4096;

Tensor InBfloat16(const Tensor& x) {
  return x.builder().Materialize(Cast(x, DType::kBfloat16));
}

Axes AllAxesBut(const Tensor& x, int64_t kept) {
  Axes axes(x.rank());
  std::iota(axes.begin(), axes.end(), 0);
  std::erase(axes, kept);
  return axes;
}

// A call of a product whose second operand is its weight, or of a gather from a
// table.
class Layer {
 public:
  Layer(Builder& builder, const LibraryNode& call, bool has_constant_weight,
        const Narrowing& narrowing)
      : builder_(builder), call_(call), narrowing_(narrowing) {
    const bool is_large = Typical(Product(Weight().shape())) >= kFewestWeights;
    if (!has_constant_weight || !is_large) narrowing_.weights = kAsGiven;
    // Its weight would be quantized in each call.
    if (IsGather() || (narrowing_.compute == kInt8 && !has_constant_weight)) {
      narrowing_.compute = kAsGiven;
    }
    if (narrowing.compute == kInt8 && has_constant_weight &&
        (is_large || !IsGather())) {
      const bool keeps_groups = narrowing_.weights == kInt4 && !IsConvolution();
      narrowing_.weights = keeps_groups ? kInt4 : kInt8;
    }
  }

  static const View* WeightOf(const Sdfg& sdfg, const LibraryNode& call) {
    const bool is_gather = call.op == "gather";
    if (!is_gather && call.op != "linear" && call.op != "matmul" &&
        call.op != "convolution") {
      return nullptr;
    }
    const View& weight = *call.inputs[is_gather ? 0 : 1];
    const bool takes_rows =
        call.inputs.size() == 2 &&
        call.attributes.GetOr<int64_t>("axis", 0) == absl::StatusOr<int64_t>(0);
    const bool suits = Widened(sdfg[weight.memlet.container].dtype) == kReal &&
                       (call.op == "convolution" || weight.shape.size() == 2) &&
                       (!is_gather || takes_rows) &&
                       Product(weight.shape).Bounds().min > 0;
    return suits ? &weight : nullptr;
  }

  const Narrowing& narrowing() const { return narrowing_; }

  // Its result in float32. `narrow_input` gives the first operand of a product.
  Tensor Result(absl::FunctionRef<Tensor()> narrow_input) const {
    if (IsGather()) return Rows();
    std::optional<Tensor> scale;
    Tensor weight = Weight();
    if (HasGroups()) {
      weight = InGroups(weight);
    } else if (narrowing_.weights == kInt4 || narrowing_.weights == kInt8) {
      const Codes codes = ByOutputChannel(weight);
      weight = Cast(codes.code, kReal);
      scale = Reshape(codes.scale, {-1});
    }
    if (narrowing_.weights == kBfloat16 || narrowing_.compute == kBfloat16) {
      weight = Cast(InBfloat16(weight), kReal);
    }
    const Tensor x = narrowing_.compute == kAsGiven ? Input(0) : narrow_input();
    Tensor y = CallOne(call_.op, {Cast(x, kReal), weight}, call_.attributes);
    const auto along_channels = [&](const Tensor& values) {
      return IsConvolution() ? ops::AlongAxis(values, 1, y.rank()) : values;
    };
    if (scale) y = y * along_channels(*scale);
    const bool has_bias = call_.inputs.size() > 2 && call_.inputs[2];
    return has_bias ? y + along_channels(Input(2)) : y;
  }

  // Each image or row has a scale of its own, so it does not depend on the rest
  // of its batch. An image's zero is its padding, and so has to be a constant.
  Tensor NarrowInput() const {
    const Tensor x = Input(0);
    if (narrowing_.compute == kBfloat16) return InBfloat16(x);
    if (HasGroups()) return ops::RoundedInGroups(x);
    const Codes codes = IsConvolution()
                            ? ops::SymmetricCodes(x, AllAxesBut(x, 0))
                            : ops::AsymmetricCodes(x, {-1}, {0, 255}, kReal);
    return builder_.Materialize(codes.Dequantized());
  }

  bool HasGroups() const {
    return narrowing_.weights == kInt4 && Mod(InputChannels(), kGroup) == 0;
  }

 private:
  bool IsGather() const { return call_.op == "gather"; }
  bool IsConvolution() const { return call_.op == "convolution"; }
  Tensor Input(size_t i) const {
    return Cast(builder_.Read(*call_.inputs[i]), kReal);
  }
  Tensor Weight() const { return Input(IsGather() ? 0 : 1); }
  int64_t OutputAxis() const { return call_.op == "matmul" ? 1 : 0; }
  SymInt InputChannels() const { return Weight().shape()[1 - OutputAxis()]; }

  Codes ByOutputChannel(const Tensor& weight) const {
    return ops::SymmetricCodes(weight, AllAxesBut(weight, OutputAxis()));
  }

  Tensor InGroups(const Tensor& weight) const {
    const int64_t axis = 1 - OutputAxis();
    Shape split = weight.shape();
    split[axis] = FloorDiv(split[axis], kGroup);
    split.insert(split.begin() + axis + 1, kGroup);
    const Codes codes = ops::AsymmetricCodes(Reshape(weight, split), {axis + 1},
                                             {0, 15}, DType::kBfloat16);
    return Reshape(codes.Dequantized(), weight.shape());
  }

  Tensor Rows() const {
    const auto rows_of = [&](const Tensor& table) {
      return CallOne("gather", {table, builder_.Read(*call_.inputs[1])},
                     call_.attributes);
    };
    if (narrowing_.weights == kBfloat16) {
      return Cast(rows_of(InBfloat16(Weight())), kReal);
    }
    const Codes codes = ByOutputChannel(Weight());
    return ops::Dequantized(rows_of(codes.code), rows_of(codes.scale));
  }

  Builder& builder_;
  const LibraryNode& call_;
  Narrowing narrowing_;
};

class Narrower {
 public:
  // Appends what becomes of a layer, given its call and its narrowed result.
  using Finish =
      absl::FunctionRef<absl::Status(Builder& builder, const LibraryNode& call,
                                     const Layer& layer, const Tensor& result)>;

  Narrower(Sdfg& sdfg, const Narrowing& narrowing)
      : sdfg_(sdfg), narrowing_(narrowing), usage_(sdfg), edits_(sdfg) {
    ConstantValues values(sdfg, usage_);
    for (const ContainerId id : sdfg.ContainerIds()) {
      is_constant_[id] = values.IsConstant(id);
    }
  }

  absl::Status Run(Finish finish) && {
    for (size_t position = 0; position < sdfg_.body.size(); ++position) {
      const auto* call = sdfg_.body[position].As<LibraryNode>();
      const View* weight = call ? Layer::WeightOf(sdfg_, *call) : nullptr;
      if (weight == nullptr) continue;
      Body nodes;
      Builder builder(sdfg_, nodes);
      builder.set_location(sdfg_.body[position].location);
      const Layer layer(builder, *call,
                        is_constant_.at(weight->memlet.container), narrowing_);
      if (layer.narrowing() == Narrowing()) continue;
      const Tensor result =
          layer.Result([&] { return InputOf(builder, *call, layer); });
      RETURN_IF_ERROR(finish(builder, *call, layer, result));
      edits_.Replace(position, std::move(nodes));
    }
    std::move(edits_).Apply();
    return absl::OkStatus();
  }

 private:
  // Layers that have one input share its narrow copy.
  Tensor InputOf(Builder& builder, const LibraryNode& call,
                 const Layer& layer) {
    const View& input = *call.inputs[0];
    const std::pair kind(call.op == "convolution", layer.HasGroups());
    for (const auto& [given, its_kind, copy] : narrowed_) {
      if (given == input && its_kind == kind) return builder.Read(copy);
    }
    Tensor copy = layer.NarrowInput();
    const ContainerId id = input.memlet.container;
    if (copy.ok() && sdfg_[id].role != Role::kInOut &&
        usage_.Writers(id).size() <= 1) {
      narrowed_.push_back({input, kind, *copy.AsView()});
    }
    return copy;
  }

  struct NarrowedInput {
    View given;
    std::pair<bool, bool> kind;  // Whether it is an image, and is in groups.
    View copy;
  };

  Sdfg& sdfg_;
  const Narrowing& narrowing_;
  const Usage usage_;
  BodyEdits edits_;
  absl::flat_hash_map<ContainerId, bool> is_constant_;
  std::vector<NarrowedInput> narrowed_;
};

Tensor Norm(const Tensor& x) {
  const Tensor flat = Cast(Reshape(x, {Product(x.shape())}), DType::kFloat64);
  return Sqrt(Sum(flat * flat, {0}));
}

}  // namespace

absl::Status NarrowLayers(Sdfg& sdfg, const Narrowing& narrowing,
                          const Remarks& remarks) {
  if (narrowing == Narrowing()) return absl::OkStatus();
  if (!narrowing.Conflict().empty()) return Invalid(narrowing.Conflict());
  return Narrower(sdfg, narrowing)
      .Run([&](Builder& builder, const LibraryNode& call, const Layer& layer,
               const Tensor& result) {
        const auto [weights, compute] = layer.narrowing();
        if (weights != kAsGiven) {
          remarks.Done(Topic::kNote, builder.location(), "its weights are in ",
                       Name(weights));
        }
        if (compute != kAsGiven) {
          remarks.Done(Topic::kNote, builder.location(), "it multiplies in ",
                       Name(compute));
        }
        const Tensor output = builder.Read(call.outputs[0]);
        return builder.Assign(output, Cast(result, output.dtype()));
      });
}

absl::StatusOr<std::vector<SourceLocation>> AddNarrowingErrors(
    Sdfg& sdfg, const Narrowing& narrowing) {
  std::vector<SourceLocation> layers;
  RETURN_IF_ERROR(Narrower(sdfg, narrowing)
                      .Run([&](Builder& builder, const LibraryNode& call,
                               const Layer&, const Tensor& result) {
                        builder.Append(call);
                        const Tensor exact =
                            Cast(builder.Read(call.outputs[0]), kReal);
                        layers.push_back(builder.location());
                        return builder.Output(
                            absl::StrCat("error of layer ", layers.size()),
                            Norm(result - exact) / Norm(exact));
                      }));
  return layers;
}

}  // namespace polyloom
