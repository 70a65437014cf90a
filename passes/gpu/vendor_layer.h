#ifndef POLYLOOM_PASSES_GPU_VENDOR_LAYER_H_
#define POLYLOOM_PASSES_GPU_VENDOR_LAYER_H_

#include <optional>

#include "passes/graph/pattern_site.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// A product or a convolution, with what a vendor's library can do on the way
// out: add a bias, round, and store the result in another shape.
struct VendorLayer {
  LibraryNode call;
  View output;
  // The element of the call's result that each one of `output` is made of.
  Indices subscripts;
  std::optional<View> bias;  // Along the last axis. It may be of halves.
  SourceLocation location;
};

// The layer that ends at `site`.
std::optional<VendorLayer> MatchVendorLayer(const Site& site);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_VENDOR_LAYER_H_
