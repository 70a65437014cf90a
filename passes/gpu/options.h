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
  // Whether instructions that no hardware has confirmed may be a default. If
  // not, they are only candidates, behind a plain kernel.
  bool trusts_unconfirmed = false;
  // Whether the products of that source may round float32 factors to TF32.
  std::function<bool(const SourceLocation&)> allows_tf32 =
      [](const SourceLocation&) { return false; };
};

// `plain`, or one of the `others`, of which the best comes first. A Tile has a
// name, and the BlockShape `block`.
template <typename Tile>
Tile ChooseTile(const Options& options, std::string_view kind,
                const KernelForm& form, const Tile& plain,
                const std::vector<Tile>& others) {
  std::vector<Candidate<Tile>> trusted;
  std::vector<Candidate<Tile>> rest;
  for (const Tile& tile : others) {
    (options.trusts_unconfirmed || tile.block.instruction->is_confirmed
         ? trusted
         : rest)
        .push_back({tile.ToString(), tile});
  }
  trusted.push_back({plain.ToString(), plain});
  trusted.insert(trusted.end(), rest.begin(), rest.end());
  return Choose(options.chooser, kind, form, std::move(trusted));
}

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_OPTIONS_H_
