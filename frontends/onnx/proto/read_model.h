#ifndef POLYLOOM_FRONTENDS_ONNX_PROTO_READ_MODEL_H_
#define POLYLOOM_FRONTENDS_ONNX_PROTO_READ_MODEL_H_

#include <filesystem>
#include <string_view>

#include "absl/status/statusor.h"
#include "frontends/onnx/model.h"

namespace polyloom::onnx {

absl::StatusOr<Model> ReadModel(const std::filesystem::path& path);

// The same for the bytes of a ModelProto. External data needs its `path`.
absl::StatusOr<Model> ParseModel(std::string_view bytes,
                                 const std::filesystem::path& path = {});

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_PROTO_READ_MODEL_H_
