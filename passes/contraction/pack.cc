#include "passes/contraction/pack.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/append.h"
#include "passes/contraction/contraction.h"
#include "passes/transforms/staging.h"
#include "sdfg/masked.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Some loops over terms as one, which walks through the operand in memory.
struct Run {
  Dimensions others;
  Dimension whole;
  Bindings digits;
};

// The last of `steps`, however it lies.
Run LastRun(Dimensions steps) {
  const Dimension last = steps.back();
  steps.pop_back();
  const Dimension whole = MakeDimension("+run", last.end);
  return {std::move(steps), whole, {{last.iterator.name, whole.iterator}}};
}

// The longest run along which `value` is contiguous, if there is one.
std::optional<Run> FindRun(const Sdfg& sdfg, const Scalar& value,
                           Dimensions steps) {
  SortByStride(sdfg, ReadsOf(value).front(), steps);
  for (auto first = steps.begin(); first != steps.end(); ++first) {
    const Dimensions parts(first, steps.end());
    if (!Product(ExtentsOf(absl::MakeSpan(parts).subspan(1))).AsConstant()) {
      continue;
    }
    Run run{{steps.begin(), first},
            MakeDimension("+run", Product(ExtentsOf(parts)))};
    SymInt rest = run.whole.iterator;
    for (size_t i = parts.size(); i-- > 0;) {
      run.digits[parts[i].iterator.name] =
          i == 0 ? rest : Mod(rest, parts[i].end);
      rest = FloorDiv(rest, parts[i].end);
    }
    if (IsContiguous(sdfg, Substitute(value, run.digits), run.whole))
      return run;
  }
  return std::nullopt;
}

}  // namespace

Scalar Padded(const Scalar& value, const Predicate& mask, Padding padding) {
  if (mask.always() || value.op() == ScalarOp::kLiteral) return value;
  if (padding == Padding::kZero || !IsFloat(value.dtype())) {
    return Guard(mask, value, LiteralLike(value, 0));
  }
  return Guard(mask, Masked(Scalar::Holds(mask), value),
               LiteralLike(value, std::numeric_limits<double>::quiet_NaN()));
}

Pack PackOperand(Sdfg& sdfg, const PackRequest& request, int64_t lanes) {
  const Axis& side = request.side;
  const Dimensions tiles = Contains(Plain(request.outer), side.tile)
                               ? Dimensions{}
                               : Dimensions{side.tile};
  const Dimensions in_tile = {side.repeat, side.place};
  Dimensions steps;
  Predicate terms_exist;
  for (const Axis& term : request.terms) {
    Append(steps, Plain({term.tile}));
    terms_exist = terms_exist && term.Exists();
  }
  // Constants are packed at compile time, where no loop order matters.
  const bool is_direct =
      side.sizes.is_vector &&
      (request.has_panels || IsConstant(sdfg, request.value) ||
       IsContiguous(sdfg, request.value, side.place));
  // A matrix instruction reads its rows along the last terms.
  const bool is_matrix = side.sizes.has_whole_units && !side.sizes.is_vector;
  const std::optional<Run> run = is_matrix ? LastRun(steps)
                                 : is_direct
                                     ? std::nullopt
                                     : FindRun(sdfg, request.value, steps);

  // Only vectors need the values of one term side by side.
  const bool is_along_terms = run && !side.sizes.is_vector;
  Coordinates layout = CoordinatesOf(request.outer);
  for (const Dimensions& part : {tiles, is_along_terms ? in_tile : steps,
                                 is_along_terms ? steps : in_tile}) {
    Append(layout, CoordinatesOf(part));
  }
  const Memlet packed = AddStage(sdfg, ReadsOf(request.value).front().container,
                                 "packed", layout);
  sdfg[packed.container].dtype = request.value.dtype();

  Nest copy{.tasklet = {packed, request.value},
            .location = request.location,
            .guard = request.domain && side.Domain()};
  Predicate mask = request.footprint && side.Exists();
  Predicate is_full = request.full_words;
  Dimensions loops = steps;
  Dimensions inner = in_tile;
  if (run) {
    const Axis along(
        run->whole, "run",
        {.tile = lanes, .unit = lanes, .is_vector = is_along_terms});
    const Bindings split = {{run->whole.iterator.name, along.Index()}};
    const Predicate exists =
        Substitute(Substitute(terms_exist, run->digits), split) &&
        along.Exists();
    copy.tasklet = Substitute(Substitute(copy.tasklet, run->digits), split);
    copy.tasklet.output.predicate = along.Exists();
    copy.guard = copy.guard && ForAny(exists, {along.place});
    mask = Substitute(Substitute(mask, run->digits), split) && exists;
    is_full = Substitute(Substitute(is_full, run->digits), split);
    const bool transposes_rows =
        is_matrix && !IsContiguous(sdfg, request.value, steps.back()) &&
        IsContiguous(sdfg, request.value, side.place);
    loops = tiles;
    Append(loops, Scheduled(is_along_terms && !transposes_rows
                                ? in_tile
                                : Dimensions{side.repeat},
                            Schedule::kSequential));
    Append(loops, run->others);
    loops.push_back(along.tile);
    inner = {along.place};
    if (!is_along_terms) inner.push_back(side.place);
    if (transposes_rows) inner.insert(inner.begin(), side.place);
  } else {
    copy.guard = copy.guard && terms_exist;
    Append(loops, tiles);
  }
  copy.dimensions = Plain(Joined({request.outer, loops, inner}));
  copy.tasklet.value = Padded(copy.tasklet.value, mask, request.padding);
  LoopPlan plan =
      SetApart(ForAll(mask && is_full, inner), Around(inner, LoopPlan::Run(0)));
  return {{std::move(copy), Around(loops, std::move(plan))},
          Scalar::Read(packed, request.value.dtype())};
}

}  // namespace polyloom
