#include "passes/graph/small_subscripts.h"

#include <algorithm>
#include <cstddef>

#include "passes/nest.h"

namespace polyloom {
namespace {

constexpr size_t kMostAtoms = 24;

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

}  // namespace

bool HasSmallSubscripts(const Scalar& value) {
  return std::ranges::all_of(ReadsOf(value), [](const Memlet& read) {
    return std::ranges::all_of(read.subscripts, IsSmall);
  });
}

}  // namespace polyloom
