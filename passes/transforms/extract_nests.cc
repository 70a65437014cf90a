#include "passes/transforms/extract_nests.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/bounds.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Each case copies all statements under it.
constexpr size_t kMaxCases = 6;

// Predicates of which at most one holds.
using Cases = std::vector<Predicate>;

Cases Both(const Cases& a, const Cases& b) {
  Cases both;
  for (const Predicate& x : a) {
    for (const Predicate& y : b) {
      if (!(x && y).never()) both.push_back(x && y);
    }
  }
  return both;
}

struct Outcomes {
  Cases if_true;
  Cases if_false;
};

std::optional<Outcomes> AffineOutcomes(const Scalar& condition,
                                       const Dimensions& dimensions) {
  if (condition.op() == ScalarOp::kHolds) {
    const Predicate& predicate = condition.predicate();
    for (const SymInt& value : predicate.conditions()) {
      if (!IsQuasiAffine(value, dimensions)) return std::nullopt;
    }
    return Outcomes{{predicate}, Complement(predicate)};
  }
  const bool is_or = condition.op() == ScalarOp::kOr;
  if (!is_or && condition.op() != ScalarOp::kAnd &&
      condition.op() != ScalarOp::kNot) {
    return std::nullopt;
  }
  auto a = AffineOutcomes(condition.operands().front(), dimensions);
  if (!a) return std::nullopt;
  if (condition.op() == ScalarOp::kNot)
    return Outcomes{a->if_false, a->if_true};
  auto b = AffineOutcomes(condition.operands().back(), dimensions);
  if (!b) return std::nullopt;

  // "a or b" is "not (not a and not b)".
  const auto negate_if_or = [&](Outcomes& outcomes) {
    if (is_or) std::swap(outcomes.if_true, outcomes.if_false);
  };
  negate_if_or(*a);
  negate_if_or(*b);
  Outcomes result{Both(a->if_true, b->if_true), Both(a->if_true, b->if_false)};
  result.if_false.insert(result.if_false.end(), a->if_false.begin(),
                         a->if_false.end());
  if (result.if_true.size() + result.if_false.size() > 2 * kMaxCases) {
    return std::nullopt;
  }
  negate_if_or(result);
  return result;
}

// Adds the tasklets with which the paths through `body` end. False if a path
// ends otherwise.
bool FindLastStores(Body& body, std::vector<Tasklet*>& stores) {
  if (body.empty()) return false;
  if (auto* branch = body.back().As<Branch>()) {
    return FindLastStores(branch->then_body, stores) &&
           FindLastStores(branch->else_body, stores);
  }
  stores.push_back(body.back().As<Tasklet>());
  return stores.back() != nullptr;
}

// What surrounds a statement.
struct Context {
  Dimensions dimensions;
  Bindings iterators;
  Cases guards = {Predicate()};
  std::optional<Scalar> condition;
};

class Extractor {
 public:
  Extractor(Sdfg& sdfg, std::vector<SourceLoop>& loops)
      : sdfg_(sdfg), loops_(loops) {}

  absl::StatusOr<std::vector<Nest>> Run(absl::Span<const Node> nodes) && {
    RETURN_IF_ERROR(Visit(nodes, {}));
    return std::move(nests_);
  }

 private:
  absl::Status Visit(absl::Span<const Node> nodes, const Context& context) {
    for (const Node& node : nodes) {
      if (const auto* loop = node.As<Loop>()) {
        RETURN_IF_ERROR(VisitLoop(*loop, context));
      } else if (const auto* branch = node.As<Branch>()) {
        RETURN_IF_ERROR(VisitBranch(*branch, node.location, context));
      } else {
        Add(Substitute(*node.As<Tasklet>(), context.iterators), node.location,
            context);
      }
    }
    return absl::OkStatus();
  }

  void Add(const Tasklet& tasklet, const SourceLocation& location,
           const Context& context) {
    for (const Predicate& guard : context.guards) {
      nests_.push_back({context.dimensions, tasklet, location, guard,
                        context.condition, /*shares_loops=*/true});
    }
  }

  absl::Status VisitLoop(const Loop& loop, Context context) {
    const SymInt first = Substitute(loop.begin, context.iterators);
    const SymInt stop = Substitute(loop.end, context.iterators);
    if (!IsQuasiAffine(first, context.dimensions) ||
        !IsQuasiAffine(stop, context.dimensions)) {
      return Unsupported("the bounds of loop ", loop.iterator.name,
                         " are not affine");
    }
    // A unit step keeps its origin, and with it the simple subscripts.
    const bool is_unit = loop.step == 1 || loop.step == -1;
    const SymInt begin = is_unit ? first * loop.step : 0;
    const SymInt end = begin + CeilDiv(stop - first, loop.step);
    Symbol iterator = MakeIterator(
        absl::StrCat(loop.iterator.name, "'", loops_.size()), begin, end);
    loops_.push_back({loop.iterator, loop.begin, loop.step, iterator});
    context.iterators[loop.iterator.name] =
        first + (iterator - begin) * loop.step;
    if (iterator.range.min == iterator.range.max) {
      context.guards = Both(context.guards, {InRange(iterator, begin, end)});
    } else {
      context.dimensions.push_back({std::move(iterator), begin, end});
    }
    return Visit(loop.body, context);
  }

  absl::Status VisitBranch(const Branch& branch, const SourceLocation& location,
                           const Context& context) {
    const Scalar condition = Substitute(branch.condition, context.iterators);
    Context if_true = context;
    Context if_false = context;
    const auto outcomes = AffineOutcomes(condition, context.dimensions);
    if (outcomes) {
      if_true.guards = Both(context.guards, outcomes->if_true);
      if_false.guards = Both(context.guards, outcomes->if_false);
    }
    if (!outcomes || if_true.guards.size() > kMaxCases ||
        (!branch.else_body.empty() && if_false.guards.size() > kMaxCases)) {
      if (const Body joined = JoinStores({branch, location}, context);
          !joined.empty()) {
        return Visit(joined, context);
      }
      if_true = if_false = context;
      const bool is_one_tasklet = branch.else_body.empty() &&
                                  branch.then_body.size() == 1 &&
                                  branch.then_body[0].As<Tasklet>() != nullptr;
      const Scalar flag = is_one_tasklet && !context.condition
                              ? condition
                              : Remember(condition, location, context);
      if_true.condition = flag;
      if_false.condition = Scalar::Apply(ScalarOp::kNot, {flag});
      if (context.condition) {
        if_false.condition = Scalar::Apply(
            ScalarOp::kAnd, {*context.condition, *if_false.condition});
      }
    }
    RETURN_IF_ERROR(Visit(branch.then_body, if_true));
    return Visit(branch.else_body, if_false);
  }

  // If all paths through a branch end by storing this iteration's element of an
  // array: the branch on a temporary, then one store. Vectors need no mask for
  // that, and no side waits for the store of another.
  Body JoinStores(Node branch, const Context& context) {
    const SourceLocation location = branch.location;
    Body body = {std::move(branch)};
    std::vector<Tasklet*> stores;
    if (context.dimensions.empty() || !FindLastStores(body, stores)) return {};
    const Tasklet first = *stores.front();
    const Memlet& element = first.output;
    if (element.reduction ||
        !Uses(Substitute(element, context.iterators),
              context.dimensions.back()) ||
        !std::ranges::all_of(stores, [&](const Tasklet* store) {
          return store->output == element;
        })) {
      return {};
    }
    const Memlet value{AddTemporary(sdfg_, element.container, "value", {})};
    for (Tasklet* store : stores) store->output = value;
    body.insert(body.begin(),
                {Tasklet{value, LiteralLike(first.value, 0)}, location});
    body.push_back(
        {Tasklet{element, Scalar::Read(value, first.value.dtype())}, location});
    return body;
  }

  // Stores `condition`, which the branch's body might change. It is false, and
  // is not evaluated, where the context's own condition fails. An int32 is as
  // wide as a lane of a mask.
  Scalar Remember(const Scalar& condition, const SourceLocation& location,
                  const Context& context) {
    const Memlet flag{sdfg_.Add(
        {.name = "taken", .dtype = DType::kInt32, .location = location})};
    const Scalar value = Cast(condition, DType::kInt32);
    if (context.condition) {
      Context always = context;
      always.condition.reset();
      Add({flag, LiteralLike(value, 0)}, location, always);
    }
    Add({flag, value}, location, context);
    return Cast(Scalar::Read(flag, DType::kInt32), DType::kBool);
  }

  Sdfg& sdfg_;
  std::vector<Nest> nests_;
  std::vector<SourceLoop>& loops_;
};

}  // namespace

SymInt SourceLoop::Restore(const SymInt& value) const {
  const SymInt distance = iterator - (step == 1 || step == -1 ? 0 : begin);
  const std::optional<int64_t> factor = Coefficient(value, counter.name);
  return factor && *factor % step == 0
             ? value - counter * SymInt(*factor) + distance * (*factor / step)
             : Substitute(value, {{counter.name, FloorDiv(distance, step)}});
}

bool IsPlainControlFlow(const Node& node) {
  bool is_plain = true;
  ForEachNode(node, [&](const Node& inner) {
    is_plain = is_plain &&
               (inner.As<Loop>() || inner.As<Branch>() || inner.As<Tasklet>());
  });
  return is_plain;
}

absl::StatusOr<std::vector<Nest>> ExtractNests(Sdfg& sdfg,
                                               absl::Span<const Node> nodes,
                                               std::vector<SourceLoop>& loops) {
  return Extractor(sdfg, loops).Run(nodes);
}

}  // namespace polyloom
