#include "passes/fusion/layer_chain.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// The only axis of `memlet` whose subscript uses `dimension`.
std::optional<int> AxisOf(const Memlet& memlet, const Dimension& dimension) {
  const auto uses = [&](const SymInt& subscript) {
    return Uses(subscript, dimension.iterator.name);
  };
  if (std::ranges::count_if(memlet.subscripts, uses) != 1) return std::nullopt;
  return std::ranges::find_if(memlet.subscripts, uses) -
         memlet.subscripts.begin();
}

std::optional<RowWindow> WindowOf(const Nest& update, const Memlet& read,
                                  const Dimension& row) {
  const std::optional<int> axis = AxisOf(read, row);
  if (!axis) return std::nullopt;
  const SymInt& subscript = read.subscripts[*axis];
  const int64_t stride = Coefficient(subscript, row.iterator.name).value_or(0);
  const Interval taps = (subscript - stride * row.iterator).Bounds();
  if (stride < 1 || !taps.bounded()) return std::nullopt;
  for (const Dimension& other : update.Kept()) {
    if (other != row && Uses(subscript, other.iterator.name)) {
      return std::nullopt;
    }
  }
  return RowWindow{*axis, stride, taps.min, taps.max};
}

// The dimension that `axis` of the nest's output runs along, and by how much
// that is shifted.
std::optional<std::pair<Dimension, int64_t>> Along(const Nest& nest, int axis) {
  const Memlet& output = nest.tasklet.output;
  Dimensions candidates = {MakeDimension("no row", 1)};
  for (const Dimension& dimension : nest.dimensions) {
    if (AxisOf(output, dimension) == axis) candidates.push_back(dimension);
  }
  for (const Dimension& dimension : candidates) {
    const std::optional<int64_t> shift =
        (output.subscripts[axis] - dimension.iterator).AsConstant();
    if (shift) return std::pair(dimension, *shift);
  }
  return std::nullopt;
}

std::optional<RowWriter> AsRowWriter(const Sdfg& sdfg, const Nest& nest,
                                     size_t position,
                                     const ChainedLayer& layer) {
  const auto rows = Along(nest, layer.window.axis);
  if (!rows || !rows->first.end.AsConstant()) return std::nullopt;
  RowWriter writer{nest, position, rows->first, rows->second};
  if (!layer.image_axis) return writer;
  const auto images = Along(nest, *layer.image_axis);
  const Shape& shape = sdfg[nest.tasklet.output.container].shape;
  if (!images || images->first.end != shape[*layer.image_axis]) {
    return std::nullopt;
  }
  writer.image = images->first;
  return writer;
}

// The reduction that ends in the node at `position`.
std::optional<WholeReduction> EndingAt(const Sdfg& sdfg, const Usage& usage,
                                       const BodyEdits& edits,
                                       size_t position) {
  std::vector<size_t> updates = {position};
  for (const ContainerId id :
       ContainersOf(sdfg.body[position], Access::kRead)) {
    if (!usage.Writers(id).empty()) {
      updates.push_back(*usage.Writers(id).rbegin());
    }
  }
  for (const size_t update : updates) {
    if (edits.IsErased(update)) continue;
    std::optional<WholeReduction> whole =
        FindWholeReduction(sdfg, usage, edits, update);
    if (whole && whole->finish == position) return whole;
  }
  return std::nullopt;
}

std::optional<ChainedLayer> LayerBefore(const Sdfg& sdfg, const Usage& usage,
                                        const BodyEdits& edits,
                                        const ChainedLayer& next) {
  const Nest& consumer = next.whole.nests.update;
  const std::optional<Memlet> read = LargestRead(sdfg, consumer);
  if (!read) return std::nullopt;
  const ContainerId id = read->container;
  const Usage::Positions& writers = usage.Writers(id);
  if (sdfg[id].role != Role::kTemporary || usage.Readers(id).size() != 1 ||
      std::ranges::count(consumer.Reads(), id, &Memlet::container) != 1 ||
      writers.empty() || *writers.rbegin() >= next.whole.update) {
    return std::nullopt;
  }
  const auto whole = EndingAt(sdfg, usage, edits, *writers.rbegin());
  const auto window = WindowOf(consumer, *read, next.finish.row);
  if (!whole || !window) return std::nullopt;
  ChainedLayer layer{
      .whole = *whole, .finish = {whole->nests.finish}, .window = *window};
  if (const std::optional<Dimension>& image = next.finish.image) {
    layer.image_axis = AxisOf(*read, *image);
    if (!layer.image_axis ||
        read->subscripts[*layer.image_axis] != image->iterator) {
      return std::nullopt;
    }
  }
  const auto finish =
      AsRowWriter(sdfg, whole->nests.finish, whole->finish, layer);
  if (!finish) return std::nullopt;
  layer.finish = *finish;
  for (const size_t position : writers) {
    if (position == whole->start || position == whole->finish) continue;
    const std::optional<Nest> fill = AsNest(sdfg.body[position]);
    if (!fill || fill->IsReduction() || !fill->Reads().empty()) {
      return std::nullopt;
    }
    const auto border = AsRowWriter(sdfg, *fill, position, layer);
    if (!border) return std::nullopt;
    layer.borders.push_back(*border);
  }
  return layer;
}

}  // namespace

LayerChain FindLayerChain(const Sdfg& sdfg, const Usage& usage,
                          const BodyEdits& edits, const WholeReduction& last,
                          const Dimension& row,
                          const std::optional<Dimension>& image,
                          size_t length) {
  LayerChain chain = {{last, {last.nests.finish, last.finish, row, 0, image}}};
  const auto can_wait = [&](size_t position) {
    return usage.CanDelay(sdfg.body[position], position, last.finish);
  };
  while (chain.size() < length) {
    std::optional<ChainedLayer> layer =
        LayerBefore(sdfg, usage, edits, chain.back());
    if (!layer || !can_wait(layer->whole.update) ||
        !can_wait(layer->whole.finish)) {
      break;
    }
    chain.push_back(*std::move(layer));
  }
  return chain;
}

}  // namespace polyloom
