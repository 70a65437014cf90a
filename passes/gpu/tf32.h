#ifndef POLYLOOM_PASSES_GPU_TF32_H_
#define POLYLOOM_PASSES_GPU_TF32_H_

#include <functional>

#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// Users allow TF32 for products and for convolutions apart, and as nests the
// two look alike. So this tells them by their sources in `sdfg`, which still
// has its library nodes. A source of both kinds needs both permissions.
std::function<bool(const SourceLocation&)> WhereTf32IsAllowed(
    const Sdfg& sdfg, bool in_products, bool in_convolutions);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_TF32_H_
