#include "passes/fusion/fuse_layers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/fusion/layer_chain.h"
#include "passes/fusion/subprogram.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Halos grow from layer to layer.
constexpr size_t kMaxLayers = 3;
constexpr int64_t kMaxRowsTried = 64;
constexpr int64_t kLeastTasks = 4;
// So that threads have less than a task to wait at the end.
constexpr int64_t kWantedTasks = 8;
constexpr int64_t kMaxLocalBytes = int64_t{640} << 10;

// To write a byte beyond the L2 cache and read it again; and to stream weights.
constexpr double kCyclesPerSpilledByte = 0.25;
constexpr double kCyclesPerWeightByte = 0.06;

// The rows from slope*tile + first on that a tile has room for, in the result
// of a layer.
struct Rows {
  int64_t slope;
  int64_t first;
  int64_t count;

  SymInt Begin(const SymInt& tile) const { return slope * tile + first; }
  // Those that `writer` writes, counted from Begin().
  std::pair<int64_t, int64_t> WrittenBy(const RowWriter& writer,
                                        int64_t tile) const {
    const int64_t begin = writer.shift - (slope * tile + first);
    return {std::clamp<int64_t>(begin, 0, count),
            std::clamp<int64_t>(begin + Typical(writer.row.end), 0, count)};
  }
};

struct Tiling {
  LayerChain chain;
  std::vector<Rows> rows;  // For each layer.
  double saved_cycles = 0;

  Tiling(LayerChain layers, int64_t size)
      : chain(std::move(layers)), rows{{size, 0, size}} {
    for (size_t i = 1; i < chain.size(); ++i) {
      const auto [axis, stride, first, last] = chain[i].window;
      const Rows next = rows.back();
      rows.push_back({stride * next.slope,
                      stride * (next.first - chain[i - 1].finish.shift) + first,
                      stride * (next.count - 1) + last - first + 1});
    }
  }

  SymInt Images() const {
    return chain[0].finish.image ? chain[0].finish.image->end : 1;
  }
  int64_t Tiles() const {
    return CeilQuotient(Typical(chain[0].finish.row.end), rows[0].count);
  }
  Shape LocalShape(const Sdfg& sdfg, size_t layer) const {
    Shape shape = sdfg[chain[layer].output()].shape;
    shape[chain[layer].window.axis] = rows[layer].count;
    if (const auto axis = chain[layer].image_axis) shape[*axis] = 1;
    return shape;
  }
};

// Not positive if `tiling` does not pay.
double SavedCycles(const Sdfg& sdfg, const Tiling& tiling,
                   const Target& target) {
  const int64_t tasks = Typical(tiling.Images()) * tiling.Tiles();
  int64_t room = std::min(kMaxLocalBytes, target.l2_bytes * 3 / 4);
  double saved = 0;
  for (size_t i = 0; i < tiling.chain.size(); ++i) {
    const ChainedLayer& layer = tiling.chain[i];
    const Nest& update = layer.whole.nests.update;
    for (const Memlet& read : update.Reads()) {
      const Container& operand = sdfg[read.container];
      // Each task would pack anything but whole, constant weights again.
      const bool is_weights = operand.role == Role::kConstant;
      if (Uses(read, layer.finish.row) == is_weights) return 0;
      if (!is_weights) continue;
      saved -= kCyclesPerWeightByte * static_cast<double>(tasks) *
               static_cast<double>(Typical(operand.ByteCount()));
    }
    const int64_t height = Typical(layer.finish.row.end);
    int64_t computed = 0;
    for (int64_t tile = 0; tile < tiling.Tiles(); ++tile) {
      const auto [begin, end] = tiling.rows[i].WrittenBy(layer.finish, tile);
      computed += end - begin;
    }
    const int64_t lanes = target.Lanes(update.tasklet.value.dtype());
    const double cycles = static_cast<double>(TypicalCount(update.dimensions)) /
                          static_cast<double>(2 * lanes);
    const double idle = tasks < kWantedTasks ? 0.1 : 0;
    saved -= cycles * (idle + static_cast<double>(computed - height) /
                                  static_cast<double>(height));
    if (i == 0) continue;

    const Container& result = sdfg[layer.output()];
    const std::optional<int64_t> local =
        Product(tiling.LocalShape(sdfg, i)).AsConstant();
    const int64_t whole = Typical(result.ByteCount());
    if (!local || whole < target.l2_bytes) return 0;
    room -= *local * ByteSize(result.dtype);
    saved += kCyclesPerSpilledByte * static_cast<double>(whole);
  }
  return room < 0 || tasks < kLeastTasks ? 0 : saved;
}

// The best tiling of each length of chain that pays, the best first.
std::vector<Tiling> FindTilings(const Sdfg& sdfg, const Usage& usage,
                                const BodyEdits& edits,
                                const WholeReduction& last,
                                const Target& target) {
  Dimensions outer = last.nests.update.Kept();
  SortByStride(sdfg, last.nests.finish.tasklet.output, outer);
  std::vector<Tiling> tilings;
  for (size_t row = 0; row < 2 && row + 1 < outer.size(); ++row) {
    const int64_t height = outer[row].end.AsConstant().value_or(0);
    LayerChain chain = FindLayerChain(
        sdfg, usage, edits, last, outer[row],
        row > 0 ? std::optional(outer[0]) : std::nullopt, kMaxLayers);
    for (; chain.size() > 1; chain.pop_back()) {
      std::optional<Tiling> best;
      for (int64_t size = 1; size <= std::min(height, kMaxRowsTried); ++size) {
        Tiling tiling(chain, size);
        // A last tile of another size needs code of its own.
        tiling.saved_cycles =
            SavedCycles(sdfg, tiling, target) * (height % size == 0 ? 1 : 0.8);
        if (tiling.saved_cycles > (best ? best->saved_cycles : 0)) {
          best = std::move(tiling);
        }
      }
      if (best) tilings.push_back(*std::move(best));
    }
  }
  std::ranges::stable_sort(tilings, std::greater{}, &Tiling::saved_cycles);
  return tilings;
}

// The layers' own schedules may add to the locals that were planned.
bool FitsTheStack(const Sdfg& sdfg, const Node& kernel) {
  SymInt bytes = 0;
  for (const ContainerId id : ContainersOf(kernel)) {
    if (sdfg[id].role == Role::kLocal) bytes = bytes + sdfg[id].ByteCount();
  }
  return bytes.valid() && bytes.Bounds().max <= kMaxLocalBytes * 3 / 2;
}

class ChainFuser {
 public:
  ChainFuser(Sdfg& sdfg, const Tiling& tiling, const ScheduleOptions& options)
      : sdfg_(sdfg),
        tiling_(tiling),
        options_(options),
        image_(FreshDimension(sdfg, "image", tiling.Images(),
                              Schedule::kParallel)),
        tile_(FreshDimension(sdfg, "strip", tiling.Tiles(),
                             Schedule::kParallel)) {}

  absl::StatusOr<Node> Run() && {
    for (size_t i = 1; i < tiling_.chain.size(); ++i) {
      const ContainerId whole = tiling_.chain[i].output();
      locals_.push_back(
          AddLocal(sdfg_, whole, "strip", tiling_.LocalShape(sdfg_, i)));
      sdfg_[locals_.back()].layout.order = sdfg_[whole].layout.order;
    }
    Body task;
    for (size_t i = tiling_.chain.size(); i-- > 0;) {
      RETURN_IF_ERROR(AppendLayer(task, i));
    }
    return MapNode({image_, tile_}, std::move(task), locals_);
  }

 private:
  // Tiles at the edges have fewer rows, or have borders. Each run of equal
  // tiles gets its own code, in which all extents are constants.
  absl::Status AppendLayer(Body& task, size_t i) {
    const ChainedLayer& layer = tiling_.chain[i];
    const auto form_of = [&](int64_t tile) {
      std::vector form = {tiling_.rows[i].WrittenBy(layer.finish, tile)};
      for (const RowWriter& border : layer.borders) {
        form.push_back(tiling_.rows[i].WrittenBy(border, tile));
      }
      return form;
    };
    for (int64_t begin = 0, end = 0; begin < tiling_.Tiles(); begin = end) {
      while (end < tiling_.Tiles() && form_of(end) == form_of(begin)) ++end;
      ASSIGN_OR_RETURN(Node code, ScheduleLayer(i, begin));
      const Predicate applies = InRange(tile_.iterator, begin, end);
      task.push_back(
          applies.always()
              ? std::move(code)
              : Node{Branch{Scalar::Holds(applies), {code}}, code.location});
    }
    return absl::OkStatus();
  }

  // `nest`, which has the dimensions of `writer`, for the current task.
  Nest Clip(Nest nest, const RowWriter& writer, const Rows& rows,
            int64_t like_tile) const {
    const auto [begin, end] = rows.WrittenBy(writer, like_tile);
    const Dimension row = MakeDimension(writer.row.iterator.name, end - begin);
    Bindings in_task = {
        {writer.row.iterator.name,
         rows.Begin(tile_.iterator) + begin - writer.shift + row.iterator}};
    std::ranges::replace(nest.dimensions, writer.row, row);
    if (writer.image) {
      in_task[writer.image->iterator.name] = image_.iterator;
      std::erase(nest.dimensions, *writer.image);
    }
    nest.tasklet = Substitute(nest.tasklet, in_task);
    return nest;
  }

  void UseLocals(Memlet& memlet) const {
    for (size_t i = 1; i < tiling_.chain.size(); ++i) {
      const ChainedLayer& layer = tiling_.chain[i];
      if (memlet.container != layer.output()) continue;
      memlet.container = locals_[i - 1];
      SymInt& row = memlet.subscripts[layer.window.axis];
      row = row - tiling_.rows[i].Begin(tile_.iterator);
      if (layer.image_axis) memlet.subscripts[*layer.image_axis] = 0;
    }
  }

  absl::StatusOr<Node> ScheduleLayer(size_t i, int64_t like_tile) {
    const ChainedLayer& layer = tiling_.chain[i];
    const Rows& rows = tiling_.rows[i];
    const auto is_empty = [&](const RowWriter& writer) {
      const auto [begin, end] = rows.WrittenBy(writer, like_tile);
      return begin == end;
    };
    Body nests;
    for (const RowWriter& border : layer.borders) {
      if (is_empty(border)) continue;
      nests.push_back(
          ToNode(sdfg_, Clip(border.nest, border, rows, like_tile)));
    }
    std::vector<ContainerId> scratch;
    if (!is_empty(layer.finish)) {
      auto [start, update, finish] = layer.whole.nests;
      for (Nest* nest : {&start, &update, &finish}) {
        *nest = Clip(*nest, layer.finish, rows, like_tile);
      }
      const Memlet whole = start.tasklet.output;
      Memlet part = AddStage(sdfg_, whole.container, "part",
                             CoordinatesOf(start.dimensions));
      scratch.push_back(part.container);
      start.tasklet.output = part;
      ReplaceRead(finish, whole,
                  Scalar::Read(part, sdfg_[part.container].dtype));
      part.reduction = update.tasklet.output.reduction;
      update.tasklet.output = part;
      for (const Nest* nest : {&start, &update, &finish}) {
        nests.push_back(ToNode(sdfg_, *nest));
      }
    }
    for (Node& node : nests) {
      EditEachMemlet(node, [&](Memlet& memlet, Access) { UseLocals(memlet); });
    }
    return ScheduleSubprogram(sdfg_, std::move(nests),
                              {image_.iterator, tile_.iterator}, scratch,
                              options_);
  }

  Sdfg& sdfg_;
  const Tiling& tiling_;
  const ScheduleOptions& options_;
  const Dimension image_;
  const Dimension tile_;
  std::vector<ContainerId> locals_;  // For all layers but the last.
};

}  // namespace

absl::Status FuseLayers(Sdfg& sdfg, const ScheduleOptions& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t position = sdfg.body.size(); position-- > 0;) {
    if (edits.IsErased(position)) continue;
    const std::optional<WholeReduction> last =
        FindWholeReduction(sdfg, usage, edits, position);
    if (!last) continue;
    const std::vector<Tiling> tilings =
        FindTilings(sdfg, usage, edits, *last, options.target);
    if (tilings.empty()) continue;
    std::vector<Candidate<const Tiling*>> candidates;
    KernelForm form = FormOf(sdfg, {last->nests.update});
    for (const Tiling& tiling : tilings) {
      candidates.push_back(
          {absl::StrCat(tiling.chain.size(), " layers"), &tiling});
      for (const ChainedLayer& layer : tiling.chain) {
        PositionAfterAdding(form.locations, layer.whole.nests.update.location);
      }
    }
    candidates.push_back({"apart", nullptr});
    const Tiling* tiling =
        Choose(options.chooser, "depth first", form, std::move(candidates));
    if (tiling == nullptr) continue;

    ASSIGN_OR_RETURN(Node kernel, ChainFuser(sdfg, *tiling, options).Run());
    if (!FitsTheStack(sdfg, kernel)) continue;
    for (const ChainedLayer& layer : tiling->chain) {
      layer.whole.Replace(edits, {});
      for (const RowWriter& border : layer.borders)
        edits.Erase(border.position);
    }
    edits.InsertBefore(last->finish, std::move(kernel));
  }
  std::move(edits).Apply();
  return absl::OkStatus();
}

}  // namespace polyloom
