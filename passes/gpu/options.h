#ifndef POLYLOOM_PASSES_GPU_OPTIONS_H_
#define POLYLOOM_PASSES_GPU_OPTIONS_H_

#include <cstdint>
#include <functional>
#include <string_view>
#include <utility>
#include <vector>

#include "passes/choices.h"
#include "passes/float_mode.h"
#include "passes/remarks.h"
#include "targets/cpu.h"
#include "targets/gpu.h"

namespace polyloom::gpu {

// A warp is like a vector of 32 floats: the analyses that find what is
// contiguous for a CPU find what coalesces for this target.
inline constexpr Target kWarpAsVector{.vector_bytes = 4 * kWarpSize};

// Computing a short formula again at this many points costs less than a kernel
// that stores it.
inline constexpr int64_t kPointsOfALaunch = int64_t{1} << 20;

struct Options {
  GpuTarget target;
  FloatMode float_mode = FloatMode::kRelaxed;
  Remarks remarks;
  Chooser chooser;
  // Whether the products of that source may round float32 factors to TF32.
  std::function<bool(const SourceLocation&)> allows_tf32 =
      [](const SourceLocation&) { return false; };
};

// One of the `others`, of which the best comes first, or else `plain`. A Tile
// has a name.
template <typename Tile>
Tile ChooseTile(const Options& options, std::string_view kind,
                const KernelForm& form, const Tile& plain,
                const std::vector<Tile>& others) {
  std::vector<Candidate<Tile>> candidates;
  candidates.reserve(others.size() + 1);
  for (const Tile& tile : others) candidates.push_back({tile.ToString(), tile});
  candidates.push_back({plain.ToString(), plain});
  return Choose(options.chooser, kind, form, std::move(candidates),
                plain.ToString());
}

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_OPTIONS_H_
