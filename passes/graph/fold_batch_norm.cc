#include "passes/graph/fold_batch_norm.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "passes/analysis/usage.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

enum ConvolutionInput : uint8_t { kKernel = 1, kKernelBias };
enum BatchNormInput : uint8_t { kMean = 1, kVariance, kWeight, kBias };

// Below this, a scale cannot make a trained weight overflow.
constexpr double kLargestScalePart = 1e8;

std::optional<View> Input(const LibraryNode& call, size_t index) {
  return index < call.inputs.size() ? call.inputs[index] : std::nullopt;
}

bool HasConstantParameters(const Sdfg& sdfg, const LibraryNode& call) {
  return std::all_of(call.inputs.begin() + 1, call.inputs.end(),
                     [&](const std::optional<View>& input) {
                       return !input || (input->memlet.predicate.always() &&
                                         sdfg[input->memlet.container].role ==
                                             Role::kConstant);
                     });
}

bool HasModerateScale(const Sdfg& sdfg, const LibraryNode& norm,
                      double epsilon) {
  const auto all_moderate = [&](size_t input, auto factor) {
    if (!Input(norm, input)) return true;
    const Array& values = sdfg.ArrayOf(Input(norm, input)->memlet.container);
    for (int64_t i = 0; i < values.size(); ++i) {
      const bool is_moderate =
          std::abs(factor(values.At(i).AsDouble())) < kLargestScalePart;
      if (!is_moderate) return false;
    }
    return true;
  };
  return all_moderate(kWeight, [](double weight) { return weight; }) &&
         all_moderate(kVariance, [&](double variance) {
           return 1 / std::sqrt(variance + epsilon);
         });
}

// The position of the convolution whose whole result only `norm` reads.
std::optional<size_t> SoleSource(const Sdfg& sdfg, const Usage& usage,
                                 const LibraryNode& norm) {
  const View& x = *norm.inputs[0];
  const ContainerId id = x.memlet.container;
  if (sdfg[id].role != Role::kTemporary || usage.Readers(id).size() != 1 ||
      usage.Writers(id).size() != 1) {
    return std::nullopt;
  }
  const size_t position = *usage.Writers(id).begin();
  const auto* call = sdfg.body[position].As<LibraryNode>();
  if (call == nullptr || call->op != "convolution" || call->outputs[0] != x) {
    return std::nullopt;
  }
  return position;
}

// Appends maps that compute the new parameters, and hands them to `conv`.
absl::Status Rescale(Builder& builder, LibraryNode& conv,
                     const LibraryNode& norm, double epsilon) {
  const Tensor kernel = builder.Read(*conv.inputs[kKernel]);
  const auto read = [&](const LibraryNode& call, size_t index, double absent) {
    const std::optional<View> view = Input(call, index);
    return view ? builder.Read(*view) : ScalarLike(kernel, absent);
  };
  const Tensor scale = builder.Materialize(
      read(norm, kWeight, 1) / Sqrt(read(norm, kVariance, 1) + epsilon));
  Shape per_channel(kernel.rank(), 1);
  per_channel[0] = kernel.shape()[0];
  const Tensor new_kernel =
      builder.Materialize(kernel * Reshape(scale, per_channel));
  const Tensor new_bias = builder.Materialize(
      (read(conv, kKernelBias, 0) - read(norm, kMean, 0)) * scale +
      read(norm, kBias, 0));
  RETURN_IF_ERROR(new_kernel.status());
  RETURN_IF_ERROR(new_bias.status());
  conv.inputs = {conv.inputs[0], new_kernel.AsView(), new_bias.AsView()};
  return absl::OkStatus();
}

}  // namespace

absl::Status FoldBatchNorm(Sdfg& sdfg, const Remarks& remarks) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    const auto* norm = sdfg.body[position].As<LibraryNode>();
    if (norm == nullptr || norm->op != "batch_norm") continue;
    const std::optional<size_t> source = SoleSource(sdfg, usage, *norm);
    if (!source) continue;
    LibraryNode& conv = *sdfg.body[*source].As<LibraryNode>();
    ASSIGN_OR_RETURN(const auto axis, norm->attributes.Get<int64_t>("axis"));
    ASSIGN_OR_RETURN(const auto epsilon,
                     norm->attributes.Get<double>("epsilon"));
    const int64_t rank = std::ssize(conv.outputs[0].shape);
    // Even a moderate scale can take a weight out of the range of a half.
    if (IsHalf(sdfg[conv.outputs[0].memlet.container].dtype) ||
        (axis != 1 && axis != 1 - rank) || !HasConstantParameters(sdfg, conv) ||
        !HasConstantParameters(sdfg, *norm) ||
        !HasModerateScale(sdfg, *norm, epsilon)) {
      continue;
    }

    Body parameters;
    Builder before(sdfg, parameters);
    before.set_location(sdfg.body[*source].location);
    RETURN_IF_ERROR(Rescale(before, conv, *norm, epsilon));
    for (Node& node : parameters) edits.InsertBefore(*source, std::move(node));

    Body copy;
    Builder instead(sdfg, copy);
    instead.set_location(sdfg.body[position].location);
    RETURN_IF_ERROR(instead.Assign(instead.Read(norm->outputs[0]),
                                   instead.Read(*norm->inputs[0])));
    edits.Replace(position, std::move(copy));
    remarks.Done(Topic::kFused, sdfg.body[position].location,
                 "folded into the weights of ", sdfg.body[*source].location);
  }
  std::move(edits).Apply();
  return absl::OkStatus();
}

}  // namespace polyloom
