#include "passes/gpu/fuse_kernels.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/access_pattern.h"
#include "passes/fusion/fusion_group.h"
#include "passes/gpu/band.h"
#include "passes/gpu/group.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/team_kernel.h"
#include "passes/gpu/terms.h"
#include "passes/gpu/thread_kernel.h"
#include "passes/polyhedral/plan_parts.h"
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

// The first stage of `nest`, which becomes the second.
Body FirstStage(Sdfg& sdfg, Nest& nest, const Options& options) {
  if (!nest.IsReduction() || !MayReorder(nest, options.float_mode) ||
      !HasDistinctResults(nest) || !CanSizeTemporary(sdfg, nest.Kept())) {
    return {};
  }
  const Spread spread(sdfg, nest, nest.Kept());
  if (!spread.IsTooNarrow(options.target)) return {};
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

// A kernel may merge into a result that has no terms, where isl has seen no
// access. That is safe if the element belongs to the same row for all nests.
bool OwnsItsResults(const FusionCandidate& group, size_t position) {
  const Nest& nest = group.nests[position];
  if (!nest.IsReduction() || !SkipsTerms(nest)) return true;
  const Memlet& result = nest.tasklet.output;
  const Dimensions rows = group.SharedBy(position);
  for (size_t other = 0; other < group.nests.size(); ++other) {
    const Dimensions theirs = group.SharedBy(other);
    Bindings same_row;
    for (size_t i = 0; i < rows.size(); ++i) {
      same_row[theirs[i].iterator.name] = rows[i].iterator;
    }
    for (const Memlet& memlet : group.nests[other].Memlets()) {
      if (memlet.container == result.container &&
          Substitute(memlet, same_row).subscripts != result.subscripts) {
        return false;
      }
    }
  }
  return true;
}

bool MayShareKernel(const Sdfg& sdfg, const FusionCandidate& group,
                    const GpuTarget& target) {
  bool is_tiny = true;
  bool reduces_rows = true;
  bool is_too_narrow = false;
  int64_t most_terms = 1;
  int64_t most_elements = 1;
  for (size_t i = 0; i < group.nests.size(); ++i) {
    const Nest& nest = group.nests[i];
    if (!HasDistinctResults(nest) || !OwnsItsResults(group, i)) return false;
    const int64_t elements =
        TypicalCount(Without(nest.Kept(), group.SharedBy(i)));
    const int64_t terms = TypicalCount(nest.Reduced());
    is_tiny = is_tiny && CountOf(nest.dimensions).Bounds().max <= kTinyPoints &&
              (elements == 1 || terms <= kTinyTerms);
    reduces_rows = reduces_rows && (elements == 1 || terms == 1);
    is_too_narrow = is_too_narrow ||
                    Spread(sdfg, nest, group.SharedBy(i)).IsTooNarrow(target);
    most_terms = std::max(most_terms, terms);
    most_elements = std::max(most_elements, elements);
  }
  // A pointwise nest gives up parallelism only beside a reduction that is as
  // long, whose input it is likely to share.
  return is_tiny ||
         (reduces_rows && most_elements <= most_terms && !is_too_narrow);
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

void FuseBody(Sdfg& sdfg, Body& body, const Mentions& in_graph,
              const Options& options) {
  std::vector<FusionGroup> groups =
      FindFusionGroups(body, [&](const FusionCandidate&, const FusionCandidate&,
                                 const FusionCandidate& joined) {
        return MayShareKernel(sdfg, joined, options.target);
      });
  Body fused;
  auto next = groups.begin();
  for (size_t position = 0; position < body.size();) {
    if (next == groups.end() || next->position != position) {
      fused.push_back(std::move(body[position++]));
      continue;
    }
    Group group{std::move(next->nests), std::move(next->shared)};
    ++next;
    const Nest& first = group.nests.front();
    if (!HasDistinctResults(first)) continue;
    if (group.nests.size() == 1) {
      group.shared = first.IsReduction() ? first.Kept() : first.dimensions;
    }
    for (const auto& [id, count] : CountMentions(
             absl::MakeSpan(body).subspan(position, group.nests.size()))) {
      if (sdfg[id].role == Role::kTemporary && count == in_graph.at(id)) {
        group.scratch.push_back(id);
      }
    }
    position += group.nests.size();
    const SourceLocation location = group.nests[Largest(group.nests)].location;
    const std::optional<Team> team = ChooseTeam(sdfg, group, options);
    fused.push_back(team ? TeamKernel(sdfg, std::move(group), *team, options)
                         : ThreadKernel(sdfg, std::move(group), options));
    fused.back().location = location;
    options.remarks.Missed(Topic::kTiled, location,
                           "on a GPU, tiles are only for large products");
  }
  body = std::move(fused);
}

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
  const Mentions in_graph = CountMentions(sdfg.body);
  RewriteHostBodies(
      sdfg, [&](Body& body) { FuseBody(sdfg, body, in_graph, options); },
      options.remarks);
}

}  // namespace polyloom::gpu
