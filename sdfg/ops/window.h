#ifndef POLYLOOM_SDFG_OPS_WINDOW_H_
#define POLYLOOM_SDFG_OPS_WINDOW_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/attributes.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::ops {

// How a window slides along one spatial axis.
struct WindowAxis {
  SymInt input;  // The size of the axis.
  SymInt taps;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // Padding.
  int64_t after = 0;
  bool ceil_mode = false;
  SymInt output;  // The number of positions.

  // The index into the unpadded input of a tap at a position.
  SymInt Source(const SymInt& position, const SymInt& tap) const {
    return position * stride + tap * dilation - before;
  }
};
using Window = std::vector<WindowAxis>;

// The window of `taps` over the last axes of `shape`, as the attributes
// "stride", "dilation", "padding" and "ceil_mode" describe it.
absl::StatusOr<Window> ReadWindow(const Shape& shape, const Shape& taps,
                                  const Attributes& attributes);

// The view [leading..., positions..., taps...] of x [leading..., spatial...],
// with `fill` where a tap lies outside.
Tensor Unfold(const Tensor& x, const Window& window, Literal fill);

// The adjoint of that: adds each element of `patches` to the one that it stands
// for. The positions are those of `patches`.
Tensor Fold(const Tensor& patches, const Window& window);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_WINDOW_H_
