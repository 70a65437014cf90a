#ifndef POLYLOOM_PASSES_ALGORITHMS_WINDOW_PRODUCT_H_
#define POLYLOOM_PASSES_ALGORITHMS_WINDOW_PRODUCT_H_

#include <array>
#include <cstdint>
#include <optional>

#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"
#include "targets/cpu.h"

namespace polyloom {

// A contraction in float32 that slides constant weights of 3x3 taps over
// images of a fixed size, one element at a time.
struct WindowProduct {
  Memlet pixels;
  Memlet weights;
  // Of extent 1 where the nest lacks them.
  Dimension image = MakeDimension("no image", 1);
  Dimension group = MakeDimension("no group", 1);
  Dimension filter;
  Dimension channel;
  // Down and across.
  std::array<Dimension, 2> position;
  std::array<Dimension, 2> tap;

  // How many tiles of `size` positions cover an axis, and all images.
  int64_t TilesAlong(int axis, int64_t size) const;
  SymInt Tiles(int64_t size) const;
};

std::optional<WindowProduct> MatchWindowProduct(const Sdfg& sdfg,
                                                const Nest& nest,
                                                const Target& target);

// The time that it takes in Winograd's tiles of `size` x `size` results, or
// directly if `size` is 1.
double WindowProductCycles(const Sdfg& sdfg, const WindowProduct& product,
                           int64_t size, const Target& target);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ALGORITHMS_WINDOW_PRODUCT_H_
