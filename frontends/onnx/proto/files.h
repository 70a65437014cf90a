#ifndef POLYLOOM_FRONTENDS_ONNX_PROTO_FILES_H_
#define POLYLOOM_FRONTENDS_ONNX_PROTO_FILES_H_

// The files of a model: its own, and those with its external data.

#include <cstdint>
#include <filesystem>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "frontends/onnx/model.h"
#include "sdfg/array.h"

namespace polyloom::onnx {

// Its bytes.
absl::StatusOr<Array> ReadModelFile(const std::filesystem::path& path);

// Fills `array` from where the `entries` of a tensor say. That must be within
// the folder of `model`, which is empty for a model that has no file.
// `taken` counts the bytes that the model has read of each file.
absl::Status ReadExternalData(const std::filesystem::path& model,
                              const ByName<std::string>& entries,
                              ByName<int64_t>& taken, Array& array);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_PROTO_FILES_H_
