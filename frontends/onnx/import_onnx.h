#ifndef POLYLOOM_FRONTENDS_ONNX_IMPORT_ONNX_H_
#define POLYLOOM_FRONTENDS_ONNX_IMPORT_ONNX_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/onnx/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Reads a model and its external data. The error names the file.
absl::StatusOr<Sdfg> ImportOnnx(const std::filesystem::path& path,
                                const OnnxOptions& options = {});

// The same for a serialized ModelProto, which holds all of its data.
absl::StatusOr<Sdfg> ImportOnnxBytes(std::string_view bytes,
                                     const OnnxOptions& options = {});

}  // namespace polyloom

#endif  // POLYLOOM_FRONTENDS_ONNX_IMPORT_ONNX_H_
