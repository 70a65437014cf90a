#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_CHECK_MODEL_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_CHECK_MODEL_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "frontends/onnx/lowering/obstacles.h"
#include "frontends/onnx/model.h"
#include "frontends/onnx/options.h"

namespace polyloom::onnx {

// Counts the nodes that a model can reach, a function's once for each call.
// Fails if they are too many or lie too deep. Adds the operators that are not
// supported to `obstacles`.
absl::StatusOr<int64_t> CheckModel(const Model& model,
                                   const LastChange& last_change,
                                   Obstacles& obstacles);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_CHECK_MODEL_H_
