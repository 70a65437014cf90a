#include "passes/graph/fold_masks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/usage.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/pattern_site.h"
#include "passes/graph/remove_dead_nodes.h"
#include "sdfg/ops/attention.h"
#include "sdfg/ops/expand.h"

namespace polyloom {
namespace {

using ops::kHidden;

enum AttentionInput : uint8_t { kQuery, kKey, kValue, kMask, kVisible };

// How many operators back a mask is taken apart.
constexpr int kMostDepth = 8;

enum class Pattern : uint8_t { kOther, kShowsAll, kTriangle };

Pattern PatternOf(const Array& mask) {
  const bool is_bools = mask.dtype() == DType::kBool;
  const double shown = is_bools ? 1 : 0;
  const double hidden = is_bools ? 0 : kHidden;
  const int64_t rows = mask.shape().end()[-2];
  const int64_t columns = mask.shape().back();
  bool shows_all = true;
  bool is_triangle = true;
  for (int64_t i = 0; i < mask.size() && (shows_all || is_triangle); ++i) {
    const double value = mask.At(i).AsDouble();
    shows_all &= value == shown;
    is_triangle &=
        value == (i % columns <= i / columns % rows ? shown : hidden);
  }
  if (shows_all) return Pattern::kShowsAll;
  return is_triangle ? Pattern::kTriangle : Pattern::kOther;
}

void AddParts(const Site& site, const Scalar& mask, int depth,
              std::vector<Scalar>& parts) {
  const Scalar formula = site.Open(mask);
  if (depth == kMostDepth ||
      (formula.op() != ScalarOp::kAnd && formula.op() != ScalarOp::kAdd)) {
    parts.push_back(formula.op() == ScalarOp::kRead ? formula : mask);
    return;
  }
  for (const Scalar& part : formula.operands()) {
    AddParts(site, part, depth + 1, parts);
  }
}

// `value` with formulas in the place of the temporaries that they fill. Those
// of a size that varies are no constants, though their formulas may be.
Scalar OpenAll(const Site& site, const Scalar& value, int depth = 0) {
  return Rewrite(value, [&](const Scalar& node) {
    if (node.op() != ScalarOp::kRead || depth == kMostDepth) return node;
    const Memlet& memlet = node.memlet();
    const Scalar read =
        Scalar::Read({memlet.container, memlet.subscripts}, node.dtype());
    const Scalar formula = site.Open(read);
    if (formula == read) return node;
    return Guard(memlet.predicate, OpenAll(site, formula, depth + 1),
                 LiteralLike(node, 0));
  });
}

// Of two triangles, one that replaces scores leaves nothing of one that adds.
void MakeCausal(Attributes& attributes, bool adds) {
  if (!adds) {
    attributes.Remove("causal_adds");
  } else if (attributes.GetOr<int64_t>("causal", 0).value() == 0) {
    attributes.Set("causal_adds", int64_t{1});
  }
  attributes.Set("causal", int64_t{1});
}

class MaskFolder {
 public:
  explicit MaskFolder(Sdfg& sdfg)
      : sdfg_(sdfg), usage_(sdfg), values_(sdfg, usage_) {}

  // No container gets a reader here that it has not had through the mask, so
  // `usage_` stays good enough.
  void Fold(size_t position) {
    const Site site(sdfg_, usage_, values_, position);
    LibraryNode& call = *sdfg_.body[position].As<LibraryNode>();
    for (const AttentionInput input : {kMask, kVisible}) {
      if (input >= call.inputs.size() || !call.inputs[input]) continue;
      LibraryNode simpler = WithoutKnownParts(site, call, input);
      // A mask may also have broadcast the scores to more batches.
      if (ValidateLibraryNode(sdfg_, simpler).ok()) call = std::move(simpler);
      if (std::optional<View>& mask = call.inputs[input]) {
        mask->memlet.container = AsConstant(mask->memlet.container);
      }
    }
  }

 private:
  struct Known {
    Scalar element;
    Shape shape;
    Pattern pattern;
  };

  LibraryNode WithoutKnownParts(const Site& site, LibraryNode call,
                                AttentionInput input) {
    View mask = call.inputs[input].value();
    if (mask.shape.size() < 2) return call;
    const Shape scores = {call.inputs[kQuery].value().shape.end()[-2],
                          call.inputs[kKey].value().shape.end()[-2]};
    const bool may_be_causal =
        input == kMask ||
        call.attributes.GetOr("fill", kHidden).value() == kHidden;

    std::vector<Scalar> parts;
    AddParts(site, site.Read(mask, AxesOf(mask.shape)), 0, parts);
    std::erase_if(parts, [&](const Scalar& part) {
      const Scalar element = OpenAll(site, part);
      const Shape shape = WithoutBroadcasts(mask.shape, element);
      const Pattern pattern = Classify(element, shape);
      const bool is_causal = pattern == Pattern::kTriangle && may_be_causal &&
                             Shape(shape.end() - 2, shape.end()) == scores;
      if (is_causal) MakeCausal(call.attributes, /*adds=*/input == kMask);
      return is_causal || pattern == Pattern::kShowsAll;
    });
    if (parts.empty()) {
      call.inputs[input].reset();
      if (input == kVisible) call.attributes.Remove("fill");
    } else if (parts.size() == 1 && parts[0].op() == ScalarOp::kRead) {
      call.inputs[input] = {parts[0].memlet(),
                            WithoutBroadcasts(mask.shape, parts[0])};
    }
    return call;
  }

  // All layers of a model have the same mask.
  Pattern Classify(const Scalar& element, const Shape& shape) {
    const auto same = std::ranges::find_if(known_, [&](const Known& known) {
      return known.shape == shape && known.element == element;
    });
    if (same != known_.end()) return same->pattern;
    const std::optional<Array> mask = values_.Evaluate(element, shape);
    if (!mask) return Pattern::kOther;
    known_.push_back({element, shape, PatternOf(*mask)});
    return known_.back().pattern;
  }

  // A constant with the values of the container, or else the container.
  ContainerId AsConstant(ContainerId id) {
    const auto [entry, is_new] = constants_.try_emplace(id, id);
    const Container mask = sdfg_[id];
    if (!is_new || mask.role == Role::kConstant) return entry->second;
    const Scalar element = Scalar::Read({id, AxesOf(mask.shape)}, mask.dtype);
    if (const auto array = values_.Evaluate(element, mask.shape)) {
      entry->second = sdfg_.AddConstant(mask.name, *array, mask.location);
    }
    return entry->second;
  }

  Sdfg& sdfg_;
  const Usage usage_;
  ConstantValues values_;
  std::vector<Known> known_;
  absl::flat_hash_map<ContainerId, ContainerId> constants_;
};

}  // namespace

void FoldMasks(Sdfg& sdfg, const Remarks& remarks) {
  MaskFolder folder(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    const auto* call = sdfg.body[position].As<LibraryNode>();
    if (call != nullptr && call->op == "attention") folder.Fold(position);
  }
  for (const SourceLocation& location : EraseDeadNodes(sdfg)) {
    remarks.Done(Topic::kRemoved, location, "computed at compile time");
  }
}

}  // namespace polyloom
