#include "passes/transforms/recognize_reductions.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "sdfg/masked.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

struct Update {
  Combiner combiner;
  Scalar term;
};

bool IsExtreme(const Tasklet& tasklet) {
  return tasklet.output.reduction == Combiner::kMin ||
         tasklet.output.reduction == Combiner::kMax;
}

// Whether another nest stores the element wherever `nest` might.
bool IsStoredAnyway(const Nest& nest, const std::vector<Nest>& nests) {
  return std::ranges::any_of(nests, [&](const Nest& other) {
    return !other.condition && other.tasklet.output == nest.tasklet.output &&
           CommonLoops(other, nest) == other.dimensions.size() &&
           (other.guard.always() || other.guard == nest.guard);
  });
}

// Makes a conditional store an unconditional one, if its condition has read all
// that it touches.
void ConvertCondition(Nest& nest) {
  const std::vector<Memlet> read = ReadsOf(*nest.condition);
  std::vector<Memlet> touched = ReadsOf(nest.tasklet.value);
  touched.push_back(nest.tasklet.output);
  for (const Memlet& memlet : touched) {
    if (std::ranges::count(read, memlet) == 0) return;
  }
  Scalar& value = nest.tasklet.value;
  value = Select(*nest.condition, Masked(*nest.condition, value),
                 Scalar::Read(nest.tasklet.output, value.dtype()));
  nest.condition.reset();
}

// For a select between the two sides of its comparison, which one it takes.
std::optional<Combiner> SelectedExtreme(const Scalar& node) {
  if (node.op() != ScalarOp::kSelect) return std::nullopt;
  const Scalar& test = node.operands()[0];
  if (test.op() != ScalarOp::kLt && test.op() != ScalarOp::kLe) {
    return std::nullopt;
  }
  const Scalar& low = test.operands()[0];
  const Scalar& high = test.operands()[1];
  const auto takes = [&](const Scalar& if_true, const Scalar& if_false) {
    return node.operands()[1] == if_true && node.operands()[2] == if_false;
  };
  if (takes(low, high)) return Combiner::kMin;
  if (takes(high, low)) return Combiner::kMax;
  return std::nullopt;
}

Scalar WithIntegerExtremes(const Scalar& value) {
  return Rewrite(value, [](const Scalar& node) {
    const std::optional<Combiner> extreme = SelectedExtreme(node);
    if (!extreme || IsFloat(node.dtype())) return node;
    return Scalar::Apply(OpOf(*extreme, node.dtype()),
                         {node.operands()[1], node.operands()[2]});
  });
}

// A product takes the sign in its first factor, and so stays a product. That is
// not exact when rounding goes up or down.
Scalar Negated(const Scalar& value, bool is_exact) {
  if (value.op() != ScalarOp::kMul || is_exact)
    return Scalar::Apply(ScalarOp::kNeg, {value});
  return Negated(value.operands()[0], false) * value.operands()[1];
}

std::optional<Update> MatchUpdate(const Scalar& value, const Scalar& old,
                                  bool may_regroup, bool is_exact) {
  if (const std::optional<Combiner> extreme = SelectedExtreme(value)) {
    if (is_exact) return std::nullopt;  // In order, the select is faster.
    // It keeps the old value on a tie and on NaN, which the identity does too.
    const Scalar& term = value.operands()[1];
    if (value.operands()[0].op() != ScalarOp::kLt ||
        value.operands()[2] != old) {
      return std::nullopt;
    }
    return Update{*extreme,
                  Select(Scalar::Apply(ScalarOp::kEq, {term, term}), term,
                         Scalar::Of(Identity(*extreme, term.dtype())))};
  }
  const bool subtracts = value.op() == ScalarOp::kSub;
  for (const Combiner combiner :
       {Combiner::kAdd, Combiner::kMul, Combiner::kMin, Combiner::kMax}) {
    if ((subtracts ? ScalarOp::kAdd : value.op()) !=
        OpOf(combiner, value.dtype())) {
      continue;
    }
    const Scalar& left = value.operands()[0];
    const Scalar right = subtracts ? Negated(value.operands()[1], is_exact)
                                   : value.operands()[1];
    if (left == old) return Update{combiner, right};
    // Of two equal floats, min and max give the first.
    const bool commutes = combiner <= Combiner::kMul || !IsFloat(old.dtype());
    if (right == old && commutes) return Update{combiner, left};
    std::optional<Update> inner =
        may_regroup ? MatchUpdate(left, old, true, false) : std::nullopt;
    if (inner && inner->combiner == combiner) {
      return Update{combiner, Scalar::Apply(OpOf(combiner, old.dtype()),
                                            {inner->term, right})};
    }
  }
  return std::nullopt;
}

void RecognizeReduction(Nest& nest, FloatMode float_mode) {
  Memlet& output = nest.tasklet.output;
  Scalar& value = nest.tasklet.value;
  value = WithIntegerExtremes(value);
  const bool is_exact =
      IsFloat(value.dtype()) && float_mode == FloatMode::kStrict;
  const bool may_regroup =
      !IsFloat(value.dtype()) || (!is_exact && !nest.dimensions.empty() &&
                                  !Uses(output, nest.dimensions.back()));
  std::optional<Update> update = MatchUpdate(
      value, Scalar::Read(output, value.dtype()), may_regroup, is_exact);
  if (!update || std::ranges::count(ReadsOf(update->term), output) > 0) return;
  output.reduction = update->combiner;
  value = std::move(update->term);
}

// `lanes` is the vector dimension around `body`, if there is one.
void GuardExtremes(absl::Span<const ContainerId> containers, Body& body,
                   const Dimension* lanes) {
  for (Node& node : body) {
    const Map* map = node.As<Map>();
    const bool is_vector = map != nullptr && !map->dimensions.empty() &&
                           map->dimensions.back().schedule == Schedule::kVector;
    for (Body* inner : BodiesOf(node)) {
      GuardExtremes(containers, *inner,
                    is_vector ? &map->dimensions.back() : lanes);
    }
    auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr || !IsExtreme(*tasklet) ||
        std::ranges::count(containers, tasklet->output.container) == 0) {
      continue;
    }
    const Scalar& term = tasklet->value;
    Memlet element = tasklet->output;
    const bool is_min = std::exchange(element.reduction, {}) == Combiner::kMin;
    const Scalar old = Scalar::Read(element, term.dtype());
    Scalar changes = Scalar::Apply(ScalarOp::kLt,
                                   {is_min ? term : old, is_min ? old : term});
    if (IsFloat(term.dtype())) {
      changes = Scalar::Apply(
          ScalarOp::kOr, {changes, Scalar::Apply(ScalarOp::kNe, {term, term})});
    }
    // A lane with an element of its own has nothing left to merge.
    if (lanes != nullptr &&
        std::ranges::any_of(element.subscripts, [&](const SymInt& subscript) {
          return Coefficient(subscript, lanes->iterator.name).value_or(0) != 0;
        })) {
      tasklet->output = element;
    }
    node = {Branch{std::move(changes), {node}}, node.location};
  }
}

}  // namespace

std::vector<ContainerId> RecognizeReductions(const Sdfg& sdfg,
                                             std::vector<Nest>& nests,
                                             FloatMode float_mode) {
  const std::vector<Nest> given = nests;
  std::vector<ContainerId> guarded;
  for (Nest& nest : nests) {
    const Memlet output = nest.tasklet.output;
    if (output.reduction || !output.predicate.always()) continue;
    Nest converted = nest;
    if (nest.condition) ConvertCondition(converted);
    RecognizeReduction(converted, float_mode);
    const bool invents_store = nest.condition && !converted.condition &&
                               !MayStoreAgain(sdfg[output.container]) &&
                               !IsStoredAnyway(nest, given);
    if (invents_store && !IsExtreme(converted.tasklet)) {
      RecognizeReduction(nest, float_mode);
      continue;
    }
    if (invents_store) guarded.push_back(output.container);
    nest = std::move(converted);
  }
  return guarded;
}

void StoreOnlyChanges(absl::Span<const ContainerId> containers, Body& body) {
  GuardExtremes(containers, body, nullptr);
}

bool MayStoreAgain(const Container& container) {
  return container.role != Role::kInOut || container.rank() == 0;
}

}  // namespace polyloom
