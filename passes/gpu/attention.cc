#include "passes/gpu/attention.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/kernel_form.h"
#include "passes/gpu/cheapen_math.h"
#include "passes/gpu/fragments.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/schedule_block.h"
#include "sdfg/support/status.h"

namespace polyloom::gpu {
namespace {

using ops::AttentionCall;

constexpr int64_t kRowsOfWarp = 16;
// What a thread's scores and sums may take of its 255 registers.
constexpr int64_t kMostRegisters = 168;
constexpr int64_t kSpareSharedBytes = 2048;
constexpr int64_t kLeastKeysPerPart = 256;
constexpr int64_t kMostParts = 64;
constexpr int64_t kMostHeadsSideBySide = 16;
// A multiprocessor needs so many warps to keep its loads in flight.
constexpr int64_t kWantedWarps = 8;

// A task's rows, and the columns of the scores of one step.
struct Tile {
  BlockShape block;
  int64_t columns;

  int64_t rows() const { return block.row_warps * kRowsOfWarp; }
  std::string ToString() const {
    return absl::StrCat(block.instruction->name, " ", rows(), "x", columns,
                        ", ", block.ring_slots, " slots");
  }
};

class Tiles {
 public:
  Tiles(const Sdfg& sdfg, const AttentionCall& call, const GpuTarget& target)
      : sdfg_(sdfg), call_(call), target_(target) {}

  // The largest that fits, with up to so many warps.
  std::optional<Tile> Largest(const GpuInstruction& instruction,
                              int64_t most_warps) const {
    const int64_t least_warps = instruction.is_of_group() ? kWarpsOfGroup : 1;
    const int64_t most_columns = instruction.is_of_group() ? 128 : 64;
    for (const int64_t slots : {2, 1}) {
      for (int64_t warps = most_warps; warps >= least_warps; warps /= 2) {
        for (int64_t columns = most_columns; columns >= 32; columns /= 2) {
          const Tile tile = {{&instruction, warps, 1, slots}, columns};
          if (Fits(tile)) return tile;
        }
      }
    }
    return std::nullopt;
  }

  // The weights are rounded to this type, so the results have to be as well.
  std::optional<DType> Half() const {
    std::vector<View> views = call_.of_operands;
    views.insert(views.end(), {call_.query, call_.key, call_.value,
                               call_.of_y.value_or(call_.y)});
    const DType dtype = TypeOf(call_.query);
    if (!IsHalf(dtype) || std::ranges::any_of(views, [&](const View& view) {
          return TypeOf(view) != dtype;
        })) {
      return std::nullopt;
    }
    return dtype;
  }

 private:
  DType TypeOf(const View& view) const {
    return sdfg_[view.memlet.container].dtype;
  }

  bool Fits(const Tile& tile) const {
    const GpuInstruction& instruction = *tile.block.instruction;
    const int64_t sum_bytes = ByteSize(Widened(TypeOf(call_.y)));
    const int64_t unit = std::max<int64_t>(instruction.columns.size(), 16);
    const int64_t features = RoundUp(Typical(call_.query.shape.back()), unit);
    const int64_t values = RoundUp(Typical(call_.y.shape.back()), unit);
    // A gradient has twice the products, and two kinds of sums.
    const int64_t twice = call_.of_y ? 2 : 1;
    const int64_t both = call_.of_y ? features + values : 0;
    const int64_t held =
        (twice * tile.columns) + std::max(both, values) +
        (instruction.is_matrix() ? (tile.columns + features) / 2 : 0);
    const int64_t registers = held * kRowsOfWarp / kWarpSize * sum_bytes / 4;

    // Plain stages have lines of one vector more, and hold the weights too.
    const int64_t extra = instruction.is_matrix() ? 0 : 4;
    const int64_t resident =
        instruction.is_matrix()
            ? both
            : std::max(both, features) + (twice * tile.columns);
    const int64_t elements =
        (resident * (tile.rows() + extra)) +
        (tile.block.ring_slots *
         ((std::max(both, features) * (tile.columns + extra)) +
          (tile.columns * (std::max(both, values) + (twice * extra)))));
    const int64_t room = instruction.is_specific
                             ? target_.SharedBytes()
                             : target_.PortableSharedBytes();
    return registers <= kMostRegisters + (instruction.is_matrix() ? 56 : 0) &&
           (elements * (instruction.is_matrix() ? 2 : sum_bytes)) +
                   kSpareSharedBytes <=
               room;
  }

  const Sdfg& sdfg_;
  const AttentionCall& call_;
  const GpuTarget& target_;
};

absl::Status Check(const Sdfg& sdfg, const AttentionCall& call,
                   const GpuTarget& target) {
  for (const View& view : {call.query, call.y}) {
    if (view.shape.back().AsConstant().value_or(0) < 2) {
      return Unsupported("its heads have no fixed size of 2 or more");
    }
  }
  if (call.keys() == 1 || (call.of_y && call.queries() == 1)) {
    return Unsupported("a head has just one row of them");
  }
  if (!Tiles(sdfg, call, target).Largest(GpuInstructions().front(), 1)) {
    return Unsupported("its heads are too large for a block of threads");
  }
  return absl::OkStatus();
}

// As many as the queries need, or fewer if the blocks would not fill the
// device.
int64_t WarpsFor(const AttentionCall& call, const GpuTarget& target) {
  const int64_t heads = Typical(Product(call.batch()));
  const int64_t blocks =
      heads * CeilQuotient(Typical(call.queries()), 8 * kRowsOfWarp);
  const int64_t most_queries = call.queries().Bounds().max;
  if (!call.of_y && most_queries <= 2 * kRowsOfWarp) return 2;
  return blocks >= target.multiprocessors && most_queries > 4 * kRowsOfWarp ? 8
                                                                            : 4;
}

Tile TileFor(const Sdfg& sdfg, const Node& node, const AttentionCall& call,
             bool is_thin, const Options& options) {
  const Tiles tiles(sdfg, call, options.target);
  const int64_t warps = is_thin ? 1 : WarpsFor(call, options.target);
  std::vector<Tile> others;
  for (const GpuInstruction& instruction : GpuInstructions().subspan(1)) {
    if (instruction.operand != tiles.Half() ||
        !instruction.RunsOn(options.target)) {
      continue;
    }
    for (const int64_t most : {warps, warps == 8 ? 4 : warps}) {
      if (const auto tile = tiles.Largest(instruction, most)) {
        others.push_back(*tile);
      }
    }
  }
  std::ranges::stable_sort(others, {}, [](const Tile& tile) {
    return -tile.block.instruction->speed;
  });
  return ChooseTile(
      options, is_thin ? "attention tile for few queries" : "attention tile",
      FormOfCall(sdfg, node),
      *tiles.Largest(GpuInstructions().front(), std::min<int64_t>(warps, 4)),
      others);
}

// Dividing the keys costs a second kernel, which many queries pay for only if
// they are sure to need it.
SymInt KeyParts(const AttentionCall& call, const AttentionVersion& version,
                const Tile& tile, const GpuTarget& target) {
  const int64_t heads = version.blocks.folded_heads;
  const SymInt tasks = FloorDiv(Product(call.batch()), heads) *
                       CeilDiv(call.queries() * heads, tile.rows());
  if (call.of_y || call.keys() == call.queries() ||
      (!version.is_thin && tasks.Bounds().max >= target.multiprocessors)) {
    return 1;
  }
  const int64_t wanted =
      target.multiprocessors * kWantedWarps / tile.block.row_warps;
  return Max(Min(CeilDiv(call.keys(), kLeastKeysPerPart),
                 Min(CeilDiv(wanted, Max(tasks, 1)), kMostParts)),
             1);
}

// Tasks that skip keys differ in length, and the longest of a head comes first.
// A few heads go side by side, so that the last head's does not start last, and
// their keys still share the L2 cache.
void InterleaveHeads(ops::Tasks& tasks) {
  if (tasks.dimensions.size() < 2) return;
  const Dimension heads = tasks.dimensions.end()[-2];
  const int64_t count = heads.end.AsConstant().value_or(1);
  int64_t width = std::min(count, kMostHeadsSideBySide);
  while (count % width != 0) --width;
  const Dimension band = NewDimension("heads", FloorDiv(heads.end, width));
  const Dimension head = NewDimension("head", width);
  tasks.body = Substituted(
      std::move(tasks.body),
      {{heads.iterator.name, band.iterator * width + head.iterator}});
  tasks.dimensions.end()[-2] = band;
  tasks.dimensions.push_back(head);
}

std::vector<AttentionVersion> Versions(Sdfg& sdfg, const Node& node,
                                       const AttentionCall& call,
                                       const Options& options) {
  const Interval queries = call.queries().Bounds();
  const int64_t heads = call.SharingHeads();
  const int64_t few = std::max<int64_t>(kRowsOfWarp / heads, 1);
  std::vector<AttentionVersion> versions;
  if (!call.of_y && queries.min <= few &&
      (queries.max <= few || call.keys() != call.queries())) {
    versions.push_back({few, {.folded_heads = heads}});
  }
  if (versions.empty() || queries.max > few) {
    versions.push_back({queries.max, {}, /*is_thin=*/false});
  }
  for (AttentionVersion& version : versions) {
    const Tile tile = TileFor(sdfg, node, call, version.is_thin, options);
    ops::AttentionBlocks& blocks = version.blocks;
    blocks.rows = tile.rows();
    blocks.keys = tile.columns;
    blocks.parts = KeyParts(call, version, tile, options.target);
    blocks.multiplies_halves = IsHalf(sdfg[call.query.memlet.container].dtype);
    blocks.keeps_rows_apart = true;
    version.manner = tile.ToString();
    const bool may_skip = call.options.is_causal || call.mask || call.visible;
    version.schedule = [&sdfg, &options, tile, may_skip](ops::Tasks tasks) {
      if (may_skip) InterleaveHeads(tasks);
      if (tile.block.instruction->is_matrix()) RoughenExponentials(tasks.body);
      absl::StatusOr<Node> kernel =
          ScheduleBlocks(sdfg, std::move(tasks), tile.block);
      if (kernel.ok()) {
        RemarkOnLaunch(*kernel, tile.block.Threads(), options.remarks);
      }
      return kernel;
    };
  }
  return versions;
}

}  // namespace

AttentionTarget AttentionOnGpu(Sdfg& sdfg, const Options& options) {
  return {.keeps_rows_apart = true,
          .check =
              [&](const AttentionCall& call) {
                return Check(sdfg, call, options.target);
              },
          .versions =
              [&](const Node& node, const AttentionCall& call) {
                return Versions(sdfg, node, call, options);
              }};
}

}  // namespace polyloom::gpu
