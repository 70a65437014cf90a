#include "passes/transforms/reindex.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A constant by which `value` divides the bare iterator, and which divides the
// iterator's extent.
std::optional<int64_t> FindDivisor(const SymInt& value,
                                   const Dimension& dimension) {
  for (const Term& term : value.terms()) {
    for (const auto& atom : term.factors) {
      if (atom->kind != Atom::Kind::kFloorDiv &&
          atom->kind != Atom::Kind::kMod) {
        continue;
      }
      const int64_t divisor = atom->rhs.AsConstant().value_or(0);
      if (atom->lhs == dimension.iterator && divisor > 1 &&
          dimension.end.AsConstant().value_or(1) % divisor == 0) {
        return divisor;
      }
      if (const auto inner = FindDivisor(atom->lhs, dimension)) return inner;
    }
  }
  return std::nullopt;
}

bool SplitOnce(Nest& nest) {
  for (const Memlet& memlet : nest.Memlets()) {
    for (const SymInt& subscript : memlet.subscripts) {
      for (auto whole = nest.dimensions.begin(); whole != nest.dimensions.end();
           ++whole) {
        const std::optional<int64_t> divisor = FindDivisor(subscript, *whole);
        if (!divisor) continue;
        const std::string name = whole->iterator.name;
        const Dimension outer =
            MakeDimension(name + "/", FloorDiv(whole->end, *divisor));
        const Dimension inner = MakeDimension(name + "%", *divisor);
        nest.tasklet = Substitute(
            nest.tasklet, {{name, outer.iterator * *divisor + inner.iterator}});
        *whole = inner;
        nest.dimensions.insert(whole, outer);
        return true;
      }
    }
  }
  return false;
}

// Whether only addresses use `dimension`, and each is linear in it.
bool IsLinearIn(const Sdfg& sdfg, const Nest& nest,
                const Dimension& dimension) {
  const std::string& name = dimension.iterator.name;
  const auto is_free = [&](const Predicate& predicate) {
    return std::ranges::none_of(
        predicate.conditions(),
        [&](const SymInt& condition) { return Uses(condition, name); });
  };
  const auto has_linear_address = [&](const Memlet& memlet) {
    return is_free(memlet.predicate) &&
           Coefficient(sdfg[memlet.container].Offset(memlet.subscripts), name);
  };
  return has_linear_address(nest.tasklet.output) &&
         std::ranges::all_of(PostOrder(nest.tasklet.value),
                             [&](const Scalar& node) {
                               switch (node.op()) {
                                 case ScalarOp::kIndex:
                                   return !Uses(node.index(), name);
                                 case ScalarOp::kHolds:
                                   return is_free(node.predicate());
                                 case ScalarOp::kRead:
                                   return has_linear_address(node.memlet());
                                 default:
                                   return true;
                               }
                             });
}

}  // namespace

void SplitAtDivisions(Sdfg& sdfg) {
  for (Node& node : sdfg.body) {
    std::optional<Nest> nest = AsNest(node);
    while (nest && SplitOnce(*nest)) node = ToNode(sdfg, *nest);
  }
}

Dimension Coalesce(Nest& nest, const Dimensions& parts) {
  if (parts.size() == 1) return parts.front();
  std::string name;
  for (const Dimension& part : parts) {
    absl::StrAppend(&name, part.iterator.name, "*");
  }
  Dimension merged = MakeDimension(name, Product(ExtentsOf(parts)));
  Bindings digits;
  SymInt rest = merged.iterator;
  for (size_t i = parts.size() - 1; i > 0; --i) {
    digits[parts[i].iterator.name] = Mod(rest, parts[i].end);
    rest = FloorDiv(rest, parts[i].end);
  }
  digits[parts.front().iterator.name] = rest;
  nest.tasklet = Substitute(nest.tasklet, digits);
  std::ranges::replace(nest.dimensions, parts.back(), merged);
  for (const Dimension& part : parts) std::erase(nest.dimensions, part);
  return merged;
}

void CoalesceContiguous(const Sdfg& sdfg, Nest& nest, Dimensions& loops) {
  for (auto inner = std::ssize(loops) - 1; inner > 0; --inner) {
    if (!loops[inner].end.AsConstant()) continue;
    Nest trial = nest;
    const Dimension merged = Coalesce(trial, {loops[inner - 1], loops[inner]});
    if (!IsLinearIn(sdfg, trial, merged)) continue;
    nest = trial;
    loops[inner - 1] = merged;
    loops.erase(loops.begin() + inner);
  }
}

}  // namespace polyloom
