#ifndef POLYLOOM_FRONTENDS_TORCH_SCRIPT_TRANSLATE_SCRIPT_H_
#define POLYLOOM_FRONTENDS_TORCH_SCRIPT_TRANSLATE_SCRIPT_H_

#include "frontends/torch/aten/graph.h"

namespace polyloom::torch {

// Turns the nodes of TorchScript into the calls that LowerGraph() takes.
//
// Each call of `script` is a node as it stands. Its `op` is the kind and the
// overload, as in "aten::add.int" and "prim::If". `positional` has its inputs,
// of which those of type Tensor are TensorNames. `arguments` has them by their
// names in the schema, and has the node's attributes. `returns_list` says
// whether its one output is a list.
Graph TranslateScript(Graph script);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_SCRIPT_TRANSLATE_SCRIPT_H_
