#ifndef POLYLOOM_COMPILER_CACHE_KEY_H_
#define POLYLOOM_COMPILER_CACHE_KEY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The digest of a graph with its weights.
std::string OriginOf(const Sdfg& sdfg);

// The digest of all that a compiled library depends on: the graph with its
// weights, the options, the processors that they name, and this compiler's own
// code.
absl::StatusOr<std::string> CacheKey(const Sdfg& sdfg,
                                     const CompileOptions& options);
// The same, where `origin` stands for the graph and the metadata.
absl::StatusOr<std::string> CacheKey(std::string_view origin,
                                     const CompileOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CACHE_KEY_H_
