#include "passes/gpu/fuse_kernels.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_memo.h"
#include "passes/append.h"
#include "passes/fusion/fusion_group.h"
#include "passes/gpu/group.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/team_kernel.h"
#include "passes/gpu/terms.h"
#include "passes/gpu/thread_kernel.h"
#include "passes/polyhedral/check_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// One block takes about as long as a launch for this many points.
constexpr double kPointsOfOneBlock = 16384;
constexpr double kPointsOfOnePart = 4096;
constexpr double kBlocksPerMultiprocessor = 4;
// One row that could be longer than this is planned as if it were that long. A
// wrong guess then costs a launch, and not all multiprocessors but one.
constexpr int64_t kLongestSingleRow = int64_t{1} << 24;
constexpr int64_t kTinyPoints = 2048;
constexpr int64_t kTinyTerms = 16;

// How a nest spreads over blocks if no two of them share a row.
struct Spread {
  Spread(const Sdfg& sdfg, const Nest& nest, const Dimensions& rows)
      : is_across_rows(IsAcrossRows(sdfg, nest, rows)),
        blocks(static_cast<double>(std::max<int64_t>(TypicalCount(rows), 1)) /
               (is_across_rows ? kWarpSize : 1)),
        points(static_cast<double>(TypicalCount(nest.dimensions)) / blocks) {
    if (rows.empty() && CanSizeTemporary(sdfg, nest.dimensions) &&
        CountOf(nest.dimensions).Bounds().max > kLongestSingleRow) {
      points = std::max(points, static_cast<double>(kLongestSingleRow));
    }
  }

  bool IsTooNarrow(const GpuTarget& target) const {
    return blocks < static_cast<double>(target.multiprocessors) &&
           points > kPointsOfOneBlock;
  }

  bool is_across_rows;
  double blocks;
  double points;  // Of one block.
};

// Whether blocks may take the results of `nest`, and share the terms of each.
bool MaySplit(const Sdfg& sdfg, const Nest& nest, const Options& options) {
  const LoopPlan plan =
      LoopPlan::Run(0)
          .In(LoopsOver(nest.Reduced(), "term", Schedule::kVector))
          .In(LoopsOver(nest.Kept(), "result", Schedule::kGrid));
  const absl::Status verdict =
      CheckPlan(sdfg, {nest}, plan, options.float_mode);
  if (!verdict.ok()) {
    options.remarks.Missed(
        Topic::kNote, nest.location,
        "blocks do not share its terms: ", verdict.message());
  }
  return verdict.ok();
}

// The first stage of `nest`, which becomes the second.
Body FirstStage(Sdfg& sdfg, Nest& nest, const Options& options) {
  if (!nest.IsReduction() || !CanSizeTemporary(sdfg, nest.Kept())) return {};
  const Spread spread(sdfg, nest, nest.Kept());
  if (!spread.IsTooNarrow(options.target) || !MaySplit(sdfg, nest, options)) {
    return {};
  }
  const double wanted = kBlocksPerMultiprocessor *
                        static_cast<double>(options.target.multiprocessors);
  const auto parts = static_cast<int64_t>(
      std::min(wanted / spread.blocks, spread.points / kPointsOfOnePart));
  Dimensions terms = nest.Reduced();
  if (const std::optional<Memlet> read = LargestRead(sdfg, nest)) {
    SortByStride(sdfg, *read, terms);
  }
  const auto [clear, merge] =
      spread.is_across_rows
          ? SplitTerms(sdfg, nest, terms, parts, 1, PartsLie::kApart)
          : SplitTerms(sdfg, nest, terms, parts, kMaxLanes * kWarpSize,
                       PartsLie::kSideBySide);
  return {NestNode(clear), NestNode(std::exchange(nest, merge))};
}

// Whether `node` sets the results of `reduction`, and can wait for its terms.
bool IsFillOf(const Node& node, const Nest& reduction) {
  const std::optional<Nest> fill = AsNest(node);
  const ContainerId result = reduction.tasklet.output.container;
  return fill && fill->tasklet.output.container == result &&
         std::ranges::count(reduction.Reads(), result, &Memlet::container) == 0;
}

bool IsTiny(const Nest& nest) {
  return CountOf(nest.dimensions).Bounds().max <= kTinyPoints;
}

// Tiny pointwise nests of several shapes need no rows. One block takes them.
void DropNeedlessRows(FusionCandidate& group) {
  const auto is_tiny_and_pointwise = [](const Nest& nest) {
    return IsTiny(nest) && nest.Reduced().empty();
  };
  const auto varies_in_row = [&](const Nest& nest) {
    return nest.dimensions.size() > group.loops.size();
  };
  if (std::ranges::all_of(group.nests, is_tiny_and_pointwise) &&
      std::ranges::any_of(group.nests, varies_in_row)) {
    group.loops.clear();
  }
}

bool MayShareKernel(const Sdfg& sdfg, const FusionCandidate& group,
                    const GpuTarget& target) {
  bool is_tiny = true;
  bool is_too_narrow = false;
  int64_t most_terms = 1;
  int64_t most_elements = 1;
  for (size_t i = 0; i < group.nests.size(); ++i) {
    const Nest& nest = group.nests[i];
    const int64_t elements =
        TypicalCount(Without(nest.Kept(), group.SharedBy(i)));
    const int64_t terms = TypicalCount(nest.Reduced());
    // So few terms, such as the parts of a divided sum, are like a formula.
    const bool is_row_or_pointwise =
        elements == 1 || CountOf(nest.Reduced()).Bounds().max <= kTinyTerms;
    is_tiny = is_tiny && IsTiny(nest);
    if (!is_row_or_pointwise) return false;
    is_too_narrow = is_too_narrow ||
                    Spread(sdfg, nest, group.SharedBy(i)).IsTooNarrow(target);
    if (elements == 1) most_terms = std::max(most_terms, terms);
    most_elements = std::max(most_elements, elements);
  }
  // A pointwise nest gives up parallelism only beside a reduction that is as
  // long, whose input it is likely to share.
  return is_tiny || (most_elements <= most_terms && !is_too_narrow);
}

using Mentions = absl::flat_hash_map<ContainerId, int64_t>;

Mentions CountMentions(absl::Span<const Node> nodes) {
  Mentions mentions;
  for (const Node& node : nodes) {
    ForEachMemlet(node, [&](const Memlet& memlet, Access) {
      ++mentions[memlet.container];
    });
  }
  return mentions;
}

class Fuser {
 public:
  Fuser(Sdfg& sdfg, const Options& options)
      : sdfg_(sdfg),
        options_(options),
        in_graph_(CountMentions(sdfg.body)),
        memo_(options.remarks) {}

  Body Fuse(Body body) {
    std::vector<FusionGroup> groups = GatherFusionGroups(
        body, [&](const FusionCandidate&, const FusionCandidate&,
                  FusionCandidate& joined) {
          DropNeedlessRows(joined);
          return MayShareKernel(sdfg_, joined, options_.target);
        });
    Body fused;
    auto next = groups.begin();
    for (size_t position = 0; position < body.size();) {
      if (next == groups.end() || next->position != position) {
        fused.push_back(std::move(body[position++]));
        continue;
      }
      const auto nodes =
          absl::MakeConstSpan(body).subspan(position, next->nests.size());
      Append(fused, KernelsOf(*std::move(next++), nodes));
      position += nodes.size();
    }
    return fused;
  }

 private:
  // If isl refuses the plan, each half of the group tries again. A nest that it
  // refuses on its own stays as it is, for MapToThreads().
  Body KernelsOf(FusionGroup found, absl::Span<const Node> nodes) {
    Group group{std::move(found.nests), std::move(found.shared)};
    if (group.nests.size() == 1) {
      const Nest& nest = group.nests.front();
      group.shared = nest.IsReduction() ? nest.Kept() : nest.dimensions;
    }
    for (const auto& [id, count] : CountMentions(nodes)) {
      if (sdfg_[id].role == Role::kTemporary && count == in_graph_.at(id)) {
        group.scratch.push_back(id);
      }
    }
    const SourceLocation location = group.nests[Largest(group.nests)].location;
    absl::StatusOr<Body> kernel =
        memo_.Schedule(sdfg_, group.nests, group.scratch,
                       [&] { return Build(group, location); });
    if (kernel.ok()) return *std::move(kernel);

    options_.remarks.Missed(
        Topic::kNote, location,
        "the plan of its kernel was refused: ", kernel.status().message());
    if (nodes.size() == 1) return {nodes.front()};
    const auto* const middle = nodes.begin() + nodes.size() / 2;
    Body halves = Fuse({nodes.begin(), middle});
    Append(halves, Fuse({middle, nodes.end()}));
    return halves;
  }

  absl::StatusOr<Body> Build(const Group& group,
                             const SourceLocation& location) {
    const std::optional<Team> team = ChooseTeam(sdfg_, group, options_);
    ASSIGN_OR_RETURN(Node kernel,
                     team ? TeamKernel(sdfg_, group, *team, options_)
                          : ThreadKernel(sdfg_, group, options_));
    kernel.location = location;
    options_.remarks.Missed(Topic::kTiled, location,
                            "on a GPU, tiles are only for large products");
    return Body{std::move(kernel)};
  }

  Sdfg& sdfg_;
  const Options& options_;
  const Mentions in_graph_;
  KernelMemo memo_;
};

}  // namespace

void SplitLongReductions(Sdfg& sdfg, const Options& options) {
  RewriteHostBodies(sdfg, [&](Body& body) {
    for (Node& node : std::exchange(body, {})) {
      if (std::optional<Nest> nest = AsNest(node)) {
        // The fill stays next to the second stage, whose kernel it joins.
        const bool has_fill = !body.empty() && IsFillOf(body.back(), *nest);
        const Body first = FirstStage(sdfg, *nest, options);
        body.insert(body.end() - (has_fill ? 1 : 0), first.begin(),
                    first.end());
        if (!first.empty()) node = NestNode(*nest);
      }
      body.push_back(std::move(node));
    }
  });
}

void FuseKernels(Sdfg& sdfg, const Options& options) {
  Fuser fuser(sdfg, options);
  RewriteHostBodies(
      sdfg, [&](Body& body) { body = fuser.Fuse(std::move(body)); },
      options.remarks);
}

}  // namespace polyloom::gpu
