#ifndef POLYLOOM_PASSES_GPU_VENDOR_LAYER_H_
#define POLYLOOM_PASSES_GPU_VENDOR_LAYER_H_

#include <optional>

#include "passes/graph/pattern_site.h"
#include "sdfg/ops/dense_forms.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// A product or a convolution, with what a vendor's library may do on the way
// out: add a bias and a residual, apply an activation, round, and store the
// result in another shape.
struct VendorLayer {
  LibraryNode call;
  View output;
  // The element of the call's result that each one of `output` is made of.
  Indices subscripts;
  // These two have the type of `output`.
  std::optional<View> bias;  // Along the last axis, if the call has none.
  // Its elements follow each other as those of the call's result.
  std::optional<View> residual;
  Activation activation = Activation::kNone;
  SourceLocation location;

  bool HasEpilogue() const {
    return bias || residual || activation != Activation::kNone;
  }
};

// The layer that ends at `site`. If that stores halves, the steps of the
// epilogue may have rounded to them too.
std::optional<VendorLayer> MatchVendorLayer(const Site& site);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_VENDOR_LAYER_H_
