#include "passes/transforms/reindex.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/usage.h"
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

std::optional<int64_t> FindDivisor(const Nest& nest,
                                   const Dimension& dimension) {
  for (const Memlet& memlet : nest.Memlets()) {
    for (const SymInt& subscript : memlet.subscripts) {
      if (const auto found = FindDivisor(subscript, dimension)) return found;
    }
  }
  return std::nullopt;
}

void Split(Nest& nest, const Dimension& whole, int64_t divisor) {
  const std::string& name = whole.iterator.name;
  const Dimension outer =
      MakeDimension(name + "/", FloorDiv(whole.end, divisor));
  const Dimension inner = MakeDimension(name + "%", divisor);
  nest.tasklet = Substitute(
      nest.tasklet, {{name, outer.iterator * divisor + inner.iterator}});
  const auto place = std::ranges::find(nest.dimensions, whole);
  *place = inner;
  nest.dimensions.insert(place, outer);
}

// The schedules of a reduction need it to go on covering its output.
bool SplitOnce(const Sdfg& sdfg, Nest& nest) {
  const bool is_whole = nest.IsReduction() && CoversOutput(sdfg, nest);
  const Dimensions candidates = is_whole ? nest.Reduced() : nest.dimensions;
  for (const Dimension& whole : candidates) {
    if (const std::optional<int64_t> divisor = FindDivisor(nest, whole)) {
      Split(nest, whole, *divisor);
      return true;
    }
  }
  return false;
}

// Reshapes the result of the reduction at `position`, so that an iterator that
// is divided can be split along with its axis.
bool SplitResultOnce(Sdfg& sdfg, const Usage& usage, size_t position) {
  const std::optional<Nest> nest = AsNest(sdfg.body[position]);
  if (!nest || !nest->IsReduction() || !CoversOutput(sdfg, *nest)) return false;
  const Memlet& output = nest->tasklet.output;
  Container& result = sdfg[output.container];
  Usage::Positions users = usage.Readers(output.container);
  const Usage::Positions& writers = usage.Writers(output.container);
  users.insert(writers.begin(), writers.end());
  if (result.role != Role::kTemporary || !result.layout.order.empty() ||
      !std::ranges::all_of(users, [&](size_t user) {
        return AsNest(sdfg.body[user]).has_value();
      })) {
    return false;
  }
  for (const Dimension& kept : nest->Kept()) {
    const std::optional<int64_t> divisor = FindDivisor(*nest, kept);
    if (!divisor) continue;
    const auto axis =
        std::ranges::find(output.subscripts, SymInt(kept.iterator)) -
        output.subscripts.begin();
    result.shape[axis] = *divisor;
    result.shape.insert(result.shape.begin() + axis,
                        FloorDiv(kept.end, *divisor));
    for (const size_t user : users) {
      EditEachMemlet(sdfg.body[user], [&](Memlet& memlet, Access) {
        if (memlet.container != output.container) return;
        Indices& subscripts = memlet.subscripts;
        const SymInt whole = subscripts[axis];
        subscripts[axis] = Mod(whole, *divisor);
        subscripts.insert(subscripts.begin() + axis, FloorDiv(whole, *divisor));
      });
    }
    Nest reshaped = *AsNest(sdfg.body[position]);
    Split(reshaped, kept, *divisor);
    sdfg.body[position] = ToNode(sdfg, reshaped);
    return true;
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
  const Usage usage(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    while (SplitResultOnce(sdfg, usage, position)) continue;
  }
  for (Node& node : sdfg.body) {
    std::optional<Nest> nest = AsNest(node);
    while (nest && SplitOnce(sdfg, *nest)) node = ToNode(sdfg, *nest);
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

void CoalesceInnermost(const Sdfg& sdfg, Nest& nest, Dimensions& loops,
                       size_t most) {
  const auto may_be_empty = [](const Dimension& loop) {
    return loop.end.Bounds().min < 1;
  };
  for (auto first = loops.end() - static_cast<ptrdiff_t>(most);
       loops.end() - first > 1; ++first) {
    if (std::any_of(first + 1, loops.end(), may_be_empty)) continue;
    Nest trial = nest;
    const Dimension merged = Coalesce(trial, {first, loops.end()});
    if (!IsLinearIn(sdfg, trial, merged)) continue;
    nest = std::move(trial);
    *first = merged;
    loops.erase(first + 1, loops.end());
    return;
  }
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
