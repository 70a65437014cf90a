#ifndef POLYLOOM_COMPILER_C_GAIN_H_
#define POLYLOOM_COMPILER_C_GAIN_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/c_source.h"
#include "frontends/c/region.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The assignments from which on a call of the `optimized` graph is expected to
// beat the real compiler's code for `region`. An error says why none is.
absl::StatusOr<int64_t> WorkThatGains(const c_frontend::Region& region,
                                      const Sdfg& optimized, bool is_tiled,
                                      const CSourceOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_C_GAIN_H_
