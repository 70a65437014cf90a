#ifndef POLYLOOM_COMPILER_IMPORT_H_
#define POLYLOOM_COMPILER_IMPORT_H_

#include <string>

#include "absl/status/statusor.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Reads a valid graph with the frontend that the extension of `path` calls for.
// The error names the file.
absl::StatusOr<Sdfg> Import(const std::string& path);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_IMPORT_H_
