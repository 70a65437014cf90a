#ifndef POLYLOOM_SDFG_OPS_EXPAND_H_
#define POLYLOOM_SDFG_OPS_EXPAND_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sdfg/node.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Checks that the operator exists, takes the node's inputs and attributes, and
// gives results of the types of its outputs.
absl::Status ValidateLibraryNode(const Sdfg& sdfg, const LibraryNode& node);

// Replaces every library node, at any depth, by the maps that define it. They
// get the node's location. On failure `sdfg` stays as it was.
absl::Status ExpandLibraryNodes(Sdfg& sdfg);
// The same, but for the calls at the top level that a target will `keep`.
absl::Status ExpandLibraryNodesExcept(
    Sdfg& sdfg, absl::FunctionRef<bool(const Node&)> keep);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_EXPAND_H_
