#include "passes/fusion/fuse_layers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/fusion/subprogram.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/compute_at.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Halos grow from layer to layer.
constexpr size_t kMaxLayers = 3;
constexpr int64_t kMaxRowsTried = 64;
// So that 16 threads are idle for no more than an eighth of the time.
constexpr int64_t kLeastTasks = 14;
constexpr int64_t kMaxLocalBytes = int64_t{640} << 10;

// To write a byte beyond the L2 cache and read it again; and to stream weights.
constexpr double kCyclesPerSpilledByte = 0.25;
constexpr double kCyclesPerWeightByte = 0.06;

// The symbols of a task: its image, and its rows of the last layer.
constexpr char kImage[] = "@image";
constexpr char kFirst[] = "@first";
constexpr char kEnd[] = "@end";

// By the position of their finish.
using Layers = std::map<size_t, WholeReduction>;

// A layer in a task. The last producer is its finish; the others fill borders.
struct LayerTile : ProducerTile {
  const WholeReduction* layer;

  ContainerId output() const {
    return layer->nests.finish.tasklet.output.container;
  }
  Nest Update() const {
    Nest update = layer->nests.update;
    for (const Dimension& kept : producers.back().dimensions) {
      *std::ranges::find(update.dimensions, kept.iterator,
                         &Dimension::iterator) = kept;
    }
    update.guard = producers.back().guard;
    return update;
  }
};

// Tasks that each take `size` rows of one image.
struct Tiling {
  Dimension image;
  Dimension row;
  std::vector<LayerTile> chain;  // The last layer comes first.
  int64_t size = 0;
  double saved_cycles = 0;

  int64_t Strips() const { return CeilQuotient(Typical(row.end), size); }
  Bindings At(const SymInt& strip) const {
    return {{kFirst, size * strip}, {kEnd, Min(size * strip + size, row.end)}};
  }
  Shape Extents(const Dimensions& box, int64_t strip) const {
    Shape extents = ExtentsOf(box);
    for (SymInt& extent : extents) extent = Substitute(extent, At(strip));
    return extents;
  }
  int64_t Count(const Dimensions& box, int64_t strip) const {
    return Typical(Product(Extents(box, strip)));
  }
};

// A task would pack anything but whole, constant weights again. And the tiles
// of all images have to be alike.
bool SuitsTasks(const Sdfg& sdfg, const LayerTile& tile) {
  const Nest update = tile.Update();
  const auto moves = [&](const Memlet& read) {
    return std::ranges::any_of(update.dimensions, [&](const Dimension& d) {
      return Uses(d.begin, kFirst) && Uses(read, d);
    });
  };
  const auto is_fixed = [](const Dimension& dimension) {
    return Substitute(dimension.extent(), {{kFirst, 0}, {kEnd, 1}})
        .AsConstant()
        .has_value();
  };
  return std::ranges::all_of(tile.elements, is_fixed) &&
         std::ranges::all_of(tile.producers.back().dimensions, is_fixed) &&
         std::ranges::all_of(update.Reads(), [&](const Memlet& read) {
           return moves(read) != (sdfg[read.container].role == Role::kConstant);
         });
}

// The layer whose result only `next` reads, if that would leave the L2 cache.
std::optional<LayerTile> LayerBefore(const Sdfg& sdfg, const Usage& usage,
                                     const Layers& layers,
                                     const LayerTile& next,
                                     const Target& target) {
  const std::optional<Memlet> read = LargestRead(sdfg, next.Update());
  if (!read) return std::nullopt;
  const Container& result = sdfg[read->container];
  const Usage::Positions& writers = usage.Writers(read->container);
  if (result.role != Role::kTemporary || writers.empty() ||
      usage.Readers(read->container).size() != 1 ||
      Typical(result.ByteCount()) < target.l2_bytes ||
      *writers.rbegin() >= next.layer->update ||
      !layers.contains(*writers.rbegin())) {
    return std::nullopt;
  }
  const WholeReduction& layer = layers.at(*writers.rbegin());
  std::vector<Nest> producers;
  for (const size_t position : writers) {
    if (position == layer.start || position == layer.finish) continue;
    const std::optional<Nest> fill = AsNest(sdfg.body[position]);
    if (!fill || fill->IsReduction() || !fill->Reads().empty()) return {};
    producers.push_back(*fill);
  }
  producers.push_back(layer.nests.finish);
  const auto tile = ComputeAt(sdfg, producers, next.Update());
  if (!tile.ok()) return std::nullopt;
  return LayerTile{*tile, &layer};
}

// Not positive if `tiling` does not pay.
double SavedCycles(const Sdfg& sdfg, const Tiling& tiling,
                   const Target& target) {
  const int64_t images = Typical(tiling.image.end);
  const int64_t strips = tiling.Strips();
  const int64_t tasks = images * strips;
  int64_t room = std::min(kMaxLocalBytes, target.l2_bytes * 3 / 4);
  double saved = 0;
  for (const LayerTile& tile : tiling.chain) {
    const Nest& update = tile.layer->nests.update;
    for (const Memlet& read : update.Reads()) {
      if (sdfg[read.container].role != Role::kConstant) continue;
      saved -= kCyclesPerWeightByte * static_cast<double>(tasks) *
               static_cast<double>(Typical(sdfg[read.container].ByteCount()));
    }
    const Dimensions& box = tile.producers.back().dimensions;
    const int64_t computed = tiling.Count(box, 0) +
                             tiling.Count(box, strips / 2) * (strips - 2) +
                             tiling.Count(box, strips - 1);
    const double again = static_cast<double>(images * computed) /
                             static_cast<double>(TypicalCount(update.Kept())) -
                         1;
    const int64_t lanes = target.Lanes(update.tasklet.value.dtype());
    saved -= static_cast<double>(TypicalCount(update.dimensions)) /
             static_cast<double>(2 * lanes) * std::max(again, 0.0);
    if (tile.elements.empty()) continue;

    const Container& result = sdfg[tile.output()];
    room -=
        ByteSize(result.dtype) * tiling.Count(tile.elements, (strips - 1) / 2);
    saved += kCyclesPerSpilledByte *
             static_cast<double>(Typical(result.ByteCount()));
  }
  return room < 0 || tasks < kLeastTasks ? 0 : saved;
}

// The best tiling of each chain that ends in `last` and pays, the best first.
std::vector<Tiling> FindTilings(const Sdfg& sdfg, const Usage& usage,
                                const Layers& layers,
                                const WholeReduction& last,
                                const Target& target) {
  const auto can_wait = [&](size_t position) {
    return usage.CanDelay(sdfg.body[position], position, last.finish);
  };
  Dimensions outer = last.nests.update.Kept();
  SortByStride(sdfg, last.nests.finish.tasklet.output, outer);
  outer.insert(outer.begin(), MakeDimension("no image", 1));
  std::vector<Tiling> tilings;
  for (size_t i = 1; i < 3 && i + 1 < outer.size(); ++i) {
    const Dimension& image = outer[i - 1];
    const Dimension& row = outer[i];
    const int64_t height = row.end.AsConstant().value_or(0);
    if (height == 0) continue;
    Nest rows = last.nests.finish;
    const SymInt which = MakeIterator(kImage, 0, image.end);
    std::ranges::replace(rows.dimensions, image,
                         Dimension{image.iterator, which, which + 1});
    std::ranges::replace(
        rows.dimensions, row,
        Dimension{row.iterator, MakeIterator(kFirst, 0, height),
                  MakeIterator(kEnd, 1, height + 1)});
    Tiling tiling{image, row};
    for (std::optional tile = LayerTile{{.producers = {rows}}, &last};
         tile && SuitsTasks(sdfg, *tile);) {
      tiling.chain.push_back(*tile);
      Tiling best = tiling;
      for (tiling.size = 1; tiling.chain.size() > 1 &&
                            tiling.size <= std::min(height, kMaxRowsTried);
           ++tiling.size) {
        // A last strip of another size needs code of its own.
        const double saved = SavedCycles(sdfg, tiling, target) *
                             (height % tiling.size == 0 ? 1 : 0.8);
        if (saved <= best.saved_cycles) continue;
        best.size = tiling.size;
        best.saved_cycles = saved;
      }
      if (best.saved_cycles > 0) tilings.push_back(std::move(best));
      if (tiling.chain.size() == kMaxLayers) break;
      tile = LayerBefore(sdfg, usage, layers, *tile, target);
      if (tile &&
          !(can_wait(tile->layer->update) && can_wait(tile->layer->finish))) {
        break;
      }
    }
  }
  std::ranges::stable_sort(tilings, std::greater{}, &Tiling::saved_cycles);
  return tilings;
}

// Writes the code of one task.
class TaskWriter {
 public:
  TaskWriter(Sdfg& sdfg, const Tiling& tiling, const ScheduleOptions& options,
             const Bindings& task)
      : sdfg_(sdfg),
        tiling_(tiling),
        options_(options),
        image_(task.at(KernelVariable("image"))),
        strip_(task.at(KernelVariable("strip"))) {}

  absl::StatusOr<Body> Run() && {
    for (const LayerTile& tile : tiling_.chain | std::views::drop(1)) {
      Shape shape(tile.elements.size(), 1);
      for (int64_t strip = 0; strip < tiling_.Strips(); ++strip) {
        const Shape extents = tiling_.Extents(tile.elements, strip);
        for (size_t i = 0; i < shape.size(); ++i) {
          shape[i] = Max(shape[i], extents[i]);
        }
      }
      locals_.push_back(AddLocal(sdfg_, tile.output(), "strip", shape));
      sdfg_[locals_.back()].layout.order = sdfg_[tile.output()].layout.order;
    }
    for (const LayerTile& tile : std::views::reverse(tiling_.chain)) {
      for (const Nest& producer : tile.producers) {
        RETURN_IF_ERROR(Add(producer, &producer == &tile.producers.back()
                                          ? tile.layer
                                          : nullptr));
      }
    }
    return Body{MapNode({}, std::move(body_), locals_)};
  }

 private:
  // Strips at the edges have fewer rows, or have borders. Each run of equal
  // strips gets its own code, in which all extents are constants.
  absl::Status Add(const Nest& tile, const WholeReduction* layer) {
    const auto form_of = [&](int64_t strip) {
      return std::pair(Substitute(tile.guard, tiling_.At(strip)),
                       tiling_.Extents(tile.dimensions, strip));
    };
    for (int64_t begin = 0, end = 0; begin < tiling_.Strips(); begin = end) {
      const auto form = form_of(begin);
      while (end < tiling_.Strips() && form_of(end) == form) ++end;
      const auto& [guard, extents] = form;
      if (guard.never() || std::ranges::any_of(extents, [](const SymInt& n) {
            return n.Bounds().max < 1;
          })) {
        continue;
      }
      ASSIGN_OR_RETURN(Node code, Schedule(tile, layer, extents,
                                           MakeIterator("@strip", begin, end)));
      const Predicate applies =
          InRange(strip_, begin, end) && Substitute(guard, {{kImage, image_}});
      body_.push_back(
          applies.always()
              ? std::move(code)
              : Node{Branch{Scalar::Holds(applies), {code}}, code.location});
    }
    return absl::OkStatus();
  }

  // The range of `strip` settles the minima and maxima in the tiles' bounds.
  absl::StatusOr<Node> Schedule(const Nest& tile, const WholeReduction* layer,
                                const Shape& extents, const Symbol& strip) {
    const auto in_task = [&](Nest nest) {
      Bindings from_zero;
      for (size_t i = 0; const Dimension& box : tile.dimensions) {
        Dimension& own = *std::ranges::find(nest.dimensions, box.iterator,
                                            &Dimension::iterator);
        own = MakeDimension(box.iterator.name, extents[i++]);
        from_zero[box.iterator.name] = box.begin + own.iterator;
      }
      Node node = {Substitute(nest.tasklet, from_zero)};
      EditEachMemlet(node, [&](Memlet& memlet, Access) { UseLocals(memlet); });
      nest.tasklet =
          Substitute(Substitute(*node.As<Tasklet>(), tiling_.At(strip)),
                     {{strip.name, strip_}, {kImage, image_}});
      nest.guard = {};
      return nest;
    };
    Body nests = {ToNode(sdfg_, in_task(tile))};
    std::vector<ContainerId> scratch;
    if (layer != nullptr) {
      Reduction part = {in_task(layer->nests.start),
                        in_task(layer->nests.update), in_task(tile)};
      auto& [start, update, finish] = part;
      Memlet sums = AddStage(sdfg_, layer->nests.start.tasklet.output.container,
                             "part", CoordinatesOf(start.dimensions));
      scratch.push_back(sums.container);
      ReplaceRead(finish, start.tasklet.output,
                  Scalar::Read(sums, sdfg_[sums.container].dtype));
      start.tasklet.output = sums;
      sums.reduction = update.tasklet.output.reduction;
      update.tasklet.output = sums;
      nests = {ToNode(sdfg_, start), ToNode(sdfg_, update),
               ToNode(sdfg_, finish)};
    }
    std::vector<Symbol> outer = SymbolsOf(image_);
    Append(outer, SymbolsOf(strip_));
    return ScheduleSubprogram(sdfg_, std::move(nests), outer, scratch,
                              options_);
  }

  void UseLocals(Memlet& memlet) const {
    for (size_t i = 1; i < tiling_.chain.size(); ++i) {
      if (memlet.container != tiling_.chain[i].output()) continue;
      memlet.container = locals_[i - 1];
      for (size_t axis = 0; SymInt& subscript : memlet.subscripts) {
        subscript = subscript - tiling_.chain[i].elements[axis++].begin;
      }
    }
  }

  Sdfg& sdfg_;
  const Tiling& tiling_;
  const ScheduleOptions& options_;
  const SymInt image_;
  const SymInt strip_;
  std::vector<ContainerId> locals_;  // For all layers but the last.
  Body body_;
};

absl::StatusOr<Body> Fuse(Sdfg& sdfg, const Tiling& tiling,
                          const ScheduleOptions& options) {
  LoopPlan task = LoopPlan::Run(0);
  task.kernel = [&](const Bindings& where) {
    return TaskWriter(sdfg, tiling, options, where).Run();
  };
  const LoopPlan plan =
      std::move(task).In({{"image", tiling.image.iterator, Schedule::kParallel},
                          {"strip", FloorDiv(tiling.row.iterator, tiling.size),
                           Schedule::kParallel}});
  ASSIGN_OR_RETURN(Body kernel,
                   ApplyPlan(sdfg, {tiling.chain[0].layer->nests.finish}, plan,
                             {}, options.float_mode));
  // The layers' own schedules may add to the locals that were planned.
  SymInt bytes = 0;
  for (const ContainerId id : ContainersOf(MapNode({}, kernel))) {
    if (sdfg[id].role == Role::kLocal) bytes = bytes + sdfg[id].ByteCount();
  }
  if (bytes.valid() && bytes.Bounds().max <= kMaxLocalBytes * 3 / 2) {
    return kernel;
  }
  return Unsupported("a strip of its layers would not stay in the cache");
}

}  // namespace

void FuseLayers(Sdfg& sdfg, const ScheduleOptions& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  Layers layers;
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    if (auto layer = FindWholeReduction(sdfg, usage, edits, position)) {
      layers.insert_or_assign(layer->finish, *layer);
    }
  }
  for (const WholeReduction& last :
       std::views::reverse(layers) | std::views::values) {
    if (edits.IsErased(last.update)) continue;
    const std::vector<Tiling> tilings =
        FindTilings(sdfg, usage, layers, last, options.target);
    if (tilings.empty()) continue;
    std::vector<Candidate<const Tiling*>> candidates;
    KernelForm form = FormOf(sdfg, {last.nests.update});
    for (const Tiling& tiling : tilings) {
      candidates.push_back(
          {absl::StrCat(tiling.chain.size(), " layers"), &tiling});
      for (const LayerTile& tile : tiling.chain) {
        PositionAfterAdding(form.locations, tile.layer->nests.update.location);
      }
    }
    candidates.push_back({"apart", nullptr});
    const Tiling* tiling =
        Choose(options.chooser, "depth first", form, std::move(candidates));
    if (tiling == nullptr) continue;

    const size_t mark = options.remarks.Mark();
    absl::StatusOr<Body> kernel = Fuse(sdfg, *tiling, options);
    if (!kernel.ok()) {
      options.remarks.TakeSince(mark);
      options.remarks.Missed(Topic::kFused, last.nests.update.location,
                             kernel.status().message());
      continue;
    }
    std::vector<SourceLocation> places;
    for (const LayerTile& tile : std::views::reverse(tiling->chain)) {
      PositionAfterAdding(places, tile.layer->nests.update.location);
      PositionAfterAdding(places, tile.layer->nests.finish.location);
    }
    for (const SourceLocation& place : places) {
      std::vector<SourceLocation> others = places;
      std::erase(others, place);
      options.remarks.Done(Topic::kFused, place, "runs depth first with ",
                           others);
      options.remarks.Done(Topic::kParallel, place,
                           Typical(tiling->image.end) * tiling->Strips(),
                           " strips of rows for the threads");
    }
    for (const LayerTile& tile : tiling->chain) {
      tile.layer->Replace(edits, {});
      if (tile.layer == &last) continue;
      for (const size_t writer : usage.Writers(tile.output())) {
        edits.Erase(writer);
      }
    }
    edits.Replace(last.finish, *std::move(kernel));
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
