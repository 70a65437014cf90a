#ifndef POLYLOOM_FRONTENDS_TORCH_PT2_LOCATION_H_
#define POLYLOOM_FRONTENDS_TORCH_PT2_LOCATION_H_

#include <string>
#include <string_view>

#include "sdfg/node.h"

namespace polyloom::torch {

// The innermost frame of `stack_trace` outside PyTorch itself, labelled with
// the path of the innermost module of `module_stack`, or else with `name`.
SourceLocation ParseLocation(std::string_view stack_trace,
                             std::string_view module_stack, std::string name);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_PT2_LOCATION_H_
