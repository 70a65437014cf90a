#include "passes/graph/narrow_layers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/nest.h"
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

// What several layers share, such as a narrow copy of their input or of a tied
// weight.
class SharedTensors {
 public:
  using Tensors = std::vector<Tensor>;

  // `make` stores what it returns, which `kind` tells from all else that is
  // made of `source`.
  Tensors Get(Builder& builder, const View& source, std::string_view kind,
              absl::FunctionRef<Tensors()> make) {
    Tensors tensors;
    for (const Entry& entry : entries_) {
      if (entry.source != source || entry.kind != kind) continue;
      for (const View& view : entry.stored)
        tensors.push_back(builder.Read(view));
      return tensors;
    }
    tensors = make();
    if (!std::ranges::all_of(tensors, &Tensor::ok) ||
        changing_.contains(source.memlet.container)) {
      return tensors;
    }
    Entry& entry = entries_.emplace_back(source, kind);
    for (const Tensor& x : tensors) entry.stored.push_back(x.AsView().value());
    return tensors;
  }

  void NeverShare(ContainerId id) { changing_.insert(id); }

 private:
  struct Entry {
    View source;
    std::string_view kind;
    std::vector<View> stored;
  };

  std::vector<Entry> entries_;
  absl::flat_hash_set<ContainerId> changing_;
};

enum class WeightKind : uint8_t {
  kArgument,
  kConstant,
  kTable,  // A constant of which some layer gathers rows.
};

// A call of a product whose second operand is its weight, or of a gather from a
// table.
class Layer {
 public:
  Layer(Builder& builder, const LibraryNode& call, WeightKind kind,
        const Narrowing& wanted, SharedTensors& shared)
      : builder_(builder), call_(call), narrowing_(wanted), shared_(shared) {
    const bool is_constant = kind != WeightKind::kArgument;
    const bool is_large = Typical(Product(Weight().shape())) >= kFewestWeights;
    const bool in_int8 = wanted.compute == kInt8;
    if (!is_constant || !is_large) narrowing_.weights = kAsGiven;
    // Its weight would be quantized in each call.
    if (IsGather() || (in_int8 && !is_constant)) narrowing_.compute = kAsGiven;
    const bool has_groups =
        narrowing_.weights == kInt4 && kind != WeightKind::kTable &&
        Mod(InputChannels(), kGroup) == 0 && !(in_int8 && IsConvolution());
    if (!has_groups &&
        (narrowing_.weights == kInt4 ||
         (in_int8 && is_constant && (is_large || !IsGather())))) {
      narrowing_.weights = kInt8;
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

  // In float32.
  Tensor Result(bool rounds_input) const {
    if (IsGather()) return Rows();
    std::optional<Tensor> scale;
    Tensor weight = Weight();
    if (narrowing_.weights == kInt4) {
      weight = InGroups(weight);
    } else if (narrowing_.weights == kInt8) {
      const Codes codes = ByOutputChannel();
      weight = Cast(codes.code, kReal);
      scale = Reshape(codes.scale, {-1});
    } else if (narrowing_.weights == kBfloat16 ||
               narrowing_.compute == kBfloat16) {
      weight = Cast(HalvesOfWeight(), kReal);
    }
    if (narrowing_.compute == kBfloat16 && narrowing_.weights > kBfloat16) {
      weight = Cast(InBfloat16(weight), kReal);
    }
    const Tensor x = rounds_input && narrowing_.compute != kAsGiven
                         ? NarrowInput()
                         : Input(0);
    Tensor y = CallOne(call_.op, {Cast(x, kReal), weight}, call_.attributes);
    const auto along_channels = [&](const Tensor& values) {
      return IsConvolution() ? ops::AlongAxis(values, 1, y.rank()) : values;
    };
    if (scale) y = y * along_channels(*scale);
    const bool has_bias = call_.inputs.size() > 2 && call_.inputs[2];
    return has_bias ? y + along_channels(Input(2)) : y;
  }

 private:
  // Each image or row has a scale of its own, so it does not depend on the rest
  // of its batch. An image's zero is its padding, and so has to be a constant.
  Tensor NarrowInput() const {
    const Tensor x = Input(0);
    const auto shared = [&](std::string_view kind, auto make) {
      return shared_.Get(builder_, *call_.inputs[0], kind,
                         [&] { return std::vector{make()}; })[0];
    };
    if (narrowing_.compute == kBfloat16) {
      return shared("halves", [&] { return InBfloat16(x); });
    }
    if (narrowing_.weights == kInt4) {
      return shared("groups", [&] { return ops::RoundedInGroups(x); });
    }
    return shared(IsConvolution() ? "images" : "rows", [&] {
      const Codes codes = IsConvolution()
                              ? ops::SymmetricCodes(x, AllAxesBut(x, 0))
                              : ops::AsymmetricCodes(x, {-1}, {0, 255}, kReal);
      return builder_.Materialize(codes.Dequantized());
    });
  }

  bool IsGather() const { return call_.op == "gather"; }
  bool IsConvolution() const { return call_.op == "convolution"; }
  Tensor Input(size_t i) const {
    return Cast(builder_.Read(*call_.inputs[i]), kReal);
  }
  Tensor Weight() const { return Input(IsGather() ? 0 : 1); }
  int64_t OutputAxis() const { return call_.op == "matmul" ? 1 : 0; }
  SymInt InputChannels() const { return Weight().shape()[1 - OutputAxis()]; }

  const View& WeightView() const { return *call_.inputs[IsGather() ? 0 : 1]; }

  Tensor HalvesOfWeight() const {
    return shared_.Get(builder_, WeightView(), "halves",
                       [&] { return std::vector{InBfloat16(Weight())}; })[0];
  }

  Codes ByOutputChannel() const {
    const auto make = [&] {
      const Tensor weight = Weight();
      const Codes codes =
          ops::SymmetricCodes(weight, AllAxesBut(weight, OutputAxis()));
      return std::vector{codes.code, codes.scale};
    };
    const std::vector<Tensor> parts =
        shared_.Get(builder_, WeightView(),
                    OutputAxis() == 0 ? "by row" : "by column", make);
    return {parts[0], parts[1]};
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
      return Cast(rows_of(HalvesOfWeight()), kReal);
    }
    const Codes codes = ByOutputChannel();
    return ops::Dequantized(rows_of(codes.code), rows_of(codes.scale));
  }

  Builder& builder_;
  const LibraryNode& call_;
  Narrowing narrowing_;
  SharedTensors& shared_;
};

// The halves of which `id` is a float32 copy, or else `id`.
ContainerId BeforeWidening(const Sdfg& sdfg, const Usage& usage,
                           ContainerId id) {
  const Usage::Positions& writers = usage.Writers(id);
  const std::optional<Nest> copy =
      writers.size() == 1 ? AsNest(sdfg.body[*writers.begin()]) : std::nullopt;
  const auto half = copy ? HalfBehind(copy->tasklet.value) : std::nullopt;
  if (!half || half->op() != ScalarOp::kRead || !CoversOutput(sdfg, *copy)) {
    return id;
  }
  const Memlet& read = half->memlet();
  const Memlet same = {read.container, copy->tasklet.output.subscripts};
  return read == same && sdfg[read.container].shape == sdfg[id].shape
             ? read.container
             : id;
}

class Narrower {
 public:
  // Appends what becomes of a layer.
  using Finish = absl::FunctionRef<absl::Status(
      Builder& builder, const LibraryNode& call, const Layer& layer)>;

  Narrower(Sdfg& sdfg, const Narrowing& narrowing)
      : sdfg_(sdfg), narrowing_(narrowing) {
    const Usage usage(sdfg);
    ConstantValues values(sdfg, usage);
    for (const ContainerId id : sdfg.ContainerIds()) {
      kinds_[id] =
          values.IsConstant(id) ? WeightKind::kConstant : WeightKind::kArgument;
      if (sdfg[id].role == Role::kInOut || usage.Writers(id).size() > 1) {
        shared_.NeverShare(id);
      }
      if (kinds_[id] == WeightKind::kConstant) {
        originals_[id] = BeforeWidening(sdfg, usage, id);
      }
    }
    for (const Node& node : sdfg.body) {
      const auto* call = node.As<LibraryNode>();
      if (call == nullptr || call->op != "gather") continue;
      WeightKind& kind = kinds_[call->inputs[0]->memlet.container];
      if (kind == WeightKind::kConstant) kind = WeightKind::kTable;
    }
  }

  absl::Status Run(Finish finish) && {
    BodyEdits edits(sdfg_);
    for (size_t position = 0; position < sdfg_.body.size(); ++position) {
      const auto* call = sdfg_.body[position].As<LibraryNode>();
      if (call == nullptr || !Layer::WeightOf(sdfg_, *call)) continue;
      // A table and the layer that is tied to it then name one container.
      LibraryNode on_halves = *call;
      ContainerId& weight =
          on_halves.inputs[call->op == "gather" ? 0 : 1]->memlet.container;
      if (originals_.contains(weight)) weight = originals_[weight];
      Body nodes;
      Builder builder(sdfg_, nodes);
      builder.set_location(sdfg_.body[position].location);
      const Layer layer(builder, on_halves, kinds_.at(weight), narrowing_,
                        shared_);
      if (layer.narrowing() == Narrowing()) continue;
      RETURN_IF_ERROR(finish(builder, *call, layer));
      edits.Replace(position, std::move(nodes));
    }
    std::move(edits).Apply();
    return absl::OkStatus();
  }

 private:
  Sdfg& sdfg_;
  const Narrowing& narrowing_;
  absl::flat_hash_map<ContainerId, WeightKind> kinds_;
  absl::flat_hash_map<ContainerId, ContainerId> originals_;
  SharedTensors shared_;
};

absl::Status Store(Builder& builder, const LibraryNode& call,
                   const Tensor& result) {
  const Tensor output = builder.Read(call.outputs[0]);
  return builder.Assign(output, Cast(result, output.dtype()));
}

// Rounds whole containers, so that the layer before an attention stores halves.
// A cache would need a pass of its own, and stays as it is.
absl::Status RoundAttentions(Sdfg& sdfg) {
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    const auto* given = sdfg.body[position].As<LibraryNode>();
    if (given == nullptr || given->op != "attention") continue;
    LibraryNode call = *given;
    const absl::Span operands = absl::MakeSpan(call.inputs).first(3);
    const auto suits = [&](const std::optional<View>& x) {
      const Container& container = sdfg[x->memlet.container];
      return container.role == Role::kTemporary && container.dtype == kReal &&
             x->shape.size() >= 2 &&
             x->shape.end()[-2] == operands[0]->shape.end()[-2];
    };
    if (!std::ranges::all_of(operands, suits)) continue;
    Body nodes;
    Builder builder(sdfg, nodes);
    builder.set_location(sdfg.body[position].location);
    absl::flat_hash_map<ContainerId, ContainerId> rounded;
    for (std::optional<View>& operand : operands) {
      ContainerId& id = operand->memlet.container;
      if (!rounded.contains(id)) {
        const Tensor whole =
            builder.Read({{id, AxesOf(sdfg[id].shape)}, sdfg[id].shape});
        const Tensor copy = builder.Materialize(Cast(InBfloat16(whole), kReal));
        RETURN_IF_ERROR(copy.status());
        rounded[id] = copy.AsView()->memlet.container;
      }
      id = rounded[id];
    }
    builder.Append(std::move(call));
    edits.Replace(position, std::move(nodes));
  }
  std::move(edits).Apply();
  return absl::OkStatus();
}

Tensor Norm(const Tensor& x) {
  const Tensor flat = Cast(Reshape(x, {Product(x.shape())}), DType::kFloat64);
  return Sqrt(Sum(flat * flat, {0}));
}

}  // namespace

absl::Status NarrowLayers(Sdfg& sdfg, const Narrowing& narrowing,
                          const Remarks& remarks) {
  if (narrowing == Narrowing()) return absl::OkStatus();
  if (!narrowing.Conflict().empty()) return Invalid(narrowing.Conflict());
  if (narrowing.compute == kBfloat16) RETURN_IF_ERROR(RoundAttentions(sdfg));
  return Narrower(sdfg, narrowing)
      .Run([&](Builder& builder, const LibraryNode& call, const Layer& layer) {
        const auto [weights, compute] = layer.narrowing();
        if (weights != kAsGiven) {
          remarks.Done(Topic::kNote, builder.location(), "its weights are in ",
                       Name(weights));
        }
        if (compute != kAsGiven) {
          remarks.Done(Topic::kNote, builder.location(), "it multiplies in ",
                       Name(compute));
        }
        return Store(builder, call, layer.Result(/*rounds_input=*/true));
      });
}

absl::Status NarrowOnlyWeights(Sdfg& sdfg, const Narrowing& narrowing) {
  return Narrower(sdfg, narrowing)
      .Run([](Builder& builder, const LibraryNode& call, const Layer& layer) {
        return Store(builder, call, layer.Result(/*rounds_input=*/false));
      });
}

absl::StatusOr<std::vector<SourceLocation>> AddNarrowingErrors(
    Sdfg& sdfg, const Narrowing& narrowing) {
  std::vector<SourceLocation> layers;
  RETURN_IF_ERROR(Narrower(sdfg, narrowing)
                      .Run([&](Builder& builder, const LibraryNode& call,
                               const Layer& layer) {
                        const Tensor result =
                            layer.Result(/*rounds_input=*/true);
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
