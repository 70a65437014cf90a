// cond and prim::If, and the regions that are always entered.

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontends/torch/aten/builtins.h"
#include "frontends/torch/aten/evaluator.h"
#include "frontends/torch/aten/numbers.h"
#include "frontends/torch/aten/slot.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;

class BranchLowering {
 public:
  BranchLowering(Evaluator& evaluator, const AtenCall& call, Scalar condition)
      : evaluator_(evaluator), call_(call), condition_(std::move(condition)) {}

  Values Run(const List& operands) {
    const Evaluator::Checkpoint start = evaluator_.Mark();
    std::array<List, 2> results;
    for (const size_t side : {0, 1}) {
      const absl::Status status = evaluator_.Inside(bodies_[side], [&] {
        Values values = evaluator_.Run(call_.blocks[side], operands);
        if (!values.ok()) return values.status();
        results[side] = *std::move(values);
        return evaluator_.heap().Restore(evaluator_.builder(),
                                         start.state.heap);
      });
      if (absl::IsAborted(status)) {
        evaluator_.Rewind(start);
        RETURN_IF_ERROR(Forbid(side, std::string(status.message())));
        return evaluator_.Run(call_.blocks[1 - side], operands);
      }
      RETURN_IF_ERROR(status);
    }
    return AtCall(call_, Join(results[0], results[1]));
  }

 private:
  // A side that raises an exception is an assertion.
  absl::Status Forbid(size_t side, std::string message) {
    const Scalar holds =
        side == 0 ? Scalar::Apply(ScalarOp::kNot, {condition_}) : condition_;
    evaluator_.builder().set_location({});
    return evaluator_.builder().Require(evaluator_.Read({holds}),
                                        std::move(message));
  }

  Values Join(List if_true, List if_false) {
    RETURN_IF_ERROR(Align(if_true, if_false));
    List leaves = Leaves(if_true);
    const List others = Leaves(if_false);
    std::vector<std::optional<Slot>> slots(leaves.size());
    for (size_t i = 0; i < leaves.size(); ++i) {
      ASSIGN_OR_RETURN(slots[i], Merge(leaves[i], others[i]));
    }
    if (!bodies_[0].empty() || !bodies_[1].empty()) {
      evaluator_.builder().Append(
          Branch{condition_, std::move(bodies_[0]), std::move(bodies_[1])});
    }
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (!slots[i]) continue;
      const bool is_flat = leaves.size() == call_.results.size();
      ASSIGN_OR_RETURN(
          Argument joined,
          slots[i]->Load(evaluator_, is_flat ? call_.results[i] : ""));
      for (const Argument& source : {leaves[i], others[i]}) {
        if (source.As<Handle>() == nullptr) continue;
        evaluator_.heap().MayShare(*joined.As<Handle>(), *source.As<Handle>());
      }
      leaves[i] = std::move(joined);
    }
    return WithLeaves(if_true, leaves);
  }

  // Stores both in one slot, or else makes `a` stand for either.
  absl::StatusOr<std::optional<Slot>> Merge(Argument& a, const Argument& b) {
    if (AreSame(a, b)) return std::nullopt;
    const Argument set = IsUnset(a) ? b : a;
    const Argument other = IsUnset(b) ? a : b;
    const auto* x = set.As<SymInt>();
    const auto* y = other.As<SymInt>();
    if (x && y && evaluator_.IsInScope(*x) && evaluator_.IsInScope(*y)) {
      ASSIGN_OR_RETURN(a.content, Choose(*x, *y));
      return std::nullopt;
    }
    if (AreSame(set, other) && !x && !set.As<Scalar>() && !set.As<Handle>()) {
      a = set;
      return std::nullopt;
    }
    ASSIGN_OR_RETURN(Shape shape, CommonShape(set, other));
    ASSIGN_OR_RETURN(Slot slot, Slot::For(evaluator_, set, std::move(shape)));
    RETURN_IF_ERROR(slot.CheckType(evaluator_, other));
    for (const size_t side : {0, 1}) {
      const Argument& value = side == 0 ? a : b;
      RETURN_IF_ERROR(evaluator_.Inside(bodies_[side], [&] {
        const Tensor like = slot.Read(evaluator_);
        const Literal zero = Literal::Int(like.dtype(), 0);
        return slot.Store(evaluator_,
                          IsUnset(value)
                              ? evaluator_.builder().Fill(like.shape(), zero)
                              : evaluator_.Read(value));
      }));
    }
    return slot;
  }

  absl::StatusOr<SymInt> Choose(const SymInt& a, const SymInt& b) {
    if (a == b) return a;
    const Scalar chosen = Select(condition_, ScalarOf({a}), ScalarOf({b}));
    return evaluator_.builder().Measure(evaluator_.Read({chosen}), Min(a, b),
                                        Max(a, b));
  }

  absl::StatusOr<Shape> CommonShape(const Argument& a, const Argument& b) {
    Shape shape = evaluator_.Read(a).shape();
    const Shape other = evaluator_.Read(b).shape();
    for (size_t i = 0; i < shape.size() && i < other.size(); ++i) {
      if (!evaluator_.IsInScope(shape[i]) || !evaluator_.IsInScope(other[i])) {
        return Unsupported("the size of a result is computed in a branch");
      }
      ASSIGN_OR_RETURN(shape[i], Choose(shape[i], other[i]));
    }
    return shape;
  }

  Evaluator& evaluator_;
  const AtenCall& call_;
  const Scalar condition_;
  std::array<Body, 2> bodies_;
};

}  // namespace

Values RunBranch(Evaluator& evaluator, const AtenCall& call) {
  ASSIGN_OR_RETURN(List operands, evaluator.Resolve(call.positional));
  if (call.blocks.size() != 2 || operands.empty()) {
    return AtCall(call, Invalid("it takes a condition and two blocks"));
  }
  ASSIGN_OR_RETURN(const Argument condition,
                   AtCall(call, evaluator.Truth(operands.front())));
  operands = Leaves({operands.begin() + 1, operands.end()});
  if (const auto* known = condition.As<bool>()) {
    return evaluator.Run(call.blocks[*known ? 0 : 1], operands);
  }
  return BranchLowering(evaluator, call, ScalarOf(condition)).Run(operands);
}

Values RunRegion(Evaluator& evaluator, const AtenCall& call) {
  const bool is_autocast = call.op == "wrap_with_autocast";
  const int settings = is_autocast ? 4 : 1;
  ASSIGN_OR_RETURN(const List operands, evaluator.Resolve(call.positional));
  if (call.blocks.size() != 1 || std::ssize(operands) < settings) {
    return AtCall(call, Invalid("it takes its settings and one block"));
  }
  return evaluator.Run(call.blocks[0],
                       {operands.begin() + settings, operands.end()});
}

}  // namespace polyloom::torch
