#ifndef POLYLOOM_COMPILER_C_GAIN_H_
#define POLYLOOM_COMPILER_C_GAIN_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/c_source.h"
#include "frontends/c/region.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The calls that are expected to beat the real compiler's code.
struct Gain {
  int64_t least_work;                // In assignments.
  std::vector<SymInt> requirements;  // None is negative.
};

// An error says why no call of the `optimized` graph of `region` is.
absl::StatusOr<Gain> ExpectGain(const c_frontend::Region& region,
                                const Sdfg& optimized, bool is_tiled,
                                const CSourceOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_C_GAIN_H_
