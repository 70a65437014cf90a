// Rows of a table by index, alone or in bags.

#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

enum BagMode : uint8_t { kSum, kMean, kMax };

// The rows of `table`, after `updates` are merged into those at `rows`.
Tensor Merge(const std::string& combiner, const Tensor& table,
             const Tensor& rows, const Tensor& updates) {
  return CallOne("scatter", {table, updates, rows},
                 {{"axis", 0}, {"combiner", combiner}});
}

Tensor Rows(const Tensor& table, const Tensor& rows) {
  return CallOne("gather", {table, rows}, {{"axis", 0}});
}

// How often each number below `size` occurs, in the type of `like`.
Tensor Histogram(const Tensor& numbers, const SymInt& size,
                 const Tensor& like) {
  return Merge("add", Expand(ScalarLike(like, 0), {size}), numbers,
               ScalarLike(like, 1));
}

// `rows`, but out of range where `indices` are `padding`.
Tensor WithoutPadding(const Tensor& rows, const Tensor& indices,
                      const SymInt& padding) {
  return Where(Equal(indices, CountLike(indices, padding)), -1, rows);
}

// The other arguments concern the gradient.
Tensor Embedding(const Arguments& a) {
  const Tensor weight = a.tensor("weight");
  if (weight.rank() != 2) return Invalid("the weight is no matrix");
  return Rows(weight, CheckedIndex(a.tensor("indices"), weight.shape()[0],
                                   Negative::kRefused));
}

Tensor EmbeddingBackward(const Arguments& a) {
  Tensor gradient = a.tensor("grad_output");
  if (gradient.rank() == 0) return Invalid("the gradient has no features");
  const Shape shape = {a.size("num_weights"), gradient.shape().back()};
  const Tensor indices =
      CheckedIndex(a.tensor("indices"), shape[0], Negative::kRefused);
  if (a.flag("scale_grad_by_freq")) {
    gradient =
        gradient /
        Unsqueeze(Rows(Histogram(indices, shape[0], gradient), indices), -1);
  }
  return Merge("add", Expand(ScalarLike(gradient, 0), shape),
               WithoutPadding(indices, indices, a.size("padding_idx")),
               gradient);
}

// Where each bag ends, if they start at `offsets` among `count` indices.
Tensor EndsOfBags(const Tensor& offsets, const SymInt& count) {
  Builder& builder = offsets.builder();
  Tensor ends = Concatenate({Slice(offsets, 0, 1, std::nullopt),
                             Expand(CountLike(offsets, count), {1})},
                            0);
  RETURN_IF_ERROR(builder.Require(Equal(Slice(offsets, 0, 0, 1), 0),
                                  "the first offset is not 0"));
  RETURN_IF_ERROR(builder.Require(
      offsets <= ends, "the offsets fall, or lie beyond the indices"));
  return ends;
}

// PyTorch starts from a bag's first row and takes what is greater, so a NaN
// counts only there.
Tensor WithoutLaterNans(const Tensor& rows, const Tensor& bags,
                        const SymInt& bag_count) {
  RETURN_IF_ERROR(bags.status());
  const Tensor position = Iota(bags.builder(), bags.shape(), 0);
  const Tensor first =
      Merge("min", Expand(CountLike(position, bags.shape()[0]), {bag_count}),
            bags, position);
  const Tensor is_later = Unsqueeze(Rows(first, bags) < position, 1);
  return Where(IsNan(rows) & is_later, -std::numeric_limits<double>::infinity(),
               rows);
}

Tensor EmbeddingBag(const Arguments& a, const std::optional<SymInt>& padding) {
  const Tensor weight = a.tensor("weight");
  const Tensor offsets = Cast(a.tensor("offsets"), DType::kInt64);
  if (weight.rank() != 2 || offsets.rank() != 1 ||
      a.tensor("indices").rank() != 1) {
    return Unsupported("it takes a matrix, and vectors of indices and offsets");
  }
  const Shape shape = {
      offsets.shape()[0] - (a.flag("include_last_offset") ? 1 : 0),
      weight.shape()[1]};
  const Tensor zeros = Expand(ScalarLike(weight, 0), shape);
  if (shape[0] == 0) return zeros;
  const Tensor indices =
      CheckedIndex(a.tensor("indices"), weight.shape()[0], Negative::kRefused);
  RETURN_IF_ERROR(indices.status());
  const Tensor ends =
      Slice(EndsOfBags(offsets, indices.shape()[0]), 0, 0, shape[0]);
  const auto sum = [&](const Tensor& table, std::optional<Tensor> scale) {
    return CallOne(
        "sum_bags",
        {table, padding ? WithoutPadding(indices, indices, *padding) : indices,
         Slice(offsets, 0, 0, shape[0]), ends, std::move(scale)});
  };
  const Tensor sizes =
      sum(Expand(a.builder().Materialize(ScalarLike(weight, 1)),
                 {weight.shape()[0], 1}),
          std::nullopt);
  switch (a.integer("mode")) {
    case kSum:
      return sum(weight, a.has("per_sample_weights")
                             ? std::optional(a.tensor("per_sample_weights"))
                             : std::nullopt);
    case kMean:
      return sum(weight, std::nullopt) / Maximum(sizes, ScalarLike(sizes, 1));
    case kMax: {
      // For each index, the last bag that starts at or before it.
      Tensor bags =
          Scan(Histogram(offsets, indices.shape()[0], offsets), 0, "add") - 1.0;
      if (padding) bags = WithoutPadding(bags, indices, *padding);
      const Tensor lowest =
          a.builder().Fill(shape, Identity(Combiner::kMax, weight.dtype()));
      const Tensor rows =
          WithoutLaterNans(Rows(weight, indices), bags, shape[0]);
      return Where(Cast(sizes, DType::kBool), Merge("max", lowest, bags, rows),
                   0);
    }
    default:
      return Invalid(a.integer("mode"), " is no mode");
  }
}

// A negative padding index counts from the end.
Tensor PublicEmbeddingBag(const Arguments& a) {
  std::optional<SymInt> padding = a.optional_size("padding_idx");
  if (padding && a.integer("padding_idx") < 0 &&
      a.tensor("weight").rank() > 0) {
    padding = *padding + a.tensor("weight").shape()[0];
  }
  return EmbeddingBag(a, padding);
}

}  // namespace

std::vector<Lowering> EmbeddingLowerings() {
  std::vector<Lowering> lowerings =
      KeepingHalves({{"embedding",
                      "Tensor weight, Tensor indices, SymInt padding_idx=-1, "
                      "bool scale_grad_by_freq=False, bool sparse=False",
                      Embedding}});
  lowerings.insert(
      lowerings.end(),
      {{"embedding_dense_backward",
        "Tensor grad_output, Tensor indices, SymInt num_weights, "
        "SymInt padding_idx, bool scale_grad_by_freq",
        EmbeddingBackward},
       {"embedding_bag embedding_bag.padding_idx",
        "Tensor weight, Tensor indices, Tensor offsets, "
        "bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
        "Tensor? per_sample_weights=None, bool include_last_offset=False, "
        "int? padding_idx=None",
        PublicEmbeddingBag},
       {"_embedding_bag _embedding_bag_forward_only",
        "Tensor weight, Tensor indices, Tensor offsets, "
        "bool scale_grad_by_freq=False, int mode=0, bool sparse=False, "
        "Tensor? per_sample_weights=None, bool include_last_offset=False, "
        "int padding_idx=-1",
        +[](const Arguments& a) {
          return EmbeddingBag(a, a.size("padding_idx"));
        }}});
  return lowerings;
}

}  // namespace polyloom::torch
