#include "passes/fusion/split_reductions.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/tile_reductions.h"
#include "passes/fusion/fuse_nests.h"
#include "passes/fusion/fusion_group.h"
#include "passes/fusion/subprogram.h"
#include "passes/graph/fold_constants.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/reindex.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int64_t kEnoughTasks = 8;
constexpr int64_t kColumnsOfATask = 512;
// A register tile walks down the columns, and memory serves long rows faster.
constexpr int64_t kMostTiledColumns = 64;
constexpr int64_t kLeastPoints = 1 << 16;
// So that neither a block's ends nor its results count beside its terms.
constexpr int64_t kPointsInBlock = 4096;
constexpr int64_t kTermsInBlock = 64;
constexpr int64_t kMostBlocks = 256;
// What a varying dimension inside a block is taken for.
constexpr int64_t kModerateExtent = 128;
constexpr size_t kMaxNests = 16;

// At the sizes for which `pays` holds, terms of `extent` are cut into blocks.
struct Cut {
  Predicate pays;
  SymInt extent;
  int64_t block;

  bool operator==(const Cut&) const = default;
};

// Whether the results of a nest in memory order lie along the lanes.
bool HasColumns(const Nest& nest) {
  return Contains(nest.Kept(), nest.dimensions.back());
}

// The same nest, with as few dimensions of terms as can be, in memory order.
Nest InMemoryOrder(const Sdfg& sdfg, Nest nest, const Memlet& read) {
  Dimensions terms = nest.Reduced();
  SortByStride(sdfg, read, terms);
  CoalesceContiguous(sdfg, nest, terms);
  SortByStride(sdfg, *LargestRead(sdfg, nest), nest.dimensions);
  return nest;
}

// The cuts of `nest` that pay at some sizes, the best first. If there are any,
// it is now in memory order.
std::vector<Cut> FindCuts(const Sdfg& sdfg, Nest& nest,
                          const ScheduleOptions& options) {
  const std::optional<Memlet> read = LargestRead(sdfg, nest);
  if (!nest.IsReduction() || nest.Reduced().empty() || !read ||
      !MayReorder(nest, options.float_mode) || !CoversOutput(sdfg, nest)) {
    return {};
  }
  const Nest ordered = InMemoryOrder(sdfg, nest, *read);
  const Dimensions kept = ordered.Kept();
  const Predicate lacks_tasks =
      Less(Product(ExtentsOf(kept)),
           kEnoughTasks * (HasColumns(ordered) ? kColumnsOfATask : 1)) &&
      LessEqual(kLeastPoints, Product(ExtentsOf(ordered.dimensions)));
  if (lacks_tasks.never() || MatchProduct(sdfg, nest, options.target))
    return {};
  std::vector<Cut> cuts;
  int64_t points = 1;
  int64_t terms = 1;
  for (const Dimension& dimension : std::views::reverse(ordered.dimensions)) {
    const int64_t extent = dimension.end.AsConstant().value_or(kModerateExtent);
    if (!Contains(kept, dimension)) {
      const int64_t block = std::max({CeilQuotient(kPointsInBlock, points),
                                      CeilQuotient(kTermsInBlock, terms),
                                      extent / kMostBlocks / 64 * 64});
      const Predicate pays = lacks_tasks && LessEqual(2 * block, dimension.end);
      if (pays == lacks_tasks) cuts.clear();
      if (!pays.never())
        cuts.insert(cuts.begin(), {pays, dimension.end, block});
      terms = std::min(terms * extent, kTermsInBlock);
    }
    points = std::min(points * extent, kPointsInBlock);
  }
  if (!cuts.empty()) nest = ordered;
  return cuts;
}

// The kernels of `nest` in two stages. Terms that fill no block come last.
std::vector<Body> Split(Sdfg& sdfg, const Nest& nest, const Cut& cut) {
  const Dimensions terms = nest.Reduced();
  const Dimension whole =
      *std::ranges::find(terms, cut.extent, &Dimension::end);
  const auto part = [&](const SymInt& first, const SymInt& count) {
    Nest some = nest;
    const Dimension term = MakeDimension("+term", count);
    std::ranges::replace(some.dimensions, whole, term);
    some.tasklet = Substitute(nest.tasklet,
                              {{whole.iterator.name, first + term.iterator}});
    return some;
  };
  const Dimension block =
      MakeDimension("+block", FloorDiv(whole.end, cut.block));
  Dimensions results = nest.dimensions;
  std::ranges::replace(results, whole, block);
  for (const Dimension& term : terms) std::erase(results, term);

  const Memlet& output = nest.tasklet.output;
  const DType dtype = nest.tasklet.value.dtype();
  const Memlet partial =
      AddStage(sdfg, output.container, "blocks", CoordinatesOf(results));
  Nest blocks = part(block.iterator * cut.block, cut.block);
  blocks.dimensions.insert(blocks.dimensions.begin(), block);
  blocks.tasklet.output = partial;
  blocks.tasklet.output.reduction = output.reduction;
  const auto over_results = [&](const Memlet& to, const Scalar& value) {
    return ToNode(sdfg, {results, {to, value}, nest.location});
  };
  std::vector<Body> kernels = {
      {over_results(partial, Scalar::Of(Neutral(*output.reduction, dtype))),
       ToNode(sdfg, blocks)},
      {over_results(output, Scalar::Read(partial, dtype))}};
  if (const SymInt rest = Mod(whole.end, cut.block); rest != 0) {
    kernels.push_back({ToNode(sdfg, part(whole.end - rest, rest))});
  }
  return kernels;
}

// Neighbouring nests, whose long reductions have the same cuts.
struct Run : FusionGroup {
  std::vector<Cut> cuts;
};

bool Feeds(const Nest& writer, const Nest& user) {
  return std::ranges::count(user.Memlets(), writer.tasklet.output.container,
                            &Memlet::container) > 0;
}

// The run around the reduction at `position`, which starts no earlier than
// `first`. It has the nests that might be fused with that reduction.
Run RunAround(const Sdfg& sdfg, size_t first, size_t position,
              const ScheduleOptions& options) {
  Run run{{position}};
  for (size_t next = position;
       next < sdfg.body.size() && run.nests.size() < kMaxNests; ++next) {
    std::optional<Nest> nest = AsNest(sdfg.body[next]);
    if (!nest) break;
    const std::vector<Cut> cuts = FindCuts(sdfg, *nest, options);
    if (next == position) run.cuts = cuts;
    const auto feeds_it = [&](const Nest& other) {
      return Feeds(other, *nest);
    };
    if (run.cuts.empty() || (nest->IsReduction() && cuts != run.cuts) ||
        (next > position && !nest->Reads().empty() &&
         std::ranges::none_of(run.nests, feeds_it))) {
      break;
    }
    run.nests.push_back(*nest);
  }
  if (run.nests.empty()) return run;
  while (run.nests.back().Reads().empty()) run.nests.pop_back();
  // Only a row is fused with what computes it.
  const bool takes_producers = !HasColumns(run.nests.front());
  for (; run.position > first; --run.position) {
    const std::optional<Nest> nest = AsNest(sdfg.body[run.position - 1]);
    const std::optional<Nest> before =
        run.position > 1 ? AsNest(sdfg.body[run.position - 2]) : std::nullopt;
    const auto is_fed = [&](const Nest& other) { return Feeds(*nest, other); };
    if (!nest || nest->IsReduction() ||
        (!takes_producers && !nest->Reads().empty()) ||
        std::ranges::none_of(run.nests, is_fed) ||
        (before && before->IsReduction() && Feeds(*before, *nest))) {
      break;
    }
    run.nests.insert(run.nests.begin(), *nest);
  }
  return run;
}

using Scheduler = absl::FunctionRef<absl::StatusOr<Body>()>;

// Schedules only the sides that can be taken.
absl::StatusOr<Body> Either(const Predicate& condition, Scheduler first,
                            Scheduler second) {
  if (condition.always()) return first();
  if (condition.never()) return second();
  Branch branch{Scalar::Holds(condition)};
  ASSIGN_OR_RETURN(branch.then_body, first());
  ASSIGN_OR_RETURN(branch.else_body, second());
  SourceLocation location = MapNode({}, branch.else_body).location;
  return Body{{std::move(branch), std::move(location)}};
}

absl::StatusOr<Body> ScheduleNests(Sdfg& sdfg, const Body& nests,
                                   absl::Span<const ContainerId> scratch,
                                   bool in_tiles,
                                   const ScheduleOptions& options) {
  return RewriteAsProgram(sdfg, nests, {}, scratch,
                          [&](Sdfg& part) -> absl::Status {
                            if (in_tiles) TileReductions(part, options);
                            RETURN_IF_ERROR(FoldConstants(part));
                            FuseNests(part, options);
                            return absl::OkStatus();
                          });
}

// Each kernel on its own, as fusion would tie it to the few results.
absl::StatusOr<Body> ScheduleInBlocks(Sdfg& sdfg, const Run& run,
                                      const Cut& cut,
                                      const ScheduleOptions& options) {
  Body body;
  for (const Nest& nest : run.nests) {
    std::vector<Body> kernels = {{ToNode(sdfg, nest)}};
    Predicate is_narrow = Less(0, 0);
    if (nest.IsReduction()) {
      kernels = Split(sdfg, nest, cut);
      if (HasColumns(nest)) {
        is_narrow = LessEqual(nest.dimensions.back().end, kMostTiledColumns);
      }
      options.remarks.Done(Topic::kNote, nest.location,
                           "with few results, threads share its terms");
    }
    for (const Body& nests : kernels) {
      const auto in_tiles = [&](bool truth) {
        return [&, truth] {
          return ScheduleNests(sdfg, nests, {}, truth, options);
        };
      };
      ASSIGN_OR_RETURN(Body kernel, Either(std::exchange(is_narrow, Less(0, 0)),
                                           in_tiles(true), in_tiles(false)));
      Append(body, std::move(kernel));
    }
  }
  return body;
}

absl::StatusOr<Body> ScheduleVersions(Sdfg& sdfg, const Run& run,
                                      absl::Span<const Cut> cuts,
                                      absl::Span<const ContainerId> scratch,
                                      const ScheduleOptions& options) {
  if (cuts.empty()) {
    Body nests;
    for (const Nest& nest : run.nests) nests.push_back(ToNode(sdfg, nest));
    return ScheduleNests(sdfg, nests, scratch, /*in_tiles=*/true, options);
  }
  return Either(
      cuts[0].pays,
      [&] { return ScheduleInBlocks(sdfg, run, cuts[0], options); },
      [&] {
        return ScheduleVersions(sdfg, run, cuts.subspan(1), scratch, options);
      });
}

}  // namespace

void SplitLongReductions(Sdfg& sdfg, const ScheduleOptions& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  KernelMemo memo(options.remarks);
  for (size_t position = 0, first = 0; position < sdfg.body.size();
       position = std::max(position + 1, first)) {
    const Run run = RunAround(sdfg, first, position, options);
    if (run.nests.empty()) continue;
    first = run.position + run.nests.size();
    const std::vector<ContainerId> scratch = ScratchOf(sdfg, usage, run);
    absl::StatusOr<Body> body = memo.Schedule(sdfg, run.nests, scratch, [&] {
      return ScheduleVersions(sdfg, run, run.cuts, scratch, options);
    });
    if (!body.ok()) {
      options.remarks.Refused(sdfg.body[position].location, body.status());
      continue;
    }
    for (size_t i = run.position; i < first; ++i) edits.Erase(i);
    edits.Replace(run.position, *std::move(body));
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
