#ifndef POLYLOOM_COMPILER_IMPORT_H_
#define POLYLOOM_COMPILER_IMPORT_H_

#include <map>
#include <string>

#include "absl/status/statusor.h"
#include "frontends/onnx/options.h"
#include "sdfg/sdfg.h"

namespace polyloom {

struct ImportOptions {
  // The sizes that an ONNX model's dynamic dimensions may have, by name.
  std::map<std::string, Interval> dimensions;
  // What is known of ONNX's newer opsets.
  LastChange last_change;
};

// Reads a valid graph with the frontend that the extension of `path` calls for.
// The error names the file.
absl::StatusOr<Sdfg> Import(const std::string& path,
                            const ImportOptions& options = {});

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_IMPORT_H_
