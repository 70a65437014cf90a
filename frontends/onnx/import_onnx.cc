#include "frontends/onnx/import_onnx.h"

#include <filesystem>
#include <string_view>

#include "frontends/onnx/lowering/lower_model.h"
#include "frontends/onnx/proto/read_model.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<Sdfg> ImportOnnx(const std::filesystem::path& path,
                                const OnnxOptions& options) {
  ASSIGN_OR_RETURN(const onnx::Model model,
                   At(path.string(), onnx::ReadModel(path)));
  ASSIGN_OR_RETURN(Sdfg sdfg,
                   At(path.string(), onnx::LowerModel(model, options)));
  sdfg.name = path.stem().string();
  return sdfg;
}

absl::StatusOr<Sdfg> ImportOnnxBytes(std::string_view bytes,
                                     const OnnxOptions& options) {
  ASSIGN_OR_RETURN(const onnx::Model model, onnx::ParseModel(bytes));
  return onnx::LowerModel(model, options);
}

}  // namespace polyloom
