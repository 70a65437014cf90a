#include "passes/loops/tile_band.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "passes/loops/loop_cost.h"
#include "passes/loops/search_form.h"
#include "passes/polyhedral/plan_parts.h"

namespace polyloom {
namespace {

// Long enough for the prefetcher, and for a vector loop's ends not to count.
constexpr int64_t kInnerTileBytes = 4096;
constexpr int64_t kLargestOuterTile = 16;
// Each tile of the outermost loop is one task of a wavefront.
constexpr int64_t kWantedOuterTiles = 8;
// What the ragged ends of skewed tiles add.
constexpr double kTilingOverhead = 1.1;
// With this many visits to each element, only the first one counts.
constexpr double kVisitsThatStayInCache = 4;

class BandTiler {
 public:
  BandTiler(const SearchContext& context, const SearchState& state)
      : context_(context),
        state_(state),
        largest_(LargestNest(context, state)),
        nest_(context.nests[largest_]),
        loops_(state.free[largest_]) {}

  std::optional<RatedPlan> Run() && {
    if (!state_.tiled.empty() || state_.is_skewed || loops_.size() < 2) {
      return std::nullopt;
    }
    std::vector<LoopValues> band = state_.graph.TilableBand();
    if (band.size() < 2) return std::nullopt;
    band.resize(std::min(band.size(), loops_.size()));

    const std::vector<int64_t> sizes = TileSizes(band.size());
    SearchState inside = state_;
    std::vector<PlannedLoop> tiles;
    std::vector<double> counts;
    std::vector<int64_t> sides;
    for (size_t row = 0; row < band.size(); ++row) {
      const int64_t extent = Extent(state_, nest_, loops_[row]);
      if (row >= 2 && 2 * extent <= 3 * sizes[row]) continue;
      PlannedLoop& tile = tiles.emplace_back(absl::StrCat("tile", row));
      for (const auto& [nest, value] : band[row]) {
        tile.value_by_nest[nest] = FloorDiv(value, sizes[row]);
        if (row < state_.free[nest].size()) {
          inside.tiled[state_.free[nest][row].iterator.name] = sizes[row];
        }
      }
      if (state_.graph.Test(tile.value_by_nest) == Carries::kIllegal) {
        return std::nullopt;
      }
      sides.push_back(sizes[row]);
      counts.push_back(static_cast<double>(CeilQuotient(extent, sizes[row])));
      inside = inside.Inside(tile, counts.back());
    }
    inside.may_use_threads = false;
    inside.is_in_cache = band.size() == loops_.size() &&
                         PointCount(nest_) / state_.runs >=
                             kVisitsThatStayInCache * LargestFootprint();
    std::optional<RatedPlan> rated = context_.plan_rest(inside);
    if (!rated) return std::nullopt;

    double cycles = rated->cycles * kTilingOverhead;
    const double fronts = counts[0] + counts[1] - 1;
    const double tasks = counts[0] * counts[1] / fronts;
    const auto shared =
        CyclesOnThreads(context_, state_, cycles, state_.runs * fronts, tasks);
    if (state_.may_use_threads && shared && tasks >= 2) {
      cycles = *shared;
      tiles[1] = Wavefront(tiles[0], tiles[1]);
      tiles[0].schedule = Schedule::kBalanced;
      std::swap(tiles[0], tiles[1]);
    }
    tiles[0].remarks.push_back(
        {Topic::kTiled,
         Outcome::kDone,
         {},
         Say("in blocks of ", absl::StrJoin(sides, "x"), " iterations")});
    return RatedPlan{std::move(rated->plan).In(std::move(tiles)), cycles};
  }

 private:
  absl::btree_set<ContainerId> Arrays() const {
    absl::btree_set<ContainerId> arrays;
    for (const Member& member : state_.graph.members()) {
      for (const Memlet& memlet : context_.nests[member.nest].Memlets()) {
        if (Uses(memlet, state_.free[member.nest].empty()
                             ? loops_.back()
                             : state_.free[member.nest].back())) {
          arrays.insert(memlet.container);
        }
      }
    }
    return arrays;
  }

  double LargestFootprint() const {
    double elements = 1;
    for (const Memlet& memlet : nest_.Memlets()) {
      double touched = 1;
      for (const Dimension& loop : loops_) {
        if (Uses(memlet, loop))
          touched *= static_cast<double>(Extent(state_, nest_, loop));
      }
      elements = std::max(elements, touched);
    }
    return elements;
  }

  // One step of the outermost loop within a tile fills half of the L2 cache.
  std::vector<int64_t> TileSizes(size_t rows) const {
    const int64_t element_bytes = ByteSize(nest_.tasklet.value.dtype());
    const int64_t inner = kInnerTileBytes / element_bytes;
    const int64_t line_bytes =
        std::max<int64_t>(1, std::ssize(Arrays())) * element_bytes *
        std::min(inner, Extent(state_, nest_, loops_.back()));
    const auto lines = static_cast<double>(context_.options.target.l2_bytes) /
                       2 / static_cast<double>(line_bytes);
    const double middle_loops =
        std::max(1.0, static_cast<double>(loops_.size()) - 2);
    std::vector<int64_t> sizes(
        rows,
        std::max<int64_t>(4, std::lround(std::pow(lines, 1 / middle_loops))));
    sizes.front() = std::clamp<int64_t>(
        Extent(state_, nest_, loops_.front()) / kWantedOuterTiles, 4,
        kLargestOuterTile);
    if (rows == loops_.size()) sizes.back() = inner;
    const KernelForm form = FormOf(context_, state_);
    for (size_t row = 0; int64_t& size : sizes) {
      size = ChooseSize(
          context_.options.chooser,
          absl::StrCat("tile of loop ", DepthOf(nest_, loops_[row++])), form,
          {size, 2 * size, size / 2, std::max<int64_t>(2, size / 4)});
    }
    return sizes;
  }

  const SearchContext& context_;
  const SearchState& state_;
  const size_t largest_;
  const Nest& nest_;
  const Dimensions& loops_;
};

}  // namespace

std::optional<RatedPlan> PlanTiledBand(const SearchContext& context,
                                       const SearchState& state) {
  return BandTiler(context, state).Run();
}

}  // namespace polyloom
