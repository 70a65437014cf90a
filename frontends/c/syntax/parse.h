#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_PARSE_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_PARSE_H_

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Parses a file with Clang, whose driver takes `flags`: as C, unless they have
// -xc++. The error holds the diagnostics, or says that the file is nested too
// deeply to parse.
//
// No function that relies on one of the `doubtful` lines gets a region.
//
// Clang lives in libpolyloom_clang.so, which the first call loads from the
// program's run path: linked in, it would take 48 MB from every run of a model.
absl::StatusOr<std::unique_ptr<File>> Parse(
    const std::string& path, absl::Span<const std::string> flags,
    absl::Span<const SourceLocation> doubtful = {});

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_PARSE_H_
