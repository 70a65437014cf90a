#ifndef POLYLOOM_COMPILER_CC_DRIVER_H_
#define POLYLOOM_COMPILER_CC_DRIVER_H_

#include <string>

#include "absl/status/statusor.h"
#include "compiler/c_source.h"
#include "compiler/cc/process.h"

namespace polyloom {

// `polyloom cc` and `polyloom c++`: does what the real compiler does with
// `words`, but with the loop nests of its sources optimized, and returns that
// compiler's exit status.
// A source that cannot be optimized, for whatever reason, is compiled as it is;
// only a lack of NVRTC is an error. Without `optimize`, regions are generated
// from their unoptimized graphs.
absl::StatusOr<int> RunCc(const Words& words, Language driver,
                          bool optimize = true);

// How it would treat `source`, starting from `options`. An error says why it
// would compile the source as it is.
absl::StatusOr<CSourceOptions> OptionsOfCc(const Words& words,
                                           const std::string& source,
                                           Language language,
                                           CompileOptions options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_DRIVER_H_
