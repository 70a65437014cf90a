#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_LOWER_GRAPH_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_LOWER_GRAPH_H_

#include <cstddef>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"
#include "sdfg/sdfg.h"

namespace polyloom::torch {

// For each input whose strides may change what eager does, by its position, the
// name and the place of a call that makes it so.
using StrideObservers = std::map<size_t, std::string>;

// Turns each call into a view, a library node or a map. The error lists every
// call that is not supported, with its place in the user's source.
//
// The result does what eager does if the inputs that are among `observers` have
// the strides of their examples.
absl::StatusOr<Sdfg> LowerGraph(const Graph& graph, StrideObservers& observers);

// Why LowerGraph() would refuse calls, by their positions in `graph.calls`.
std::map<size_t, std::string> FindUnsupported(const Graph& graph);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_LOWER_GRAPH_H_
