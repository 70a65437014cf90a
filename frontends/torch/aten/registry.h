#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_REGISTRY_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_REGISTRY_H_

#include <map>
#include <string>

#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/schema.h"

namespace polyloom::torch {

struct Overload {
  Lowering lowering;
  Schema schema;
  // Whether the result is written to the first argument.
  bool in_place = false;
  // Whether it is the in-place or the copying form of another.
  bool derived = false;
};

// Every supported overload, by a name such as "relu" or "add_.Tensor".
const std::map<std::string, Overload>& Registry();

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_REGISTRY_H_
