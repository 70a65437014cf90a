#ifndef POLYLOOM_COMPILER_CACHE_CACHE_H_
#define POLYLOOM_COMPILER_CACHE_CACHE_H_

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "compiler/library_files.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Compiled libraries on disk, which any number of processes may share.
//
// An entry is one file, named by its key. Its weights are another, named by
// their digest, so that entries with equal weights share it. Files appear only
// by renaming and never change, so there are no locks to be left held. Both are
// checked when read, and a damaged one counts as missing.
struct Cache {
  // As $POLYLOOM_CACHE and $POLYLOOM_CACHE_MEGABYTES say.
  static absl::StatusOr<Cache> FromEnvironment();

  // Since it holds code that will run, it is not used if anyone but this user
  // has access.
  std::filesystem::path folder;
  // Beyond this, the files that were used longest ago go. 0 turns it off.
  int64_t most_bytes = 0;
};

// Compile(), unless the cache has the result. Trouble with the cache is never
// more than a remark. An `origin` takes the place of the graph and the metadata
// in the key, so it has to name all that those were made from.
absl::StatusOr<LibraryFiles> CompileCached(Sdfg sdfg,
                                           const CompileOptions& options,
                                           const Cache& cache,
                                           std::string_view origin = {});
// The same with the environment's cache.
absl::StatusOr<LibraryFiles> CompileCached(Sdfg sdfg,
                                           const CompileOptions& options);

// What was compiled with this `origin`, for a caller that has no graph yet.
absl::StatusOr<std::optional<LibraryFiles>> FindCached(
    std::string_view origin, const CompileOptions& options, const Cache& cache);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CACHE_CACHE_H_
