#include "passes/contraction/schedule.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/append.h"
#include "passes/contraction/axis.h"
#include "passes/contraction/group_terms.h"
#include "passes/contraction/narrow_weights.h"
#include "passes/contraction/tiled_contraction.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/reindex.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kLongLine = 128;

// A product's rows all become one dimension, so that a tile is full also where
// an image's lines are short. Elsewhere neighbouring rows share their loads,
// which needs them in one line. Rows that are left over count as batches.
void MergeRows(const Sdfg& sdfg, Contraction& contraction, Ends& ends) {
  const Memlet store = ends.finish.tasklet.output;
  const bool is_transposed = Stride(sdfg, store, contraction.column) != 1;
  Dimensions candidates = contraction.rows;
  SortByStride(sdfg, store, candidates);
  Dimensions rows;
  std::optional<Dimension> varying;
  for (auto next = candidates.rbegin(); next != candidates.rend(); ++next) {
    // Results that are transposed need rows that lie in one line.
    if (is_transposed &&
        (varying || (TypicalCount(rows) >= kLongLine &&
                     Stride(sdfg, store, *next) != TypicalCount(rows)))) {
      break;
    }
    if (next->end.AsConstant()) {
      rows.insert(rows.begin(), *next);
    } else if (!varying) {
      varying = *next;
    }
    if (!contraction.is_product) break;
  }
  // Only the outermost part may have a symbolic extent.
  if (varying) rows.insert(rows.begin(), *varying);
  for (const Dimension& row : rows) std::erase(candidates, row);
  Append(contraction.batches, candidates);
  SortByStride(sdfg, store, contraction.batches);
  if (rows.empty()) return;
  for (Nest* nest : {&contraction.update, &ends.start, &ends.finish}) {
    contraction.rows = {Coalesce(*nest, rows)};
  }
}

// The terms follow the operand that is read from where it lies.
void OrderTerms(const Sdfg& sdfg, Contraction& contraction, FloatMode mode) {
  const std::vector<Scalar> of_row = contraction.FindOperands().of_row;
  const std::optional<Memlet> read = LargestRead(
      sdfg,
      {contraction.update.dimensions,
       {{}, of_row.empty() ? contraction.update.tasklet.value : of_row[0]}});
  if (read && MayReorder(contraction.update, mode)) {
    SortByStride(sdfg, *read, contraction.terms);
  }
  CoalesceContiguous(sdfg, contraction.update, contraction.terms);
}

// The loops of a box as they were written, with each sum in a scalar.
Node PlainLoops(Sdfg& sdfg, const Contraction& contraction,
                const std::optional<Ends>& ends) {
  const Nest& update = contraction.update;
  const Dimensions kept = update.Kept();
  Dimensions loops;
  Bindings renamed;
  for (const Dimension& loop : Joined({kept, contraction.terms})) {
    loops.push_back(
        FreshDimension(sdfg, absl::StrCat("plain", loops.size()), loop.end));
    renamed[loop.iterator.name] = loops.back().iterator;
  }
  Memlet result = update.tasklet.output;
  result.reduction.reset();
  const DType dtype = update.tasklet.value.dtype();
  const Memlet sum{AddLocal(sdfg, result.container, "sum", {})};
  Nest finish =
      ends ? ends->finish
           : Nest{kept, {result, Scalar::Read(result, dtype)}, update.location};
  ReplaceRead(finish, result, Scalar::Read(sum, dtype));
  const auto run = [&](const Tasklet& tasklet) -> Node {
    return {Substitute(tasklet, renamed), update.location};
  };
  const auto terms = loops.begin() + std::ssize(kept);
  return MapNode(
      {loops.begin(), terms},
      {run({sum,
            ends ? ends->start.tasklet.value : Scalar::Read(result, dtype)}),
       MapNode({terms, loops.end()},
               {run({{sum.container, {}, {}, update.tasklet.output.reduction},
                     update.tasklet.value})}),
       run(finish.tasklet)},
      {sum.container});
}

absl::StatusOr<Body> ScheduleVersions(Sdfg& sdfg,
                                      const Contraction& contraction,
                                      const std::optional<Ends>& ends,
                                      const std::optional<TaskSizes>& task,
                                      const ScheduleOptions& options) {
  const std::vector<Version> versions =
      ChooseVersions(sdfg, contraction, ends, task, options);
  Body body;
  for (auto version = versions.rbegin(); version != versions.rend();
       ++version) {
    ASSIGN_OR_RETURN(Body kernel, ApplyTiling(sdfg, contraction, ends,
                                              version->tiling, options));
    options.remarks.Done(
        Topic::kTiled, contraction.update.location, version->tiling.ToString(),
        version->most_rows ? Say(" for up to ", *version->most_rows, " rows")
                           : Sentence());
    if (version->most_rows) {
      kernel = {
          {Branch{Scalar::Holds(LessEqual(version->rows, *version->most_rows)),
                  std::move(kernel), std::move(body)},
           contraction.update.location}};
    }
    body = std::move(kernel);
  }
  // One or two results fill no vector of columns, and wait for their sums
  // anyway.
  const Dimensions kept = contraction.update.Kept();
  if (!contraction.is_product || !contraction.update.guard.always() ||
      !contraction.update.tasklet.output.predicate.always() ||
      versions.front().tiling.tile.instruction.has_partial_sums() ||
      std::ranges::any_of(kept, [](const Dimension& dimension) {
        return dimension.end.AsConstant().has_value();
      })) {
    return body;
  }
  const Predicate is_tiny = LessEqual(Product(ExtentsOf(kept)), 2);
  return Body{{Branch{Scalar::Holds(is_tiny),
                      {PlainLoops(sdfg, contraction, ends)},
                      std::move(body)},
               contraction.update.location}};
}

}  // namespace

absl::StatusOr<Body> ScheduleContraction(Sdfg& sdfg, Contraction contraction,
                                         Ends ends,
                                         const ScheduleOptions& options) {
  MergeRows(sdfg, contraction, ends);
  OrderTerms(sdfg, contraction, options.float_mode);
  Body body = KeepWeightsNarrow(sdfg, contraction, options);
  if (!body.empty()) OrderTerms(sdfg, contraction, options.float_mode);
  GroupTerms(sdfg, contraction, options);
  if (ends.finish.location != contraction.update.location)
    options.remarks.Done(Topic::kTiled, ends.finish.location,
                         "it works on results while they are in registers");
  ASSIGN_OR_RETURN(Body kernel,
                   ScheduleVersions(sdfg, contraction, ends, {}, options));
  Append(body, std::move(kernel));
  return body;
}

absl::StatusOr<Body> ScheduleContraction(Sdfg& sdfg,
                                         const Contraction& contraction,
                                         const TaskSizes& task,
                                         const ScheduleOptions& options) {
  return ScheduleVersions(sdfg, contraction, {}, task, options);
}

}  // namespace polyloom
