#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_LOWER_GRAPH_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_LOWER_GRAPH_H_

#include <cstddef>
#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"
#include "sdfg/sdfg.h"

namespace polyloom::torch {

// Turns each call into a view, a library node or a map. The error lists every
// call that is not supported, with its place in the user's source.
//
// The result does what eager does on inputs with the examples' strides. If
// other strides may make a difference, `stride_observer` is set to the place
// and the name of the first call that shows it.
absl::StatusOr<Sdfg> LowerGraph(const Graph& graph,
                                std::string& stride_observer);

// Why LowerGraph() would refuse calls, by their positions in `graph.calls`.
std::map<size_t, std::string> FindUnsupported(const Graph& graph);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_LOWER_GRAPH_H_
