#ifndef POLYLOOM_COMPILER_CC_DRIVER_H_
#define POLYLOOM_COMPILER_CC_DRIVER_H_

#include "absl/status/statusor.h"
#include "compiler/cc/process.h"

namespace polyloom {

// `polyloom cc`: does what the real C compiler does with `words`, but with the
// loop nests of C sources optimized, and returns that compiler's exit status.
// A source that cannot be optimized, for whatever reason, is compiled as it is;
// only a lack of NVRTC is an error. Without `optimize`, regions are generated
// from their unoptimized graphs.
absl::StatusOr<int> RunCc(const Words& words, bool optimize = true);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_DRIVER_H_
