#include "passes/cpu/attention.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <utility>
#include <vector>

#include "passes/algorithms/schedule_tasks.h"
#include "passes/analysis/kernel_form.h"
#include "passes/polyhedral/plan_parts.h"

namespace polyloom {
namespace {

using ops::AttentionCall;
using Version = AttentionVersion;

// With these, a block of scores stays in the L2 cache.
constexpr int64_t kBlockKeys = 256;
// Reading all keys and values once more takes as long as this many queries.
constexpr int64_t kQueriesPerPass = 4;
// Up to so many rows, dot products beat vectors that are mostly padding.
constexpr int64_t kMostDottedRows = 4;
// Where the heads and rows give fewer tasks, these divide their work further.
constexpr int64_t kLeastTasks = 16;
// Keys are cheap to divide, and tasks that share a part find it in the cache.
constexpr int64_t kWantedTasks = 256;
constexpr int64_t kLeastKeysPerPart = 512;
constexpr int64_t kMostParts = 32;

// Queries that vary are often far from the typical number, so they get blocks
// that waste little padding.
int64_t RowsOfManyQueries(const Sdfg& sdfg, const Node& node,
                          const SymInt& queries, int64_t lanes,
                          const ScheduleOptions& options) {
  std::vector<int64_t> sizes = {4 * lanes, 6 * lanes, 2 * lanes};
  if (queries.AsConstant()) sizes.push_back(3 * lanes);
  if (queries.Bounds().max <= lanes) sizes.push_back(lanes);
  std::ranges::stable_sort(sizes, {}, [&](int64_t size) {
    const int64_t rows = queries.AsConstant() ? RoundUp(Typical(queries), size)
                                              : Typical(queries) + size / 2;
    return rows * (size + kQueriesPerPass) / size;
  });
  return ChooseSize(options.chooser, "block of queries", FormOfCall(sdfg, node),
                    sizes);
}

// Splitting the keys costs a second kernel, which many queries pay for only if
// they are sure to need it.
SymInt KeyParts(const AttentionCall& call, const Version& version) {
  const ops::AttentionBlocks& blocks = version.blocks;
  const SymInt tasks =
      FloorDiv(Product(call.batch()), blocks.folded_heads) *
      CeilDiv(call.queries() * blocks.folded_heads, blocks.rows);
  if (version.is_thin ? call.keys() == call.queries()
                      : tasks.Bounds().max >= kLeastTasks) {
    return 1;
  }
  return Max(Min(CeilDiv(call.keys(), kLeastKeysPerPart),
                 Min(CeilDiv(kWantedTasks, Max(tasks, 1)), kMostParts)),
             1);
}

// So few rows would fill only a part of each vector of scores.
void PutKeysInLanes(Sdfg& sdfg, const ops::Tasks& tasks,
                    const ops::AttentionBlocks& blocks) {
  for (const ContainerId id : tasks.scratch) {
    Container& scores = sdfg[id];
    if (scores.rank() == 2 && scores.shape[1] == blocks.rows &&
        scores.shape[0].Bounds().max > blocks.rows) {
      scores.layout.order = {1, 0};
    }
  }
}

std::vector<Version> ChooseVersions(Sdfg& sdfg, const Node& node,
                                    const AttentionCall& call,
                                    const ScheduleOptions& options) {
  const int64_t lanes =
      options.target.Lanes(sdfg[call.y.memlet.container].dtype);
  const Interval queries = call.queries().Bounds();
  std::vector<Version> versions;
  const auto untaken = [&] {
    return versions.empty() ? std::max<int64_t>(queries.min, 1)
                            : versions.back().most_queries + 1;
  };
  if (!call.of_y) {
    const int64_t heads = call.SharingHeads();
    if (const int64_t rows = untaken() * heads; rows <= kMostDottedRows) {
      const bool fills_block = 2 * rows > kMostDottedRows;
      versions.push_back({kMostDottedRows / heads,
                          {.rows = fills_block ? kMostDottedRows : 1,
                           .keys = kBlockKeys,
                           .folded_heads = fills_block ? heads : 1,
                           .has_dot_products = true}});
    }
    // So few queries among themselves are too little work for more code.
    const int64_t few = heads > 1 ? 2 * lanes - 1 : lanes;
    if (untaken() <= std::min(few, queries.max) &&
        (queries.max <= few || call.keys() != call.queries())) {
      const auto rows =
          static_cast<uint64_t>(std::min(few, queries.max) * heads);
      const int64_t size = std::min<int64_t>(std::bit_ceil(rows), lanes);
      versions.push_back({few, {size, kBlockKeys, heads}});
    }
  }
  if (versions.empty() || untaken() <= queries.max) {
    const int64_t rows =
        RowsOfManyQueries(sdfg, node, call.queries(), lanes, options);
    versions.push_back({queries.max, {rows, kBlockKeys}, /*is_thin=*/false});
  }
  const int64_t least_heads =
      std::max<int64_t>(Product(call.batch()).Bounds().min, 1);
  const auto is_bfloat16 = [&](const View& view) {
    return sdfg[view.memlet.container].dtype == DType::kBfloat16;
  };
  const Schedule threads =
      ParallelIfWorthwhile(8 * Product(call.y.shape) * call.keys());
  for (Version& version : versions) {
    version.schedule = [&sdfg, &options, threads,
                        blocks = version.blocks](ops::Tasks tasks) {
      if (blocks.has_dot_products) PutKeysInLanes(sdfg, tasks, blocks);
      return ScheduleTasks(sdfg, std::move(tasks), threads, options);
    };
    version.blocks.multiplies_halves = options.target.has_half_dots &&
                                       is_bfloat16(call.query) &&
                                       is_bfloat16(call.key);
    version.blocks.parts = call.of_y ? CeilQuotient(kLeastTasks, least_heads)
                                     : KeyParts(call, version);
  }
  return versions;
}

}  // namespace

AttentionTarget AttentionOnCpu(Sdfg& sdfg, const ScheduleOptions& options) {
  return {.versions = [&](const Node& node, const AttentionCall& call) {
    return ChooseVersions(sdfg, node, call, options);
  }};
}

}  // namespace polyloom
