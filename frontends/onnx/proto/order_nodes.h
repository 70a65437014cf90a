#ifndef POLYLOOM_FRONTENDS_ONNX_PROTO_ORDER_NODES_H_
#define POLYLOOM_FRONTENDS_ONNX_PROTO_ORDER_NODES_H_

#include "absl/status/status.h"
#include "frontends/onnx/model.h"

namespace polyloom::onnx {

// Puts each node behind those that it needs, keeping the order otherwise. Drops
// the nodes that no output needs, and finds the graph's captures. Fails on a
// cycle, and on a value that is defined twice.
absl::Status OrderNodes(Graph& graph);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_PROTO_ORDER_NODES_H_
