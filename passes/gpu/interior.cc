#include "passes/gpu/interior.h"

#include <algorithm>
#include <utility>

#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// Drops the conditions that may hold all through the maps around them, and adds
// to `is_interior` when they do.
void DropConditions(Node& node, Dimensions around, Predicate& is_interior) {
  if (Map* map = node.As<Map>()) {
    Append(around, map->dimensions);
    for (Node& inner : map->body) DropConditions(inner, around, is_interior);
  }
  auto* tasklet = node.As<Tasklet>();
  if (tasklet == nullptr) return;
  const auto rest_of = [&](const Predicate& predicate) {
    return Conditions(predicate, [&](const SymInt& condition) {
      if (!IsQuasiAffine(condition, around)) return true;
      const Predicate everywhere = LessEqual(0, LowerBound(condition, around));
      if (everywhere.never()) return true;
      is_interior = is_interior && everywhere;
      return false;
    });
  };
  tasklet->value = Rewrite(tasklet->value, [&](const Scalar& part) {
    return part.op() == ScalarOp::kHolds
               ? Scalar::Holds(rest_of(part.predicate()))
               : part;
  });
  EditEachMemlet(node, [&](Memlet& memlet, Access) {
    memlet.predicate = rest_of(memlet.predicate);
  });
}

bool IsBetweenProducts(const Node& step) {
  return IsThreadMap(step) && !HasSchedule(step, Schedule::kMatrix) &&
         !HasSchedule(step, Schedule::kGroupMatrix) &&
         !HasSchedule(step, Schedule::kAsync);
}

// The branch reaches from the first step that has a condition to the last.
void AppendVersions(const Body& steps, Body& body) {
  Body interior = steps;
  Predicate is_interior;
  for (Node& step : interior) DropConditions(step, {}, is_interior);
  if (is_interior.always() || is_interior.never()) return Append(body, steps);
  const auto [first, first_inside] = std::ranges::mismatch(steps, interior);
  const auto [last, last_inside] =
      std::mismatch(steps.rbegin(), steps.rend(), interior.rbegin());
  body.insert(body.end(), steps.begin(), first);
  body.push_back({Branch{Scalar::Holds(is_interior),
                         {first_inside, last_inside.base()},
                         {first, last.base()}},
                  first->location});
  body.insert(body.end(), last.base(), steps.end());
}

}  // namespace

Body BranchOnInterior(Body steps) {
  Body body;
  Body between;
  for (Node& step : steps) {
    if (IsBetweenProducts(step)) {
      between.push_back(std::move(step));
      continue;
    }
    AppendVersions(std::exchange(between, {}), body);
    body.push_back(std::move(step));
  }
  AppendVersions(between, body);
  return body;
}

}  // namespace polyloom::gpu
