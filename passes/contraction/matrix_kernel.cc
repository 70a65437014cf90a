#include "passes/contraction/matrix_kernel.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "sdfg/traverse.h"

namespace polyloom {

void PadTerms(Contraction& contraction, int64_t unit) {
  const Dimension terms = contraction.terms.back();
  if (Mod(terms.end, unit) == 0) return;
  const Dimension padded =
      MakeDimension(terms.iterator.name + "~", CeilDiv(terms.end, unit) * unit);
  const Bindings renamed = {{terms.iterator.name, padded.iterator}};
  const Predicate exists = Less(padded.iterator, terms.end);
  Scalar& term = contraction.update.tasklet.value;
  std::vector<Scalar> words;
  for (const Scalar& word : term.operands()) {
    words.push_back(
        Guard(exists, Substitute(word, renamed), LiteralLike(word, 0)));
  }
  term = Scalar::Apply(term.op(), std::move(words));
  std::ranges::replace(contraction.update.dimensions, terms, padded);
  contraction.terms.back() = padded;
  contraction.full_words =
      Substitute(contraction.full_words, renamed) && exists;
}

Kernel MatrixKernel(const Sdfg& sdfg, const Nest& step, const MatrixSide& rows,
                    const MatrixSide& columns, const std::vector<Axis>& terms,
                    int64_t k) {
  return [=, &sdfg](Bindings point) -> absl::StatusOr<Body> {
    Dimensions loops;
    const auto loop = [&](const std::string& name, const SymInt& extent,
                          Schedule schedule) -> SymInt {
      if (extent == 1) return 0;
      loops.push_back(FreshDimension(sdfg, "in_" + name, extent, schedule));
      return loops.back().iterator;
    };
    for (const Axis& axis : terms) {
      const SymInt count = Min(
          axis.tile.end,
          Substitute(axis.whole.end - axis.block.iterator * axis.sizes.block,
                     point));
      point[axis.tile.iterator.name] =
          loop(absl::StrCat("k", loops.size()),
               &axis == &terms.back() ? FloorDiv(count, k) : count,
               Schedule::kSequential);
    }
    for (const auto& [name, side] :
         {std::pair<std::string, const MatrixSide*>("rows", &rows),
          {"columns", &columns}}) {
      if (side->repeats == 0) continue;
      point[side->axis.repeat.iterator.name] =
          loop(name, side->repeats, Schedule::kUnrolled);
    }
    point[rows.axis.place.iterator.name] =
        loop("row", rows.axis.sizes.unit, Schedule::kMatrix);
    SymInt& term = point[terms.back().tile.iterator.name];
    term = term * k + loop("term", k, Schedule::kMatrix);
    point[columns.axis.place.iterator.name] =
        loop("lane", columns.axis.sizes.unit, Schedule::kMatrix);
    return Body{
        MapNode(loops, {{Substitute(step.tasklet, point), step.location}})};
  };
}

}  // namespace polyloom
