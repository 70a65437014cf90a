#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_LOWER_MODEL_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_LOWER_MODEL_H_

#include "absl/status/statusor.h"
#include "frontends/onnx/model.h"
#include "frontends/onnx/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::onnx {

// Gives a valid graph, whose inputs and outputs have the model's names. The
// error lists all operators that are not supported.
absl::StatusOr<Sdfg> LowerModel(const Model& model, const OnnxOptions& options);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_LOWER_MODEL_H_
