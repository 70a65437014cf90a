#include "compiler/import.h"

#include <string>

#include "absl/strings/match.h"
#include "compiler/files.h"
#include "frontends/onnx/import_onnx.h"
#include "frontends/torch/import_pt2.h"
#include "sdfg/io/json.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom {

absl::StatusOr<Sdfg> Import(const std::string& path,
                            const ImportOptions& options) {
  if (absl::EndsWithIgnoreCase(path, ".onnx")) {
    return ImportOnnx(path, {.dimensions = options.dimensions,
                             .last_change = options.last_change});
  }
  if (!options.dimensions.empty()) {
    return Invalid(path, ": only an .onnx file has dimensions to bound");
  }
  if (absl::EndsWithIgnoreCase(path, ".pt2")) return ImportPt2(path);
  if (!absl::EndsWithIgnoreCase(path, ".sdfg.json")) {
    return Invalid(path, ": expected a .pt2, .onnx or .sdfg.json file");
  }
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  ASSIGN_OR_RETURN(Sdfg sdfg, At(path, FromJson(text)));
  RETURN_IF_ERROR(At(path, Validate(sdfg)));
  return sdfg;
}

}  // namespace polyloom
