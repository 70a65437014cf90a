#include "passes/gpu/touches.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/gpu/kernel.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

bool Has(const Map& map, Schedule schedule) {
  return std::ranges::count(map.dimensions, schedule, &Dimension::schedule) > 0;
}

// Who runs the statements at some place in a step.
struct Runner {
  std::optional<SymInt> thread;
  // Set where all lanes of a warp run each statement together.
  std::optional<Dimension> lane;
  // What a thread binds for itself, besides its number.
  std::vector<Symbol> own;

  Runner Inside(const Node& node) const {
    Runner inner = *this;
    const Map* map = node.As<Map>();
    if (map == nullptr) {
      inner.lane.reset();
      return inner;
    }
    if (IsThreadMap(node)) inner.thread = 0;
    for (const Dimension& each : map->dimensions) {
      if (inner.thread && (each.schedule == Schedule::kWarp ||
                           each.schedule == Schedule::kThread)) {
        inner.thread =
            *inner.thread * each.extent() + each.iterator - each.begin;
        if (Has(*map, Schedule::kWarp)) inner.lane = each;
        continue;
      }
      inner.own.push_back(each.iterator);
      if (each.schedule != Schedule::kUnrolled) inner.lane.reset();
    }
    // Other lanes, or other units, move the operands of these.
    if (Has(*map, Schedule::kMatrix) || Has(*map, Schedule::kGroupMatrix) ||
        Has(*map, Schedule::kBulk)) {
      inner.thread.reset();
    }
    return inner;
  }

  // Where the lanes of a warp reduce into one element, the first one writes.
  std::optional<SymInt> ThreadOf(const Memlet& memlet) const {
    if (!thread || !lane || !memlet.reduction) return thread;
    const auto is_used = [&](const Symbol& symbol) {
      return std::ranges::any_of(memlet.subscripts, [&](const SymInt& index) {
        return Uses(index, symbol.name);
      });
    };
    if (std::ranges::any_of(own, is_used)) return std::nullopt;
    if (is_used(lane->iterator)) return thread;
    return *thread - lane->iterator + lane->begin;
  }
};

class Collector {
 public:
  explicit Collector(const Sdfg& sdfg) : sdfg_(sdfg) {}

  std::vector<Touch> Take() && { return std::move(touches_); }

  void AddAll(const Node& node, const Facts& facts, const Runner& runner) {
    AddHeading(node, facts, runner);
    if (const Map* map = node.As<Map>()) {
      private_.insert(map->locals.begin(), map->locals.end());
    }
    for (const Body* body : BodiesOf(node)) {
      Facts inner_facts = facts.Inside(node, *body);
      Runner inner_runner = runner.Inside(node);
      for (const Node& inner : *body) {
        AddAll(inner, inner_facts, inner_runner);
        if (const Let* let = inner.As<Let>()) {
          inner_facts.Learn(*let);
          inner_runner.own.push_back(let->symbol);
        }
      }
    }
  }

  void AddHeading(const Node& node, const Facts& facts, const Runner& runner) {
    const auto add = [&](const Memlet& memlet, Access access) {
      if (private_.contains(memlet.container) ||
          sdfg_[memlet.container].layout.storage == Storage::kPerThread) {
        return;
      }
      const Memlet bound = Substitute(memlet, facts.lets);
      Touch touch{memlet.container, bound.subscripts, access == Access::kWrite,
                  facts.conditions, runner.ThreadOf(memlet)};
      for (const SymInt& condition : bound.predicate.conditions()) {
        touch.conditions.push_back(condition);
      }
      touches_.push_back(std::move(touch));
    };
    if (const auto* loop = node.As<While>()) {
      ForEachMemlet({While{loop->condition, {}}, {}}, add);
    } else if (const auto* branch = node.As<Branch>()) {
      ForEachMemlet({While{branch->condition, {}}, {}}, add);
    } else if (BodiesOf(node).empty()) {
      ForEachMemlet(node, add);
    }
  }

 private:
  const Sdfg& sdfg_;
  absl::flat_hash_set<ContainerId> private_;
  std::vector<Touch> touches_;
};

}  // namespace

Facts Facts::Inside(const Node& node, const Body& body) const {
  Facts inner = *this;
  const auto add = [&](const SymInt& non_negative) {
    inner.conditions.push_back(Substitute(non_negative, lets));
  };
  if (const Map* map = node.As<Map>()) {
    for (const Dimension& each : map->dimensions) {
      add(each.iterator - each.begin);
      add(each.end - 1 - each.iterator);
    }
  } else if (const auto* loop = node.As<Loop>()) {
    const SymInt direction = loop->step > 0 ? 1 : -1;
    add((loop->iterator - loop->begin) * direction);
    add((loop->end - loop->iterator) * direction - 1);
  } else if (const auto* branch = node.As<Branch>();
             branch != nullptr && branch->condition.op() == ScalarOp::kHolds) {
    const auto tests = branch->condition.predicate().conditions();
    if (&body == &branch->then_body) {
      std::ranges::for_each(tests, add);
    } else if (tests.size() == 1) {
      add(-tests.front() - 1);
    }
  }
  return inner;
}

void Facts::Learn(const Let& let) {
  if (let.value.op() != ScalarOp::kIndex) return;
  SymInt value =
      Substitute(Max(let.least, Min(let.value.index(), let.most)), lets);
  lets[let.symbol.name] = std::move(value);
}

bool Touch::Uses(const Symbol& symbol) const {
  const auto uses = [&](const SymInt& value) {
    return polyloom::Uses(value, symbol.name);
  };
  return std::ranges::any_of(conditions, uses) ||
         std::ranges::any_of(subscripts, uses) || (thread && uses(*thread));
}

void Touch::Replace(const Symbol& symbol, const SymInt& value) {
  const Bindings binding = {{symbol.name, value}};
  for (SymInt& each : subscripts) each = Substitute(each, binding);
  for (SymInt& each : conditions) each = Substitute(each, binding);
  if (thread) thread = Substitute(*thread, binding);
}

Symbol Touch::Forget(const Symbol& symbol) {
  Symbol other = symbol;
  do {
    other.name += '^';
  } while (Uses(other));
  Replace(symbol, other);
  return other;
}

std::vector<Symbol> IteratorsOf(const Dimensions& dimensions) {
  std::vector<Symbol> iterators;
  for (const Dimension& each : dimensions) iterators.push_back(each.iterator);
  return iterators;
}

std::vector<Symbol> BoundBy(const Node& node) {
  if (const auto* loop = node.As<Loop>()) return {loop->iterator};
  if (const auto* let = node.As<Let>()) return {let->symbol};
  if (const Map* map = node.As<Map>()) return IteratorsOf(map->dimensions);
  return {};
}

Touch TouchOf(const Dimensions& dimensions, const Memlet& memlet,
              Access access) {
  Touch touch{memlet.container, memlet.subscripts, access == Access::kWrite,
              Facts().Inside({Map{dimensions}}, {}).conditions};
  for (const SymInt& condition : memlet.predicate.conditions()) {
    touch.conditions.push_back(condition);
  }
  return touch;
}

std::vector<Touch> TouchesIn(const Sdfg& sdfg, const Node& node,
                             const Facts& facts) {
  Collector collector(sdfg);
  collector.AddAll(node, facts, {});
  return std::move(collector).Take();
}

std::vector<Touch> TouchesOfStep(const Sdfg& sdfg, const Node& step,
                                 const Facts& facts) {
  if (IsThreadMap(step)) return TouchesIn(sdfg, step, facts);
  Collector collector(sdfg);
  collector.AddHeading(step, facts, {});
  return std::move(collector).Take();
}

bool MayMeet(Solver& solver, const Touch& a, const Touch& b,
             const std::optional<SymInt>& difference) {
  if (a.container != b.container || (!a.writes && !b.writes)) return false;
  const auto may_hold = [&](const Indices& zeros, std::vector<SymInt> tests) {
    if (!difference) return solver.MayHold(zeros, tests);
    return std::ranges::any_of(std::array{1, -1}, [&](int64_t sign) {
      std::vector<SymInt> differing = tests;
      differing.push_back(*difference * sign - 1);
      return solver.MayHold(zeros, differing);
    });
  };
  // One subscript often settles it, as that of a ring's slot does.
  Indices distances;
  for (size_t axis = 0; axis < a.subscripts.size(); ++axis) {
    distances.push_back(a.subscripts[axis] - b.subscripts[axis]);
    if (!may_hold({distances.back()}, {})) return false;
  }
  std::vector<SymInt> both = a.conditions;
  both.insert(both.end(), b.conditions.begin(), b.conditions.end());
  return may_hold(distances, std::move(both));
}

bool MayMeetAcross(Solver& solver, Touch a, const Touch& b,
                   absl::Span<const Symbol> varying, const Symbol& along) {
  Symbol other = along;
  for (const Symbol& symbol : varying) {
    const Symbol renamed = a.Forget(symbol);
    if (symbol.name == along.name) other = renamed;
  }
  return MayMeet(solver, a, b, SymInt(other) - along);
}

bool MayRace(Solver& solver, const Touch& a, const Touch& b) {
  if (!a.thread || !b.thread) return MayMeet(solver, a, b);
  return MayMeet(solver, a, b, *a.thread - *b.thread);
}

}  // namespace polyloom::gpu
