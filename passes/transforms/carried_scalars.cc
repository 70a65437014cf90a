#include "passes/transforms/carried_scalars.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "passes/append.h"
#include "passes/transforms/exact_extremes.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr size_t kLongestRepeatedValue = 32;
constexpr int kMostPeeled = 3;
// No iterator that is reduced has these values.
constexpr int64_t kNoPlace = std::numeric_limits<int32_t>::max();

bool Touches(const Node& node, ContainerId id, Access access) {
  return std::ranges::count(ContainersOf(node, access), id) > 0;
}

bool Mentions(const Node& node, ContainerId id) {
  return std::ranges::count(ContainersOf(node), id) > 0;
}

int64_t CountAccesses(const Body& body, ContainerId id, Access wanted) {
  int64_t count = 0;
  for (const Node& node : body) {
    ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
      count += memlet.container == id && access == wanted;
    });
  }
  return count;
}

// Null unless `node` replaces the value of a scalar.
const Tasklet* AsScalarStore(const Node& node) {
  const auto* tasklet = node.As<Tasklet>();
  return tasklet != nullptr && tasklet->output.subscripts.empty() &&
                 !tasklet->output.reduction &&
                 tasklet->output.predicate.always()
             ? tasklet
             : nullptr;
}

bool DefinesFirst(const Body& body, ContainerId id) {
  const auto first = std::ranges::find_if(
      body, [&](const Node& node) { return Mentions(node, id); });
  return first != body.end() && AsScalarStore(*first) != nullptr &&
         !Touches(*first, id, Access::kRead);
}

int CountLoops(const Node& node) {
  int loops = 0;
  ForEachNode(node,
              [&](const Node& inner) { loops += inner.As<Loop>() != nullptr; });
  return loops;
}

// Whether each mention of `id` is in a side of a branch that defines it first,
// and that holds no loop.
bool LivesInBranches(const Body& body, ContainerId id) {
  return std::ranges::all_of(body, [&](const Node& node) {
    const auto* branch = node.As<Branch>();
    if (branch == nullptr && node.As<Loop>() == nullptr)
      return !Mentions(node, id);
    if (branch != nullptr && Mentions({Branch{branch->condition}}, id))
      return false;
    return std::ranges::all_of(BodiesOf(node), [&](const Body* inner) {
      return (CountLoops(node) == 0 && DefinesFirst(*inner, id)) ||
             LivesInBranches(*inner, id);
    });
  });
}

// Whether it is equal in all code, however that is compiled.
bool IsExact(const Scalar& value) {
  return std::ranges::all_of(PostOrder(value), [](const Scalar& part) {
    return !IsFloat(part.dtype()) || part.op() <= kAbs;
  });
}

class LoopRewriter {
 public:
  LoopRewriter(Sdfg& sdfg, Node node, FloatMode float_mode)
      : sdfg_(sdfg),
        location_(node.location),
        loop_(std::move(*node.As<Loop>())),
        float_mode_(float_mode) {}

  Body Run() && {
    DefineTemporaries();
    for (int i = 0; i < kMostPeeled && RepeatCarriedValue();) ++i;
    for (size_t i = 0; i < loop_.body.size(); ++i) ReduceMatches(i);
    Body merges;
    if (float_mode_ == FloatMode::kStrict) {
      ReduceExtremesExactly(sdfg_, loop_, before_, merges);
    }
    before_.push_back({std::move(loop_), location_});
    Append(before_, std::move(merges));
    Append(before_, std::move(after_));
    return std::move(before_);
  }

 private:
  bool IsWritten(ContainerId id) const {
    return CountAccesses(loop_.body, id, Access::kWrite) > 0;
  }

  void DefineTemporaries() {
    Body body;
    for (const Node& node : loop_.body) {
      const auto* branch = node.As<Branch>();
      for (const ContainerId id : ContainersOf(node, Access::kWrite)) {
        const Container& scalar = sdfg_[id];
        if (branch != nullptr && scalar.rank() == 0 &&
            scalar.role == Role::kTemporary &&
            LivesInBranches(sdfg_.body, id)) {
          body.push_back(
              {Tasklet{{id}, Scalar::Of(Literal::Int(scalar.dtype, 0))},
               node.location});
        }
      }
      body.push_back(node);
    }
    loop_.body = std::move(body);
  }

  // `value` at `position` of the loop's body, from nothing that the loop
  // writes.
  std::optional<Scalar> Resolved(const Scalar& value, size_t position) const {
    bool is_known = true;
    const Scalar resolved = Rewrite(value, [&](const Scalar& part) {
      if (!is_known || part.op() != kRead ||
          !IsWritten(part.memlet().container))
        return part;
      const std::optional<Scalar> source =
          DefinitionOf(part.memlet().container, position);
      is_known = source && part.memlet().predicate.always();
      return source.value_or(part);
    });
    is_known = is_known && PostOrder(resolved).size() <= kLongestRepeatedValue;
    return is_known ? std::optional(resolved) : std::nullopt;
  }

  std::optional<Scalar> DefinitionOf(ContainerId id, size_t position) const {
    while (position-- > 0) {
      const Node& node = loop_.body[position];
      if (!Touches(node, id, Access::kWrite)) continue;
      const Tasklet* store = AsScalarStore(node);
      return store ? Resolved(store->value, position) : std::nullopt;
    }
    return std::nullopt;
  }

  // Takes the first iteration out, so that all others have one before them.
  bool RepeatCarriedValue() {
    Body repeats;
    for (const ContainerId id : ContainersOf({loop_}, Access::kWrite)) {
      if (sdfg_[id].rank() > 0 || DefinesFirst(loop_.body, id) ||
          CountAccesses(loop_.body, id, Access::kRead) == 0) {
        continue;
      }
      const std::optional<Scalar> value = DefinitionOf(id, loop_.body.size());
      if (!value) continue;
      const Bindings earlier = {
          {loop_.iterator.name, loop_.iterator - loop_.step}};
      repeats.push_back({Tasklet{{id}, Substitute(*value, earlier)},
                         LastWriter(id).location});
    }
    if (repeats.empty()) return false;
    const Predicate runs = loop_.step > 0 ? Less(loop_.begin, loop_.end)
                                          : Less(loop_.end, loop_.begin);
    Node first = {Branch{Scalar::Holds(runs), loop_.body}, location_};
    const Bindings start = {{loop_.iterator.name, loop_.begin}};
    EditEachNode(first, [&](Node& node) {
      if (auto* tasklet = node.As<Tasklet>()) {
        *tasklet = Substitute(*tasklet, start);
      } else {
        Scalar& condition = node.As<Branch>()->condition;
        condition = Substitute(condition, start);
      }
    });
    before_.push_back(std::move(first));
    loop_.begin = loop_.begin + loop_.step;
    loop_.body.insert(loop_.body.begin(), repeats.begin(), repeats.end());
    return true;
  }

  const Node& LastWriter(ContainerId id) const {
    return *std::find_if(
        loop_.body.rbegin(), loop_.body.rend(),
        [&](const Node& node) { return Touches(node, id, Access::kWrite); });
  }

  // The iterator, so that it rises.
  Scalar Place() const {
    return Cast(Scalar::Index(loop_.iterator * Sign()), DType::kInt32);
  }
  int64_t Sign() const { return loop_.step > 0 ? 1 : -1; }

  // What `node` stores, with `place` for Place(), if only its last run counts.
  std::optional<Scalar> StoredAt(const Node& node, const Scalar& place) const {
    const Tasklet* store = AsScalarStore(node);
    if (store == nullptr ||
        CountAccesses(loop_.body, store->output.container, Access::kRead) > 0 ||
        CountAccesses(loop_.body, store->output.container, Access::kWrite) >
            1) {
      return std::nullopt;
    }
    const std::string& name = loop_.iterator.name;
    const Scalar value = Rewrite(store->value, [&](const Scalar& part) {
      const int64_t slope =
          part.op() == kIndex ? Coefficient(part.index(), name).value_or(0) : 0;
      if (slope == 0) return part;
      return Cast(place, DType::kInt64) * Scalar::Index(slope * Sign()) +
             Scalar::Index(Substitute(part.index(), {{name, 0}}));
    });
    const bool is_free =
        std::ranges::count(FreeSymbols({Tasklet{store->output, value}}), name,
                           &Symbol::name) == 0 &&
        std::ranges::none_of(ReadsOf(value), [&](const Memlet& read) {
          return IsWritten(read.container);
        });
    return is_free ? std::optional(value) : std::nullopt;
  }

  void ReduceMatches(size_t position) {
    const SourceLocation location = loop_.body[position].location;
    auto* branch = loop_.body[position].As<Branch>();
    if (branch == nullptr || !branch->else_body.empty() ||
        ReadsOf(branch->condition).empty() ||
        !Interval{-kNoPlace + 1, kNoPlace - 1}.Contains(loop_.iterator.range)) {
      return;
    }
    const auto is_match = [&](const Node& node) {
      return StoredAt(node, Int32(0)).has_value();
    };
    if (std::ranges::none_of(branch->then_body, is_match)) return;
    const Memlet found{sdfg_.Add(
        {.name = "place", .dtype = DType::kInt32, .location = location})};
    const Scalar place = Scalar::Read(found, DType::kInt32);
    Body stores;
    Body rest;
    for (const Node& node : branch->then_body) {
      if (const std::optional<Scalar> value = StoredAt(node, place)) {
        stores.push_back(
            {Tasklet{node.As<Tasklet>()->output, *value}, node.location});
      } else {
        rest.push_back(node);
      }
    }
    const SourceLocation of_store = stores.front().location;
    const auto keep = [&](ScalarOp op) {
      return Node{Tasklet{found, Scalar::Apply(op, {place, Place()})},
                  of_store};
    };
    branch->then_body = std::move(rest);
    Scalar has_match = Scalar::Apply(kNe, {place, Int32(-kNoPlace)});
    if (const std::optional<Extreme> extreme = AsExtreme(position)) {
      // It has last changed at the first place that has its final value.
      const Scalar& best = extreme->best;
      const Memlet old{AddTemporary(sdfg_, best.memlet().container, "old", {})};
      before_.push_back({Tasklet{old, best}, location});
      after_.push_back({Tasklet{found, Int32(kNoPlace)}, of_store});
      Loop search = loop_;
      search.body = {
          {Branch{Scalar::Apply(kEq, {extreme->term, best}), {keep(kMin)}},
           location}};
      after_.push_back({std::move(search), location_});
      has_match = Scalar::Apply(
          kAnd, {Scalar::Apply(kNe, {Scalar::Read(old, best.dtype()), best}),
                 Scalar::Apply(kNe, {place, Int32(kNoPlace)})});
    } else {
      before_.push_back({Tasklet{found, Int32(-kNoPlace)}, of_store});
      branch->then_body.push_back(keep(kMax));
    }
    after_.push_back({Branch{has_match, std::move(stores)}, of_store});
  }

  struct Extreme {
    Scalar best;
    Scalar term;
  };

  // Of a branch such as: if (best < term) best = term.
  std::optional<Extreme> AsExtreme(size_t position) const {
    const Branch& branch = *loop_.body[position].As<Branch>();
    const Tasklet* store = branch.then_body.size() == 1
                               ? AsScalarStore(branch.then_body[0])
                               : nullptr;
    if (store == nullptr || branch.condition.op() != kLt ||
        CountAccesses(loop_.body, store->output.container, Access::kWrite) >
            1) {
      return std::nullopt;
    }
    const Scalar best = Scalar::Read(store->output, store->value.dtype());
    const auto sides = branch.condition.operands();
    const std::optional<Scalar> term = Resolved(store->value, position);
    if (std::ranges::count(sides, best) != 1 ||
        std::ranges::count(sides, store->value) != 1 || !term ||
        !IsExact(*term)) {
      return std::nullopt;
    }
    return Extreme{best, *term};
  }

  static Scalar Int32(int64_t value) {
    return Scalar::Of(Literal::Int(DType::kInt32, value));
  }

  Sdfg& sdfg_;
  const SourceLocation location_;
  Loop loop_;
  const FloatMode float_mode_;
  Body before_;
  Body after_;
};

}  // namespace

Body UntieCarriedScalars(Sdfg& sdfg, Body run, FloatMode float_mode) {
  Body result;
  for (Node& node : run) {
    if (node.As<Loop>() != nullptr && CountLoops(node) == 1) {
      Append(result, LoopRewriter(sdfg, std::move(node), float_mode).Run());
      continue;
    }
    for (Body* inner : BodiesOf(node)) {
      *inner = UntieCarriedScalars(sdfg, std::move(*inner), float_mode);
    }
    result.push_back(std::move(node));
  }
  return result;
}

}  // namespace polyloom
