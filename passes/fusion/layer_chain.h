#ifndef POLYLOOM_PASSES_FUSION_LAYER_CHAIN_H_
#define POLYLOOM_PASSES_FUSION_LAYER_CHAIN_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/contraction/reduction_ends.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// How a layer's result is read by the next layer: for row r of that one, at the
// rows stride*r + first to stride*r + last of `axis`.
struct RowWindow {
  int axis = 0;
  int64_t stride = 1;
  int64_t first = 0;
  int64_t last = 0;
};

// A nest that writes the rows `shift` + `row` of a layer's result. Where it
// writes just one, `row` has extent 1.
struct RowWriter {
  Nest nest;
  size_t position = 0;
  Dimension row;
  int64_t shift = 0;
  std::optional<Dimension> image;
};

struct ChainedLayer {
  WholeReduction whole;
  RowWriter finish;
  // The rest is of layers that have a next one.
  std::vector<RowWriter> borders;
  RowWindow window;
  std::optional<int> image_axis;

  ContainerId output() const { return finish.nest.tasklet.output.container; }
};

// Reductions of which each is the only reader of the one before, and needs only
// nearby rows of the same image. The last comes first.
using LayerChain = std::vector<ChainedLayer>;

// The longest chain of at most `length` layers that ends in `last`, and whose
// layers can all wait until then. `row` and `image` are kept dimensions of it.
LayerChain FindLayerChain(const Sdfg& sdfg, const Usage& usage,
                          const BodyEdits& edits, const WholeReduction& last,
                          const Dimension& row,
                          const std::optional<Dimension>& image, size_t length);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_FUSION_LAYER_CHAIN_H_
