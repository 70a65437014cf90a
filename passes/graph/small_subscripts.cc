#include "passes/graph/small_subscripts.h"

#include <algorithm>
#include <cstddef>

namespace polyloom {
namespace {

constexpr size_t kMostAtoms = 24;
// Each padding in a chain adds its own.
constexpr size_t kMostConditions = 32;

size_t CountAtoms(const SymInt& value) {
  size_t count = 0;
  for (const Term& term : value.terms()) {
    for (const auto& atom : term.factors) {
      count += 1 + CountAtoms(atom->lhs) + CountAtoms(atom->rhs);
    }
  }
  return count;
}

bool IsSmall(const SymInt& subscript) {
  return subscript.valid() && CountAtoms(subscript) <= kMostAtoms;
}

bool AreSmall(const Predicate& predicate) {
  return predicate.conditions().size() <= kMostConditions &&
         std::ranges::all_of(predicate.conditions(), IsSmall);
}

}  // namespace

bool HasSmallSubscripts(const Scalar& value) {
  // Positions and bounds tests compose through views as subscripts do.
  return std::ranges::all_of(PostOrder(value), [](const Scalar& node) {
    switch (node.op()) {
      case ScalarOp::kIndex:
        return IsSmall(node.index());
      case ScalarOp::kHolds:
        return AreSmall(node.predicate());
      case ScalarOp::kRead:
        return std::ranges::all_of(node.memlet().subscripts, IsSmall) &&
               AreSmall(node.memlet().predicate);
      default:
        return true;
    }
  });
}

}  // namespace polyloom
