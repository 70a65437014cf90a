#ifndef POLYLOOM_SDFG_OPS_REPLACE_H_
#define POLYLOOM_SDFG_OPS_REPLACE_H_

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sdfg/ops/operator.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// As ExpandLibraryNodes(), with other definitions: `replace` gives the values
// of a node's outputs from its inputs, or none to keep the node.
using Replacement = absl::FunctionRef<Results(const LibraryNode&, Operands)>;
absl::Status ReplaceLibraryNodes(Sdfg& sdfg, Replacement replace);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_REPLACE_H_
