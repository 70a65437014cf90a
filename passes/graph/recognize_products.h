#ifndef POLYLOOM_PASSES_GRAPH_RECOGNIZE_PRODUCTS_H_
#define POLYLOOM_PASSES_GRAPH_RECOGNIZE_PRODUCTS_H_

#include <array>
#include <optional>
#include <string>

#include "passes/graph/pattern_site.h"
#include "sdfg/node.h"

namespace polyloom {

// The sum over `terms` of factors[0] * factors[1], which are reads.
struct DotProduct {
  Dimension terms;
  std::array<Scalar, 2> factors;
};

// The element at `indices` of the result of `call`, if that is a "matmul" or an
// "einsum" that sums over one axis of two operands. Its iterator gets `name`.
std::optional<DotProduct> AsDotProduct(const Site& site,
                                       const LibraryNode& call,
                                       const Indices& indices,
                                       std::string name);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_RECOGNIZE_PRODUCTS_H_
