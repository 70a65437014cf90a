#include "sdfg/work.h"

#include <cstdint>
#include <string>

#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kDivisionWork = 8;
constexpr int64_t kCallWork = 32;
constexpr int64_t kTripsOfWhile = 32;
// Stands for a count that overflows, or whose formula is too long.
constexpr int64_t kMuchWork = int64_t{1} << 40;

// What is known inside the nodes around a node.
struct Scope {
  Bindings middles;
  std::string lane;
  int64_t lanes = 1;

  // Returns the number of values that `symbol` takes.
  SymInt Enter(const Symbol& symbol, const SymInt& begin, const SymInt& end) {
    const SymInt extent = Substitute(end - begin, middles);
    const SymInt middle = Substitute(begin, middles) + FloorDiv(extent, 2);
    middles[symbol.name] = middle;
    return extent;
  }
};

int64_t WorkOf(const Sdfg& sdfg, const Memlet& memlet, const Scope& scope) {
  if (scope.lanes == 1) return 1;
  const SymInt offset = sdfg[memlet.container].Offset(memlet.subscripts);
  const int64_t stride = Coefficient(offset, scope.lane).value_or(-1);
  return stride == 0 || stride == 1 ? 1 : scope.lanes;
}

int64_t WorkOf(const Sdfg& sdfg, const Scalar& value, const Scope& scope) {
  using enum ScalarOp;
  int64_t work = 0;
  for (const Scalar& node : PostOrder(value)) {
    const ScalarOp op = node.op();
    if (op == kRead) {
      work += WorkOf(sdfg, node.memlet(), scope);
    } else if (op == kDiv || op == kRem || op == kSqrt) {
      work += kDivisionWork;
    } else if (op > kSqrt && op < kNot) {
      work += kCallWork * scope.lanes;
    } else if (op != kLiteral) {
      ++work;
    }
  }
  return work;
}

SymInt WorkOf(const Sdfg& sdfg, const Node& node, Scope scope) {
  if (const auto* tasklet = node.As<Tasklet>()) {
    return WorkOf(sdfg, tasklet->value, scope) +
           WorkOf(sdfg, tasklet->output, scope);
  }
  SymInt trips = node.As<While>() != nullptr ? kTripsOfWhile : 1;
  if (const auto* loop = node.As<Loop>()) {
    const SymInt extent = scope.Enter(loop->iterator, loop->begin, loop->end);
    trips = Max(CeilDiv(extent, loop->step), 1);
  } else if (const auto* map = node.As<Map>()) {
    for (const auto& [iterator, begin, end, schedule] : map->dimensions) {
      const SymInt extent = scope.Enter(iterator, begin, end);
      if (schedule == Schedule::kVector) {
        scope.lane = iterator.name;
        scope.lanes = extent.constant_term();
      } else {
        trips = trips * Max(extent, 1);
      }
    }
  }
  SymInt longest = 1;
  for (const Body* body : BodiesOf(node)) {
    SymInt work = 0;
    for (const Node& inner : *body) {
      if (const auto* let = inner.As<Let>()) {
        scope.Enter(let->symbol, let->least, let->most + 1);
      }
      work = work + WorkOf(sdfg, inner, scope);
    }
    longest = Max(longest, work);
  }
  return trips * longest;
}

}  // namespace

SymInt Work(const Sdfg& sdfg, const Node& node) {
  const SymInt work = WorkOf(sdfg, node, {});
  return work.valid() ? work : kMuchWork;
}

}  // namespace polyloom
