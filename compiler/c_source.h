#ifndef POLYLOOM_COMPILER_C_SOURCE_H_
#define POLYLOOM_COMPILER_C_SOURCE_H_

// From C or C++ to faster code in the same language. docs/c.md is the manual.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/compile.h"
#include "frontends/c/syntax/syntax.h"
#include "sdfg/sdfg.h"

namespace polyloom {

namespace c_frontend {
struct LeftLoop;
struct Region;
}  // namespace c_frontend

inline constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

struct CSourceOptions {
  CompileOptions compile;
  Language language = Language::kC;
  // Flags that change what the file means, as Clang's driver takes them: -I,
  // -D, -U, -include, -isystem, -std=, -funsigned-char, -fwrapv.
  std::vector<std::string> flags;
  // Where a multiply-add may round only once. By default that is anywhere if
  // `compile` is relaxed, and else nowhere.
  std::optional<c_frontend::FloatRules::Contraction> contraction;
  // Whether math functions have to set errno. On a GPU none does.
  bool sets_errno = true;
  // The math functions, such as "expf", that may be those of libmvec.
  std::vector<std::string> vector_functions;
  // The size of the vectors that the real compiler makes of a plain loop, or 0.
  int64_t real_vector_bytes = 0;
  // Whether regions are taken even where no gain is expected.
  bool takes_all_loops = false;
  // Lines that the real compiler may read otherwise than Clang does.
  std::vector<SourceLocation> doubtful_lines;
  // For CUDA: puts the generated code into a .cu file, instead of compiling the
  // kernels now and embedding them.
  bool separate_cuda = false;
  // A region that runs fewer assignments than this runs as it was written.
  // On a GPU, only if that is known before it runs.
  int64_t least_work = 256;
  // If set, told of each region after the remarks about it, and of each loop
  // that gets no generated version.
  std::function<void(const c_frontend::Region&, bool is_taken)> judged;
  std::function<void(const c_frontend::LeftLoop&)> left;
};

struct RewrittenSource {
  std::string text;
  // How many regions have a generated version. If none, `text` is the file's.
  int regions = 0;
  std::string cuda;  // The .cu file, if it is separate.
};

// The C file at `path`, in which each region first tries its generated version.
// Compile the result with the same flags. The
// error for a file that is not valid C holds Clang's diagnostics.
absl::StatusOr<RewrittenSource> RewriteCSource(const std::string& path,
                                               const CSourceOptions& options);

// The graphs of the file's regions, as the frontend builds them.
absl::StatusOr<std::vector<Sdfg>> ImportCSource(const std::string& path,
                                                const CSourceOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_C_SOURCE_H_
