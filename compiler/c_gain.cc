#include "compiler/c_gain.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "compiler/cpu_target.h"
#include "passes/analysis/estimate_speedup.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/sources.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Less is within what the estimate gets wrong.
constexpr double kLeastGain = 1.2;
// One thread alone may be this much slower, if two will run it.
constexpr double kLeastGainWithThreads = 0.8;
constexpr int64_t kWorkForThreadsAlone = 1 << 18;
// Beside vectors of the real compiler, the checks of a call weigh more.
constexpr int64_t kWorkAgainstVectors = 1024;

bool RunsOnThreads(const Sdfg& sdfg, const SourceLocation& statement) {
  bool is_found = false;
  for (const Node& root : sdfg.body) {
    ForEachNode(root, [&](const Node& node) {
      is_found =
          is_found || (node.As<Map>() != nullptr && UsesThreads(node) &&
                       std::ranges::count(SourcesOf(node), statement) > 0);
    });
  }
  return is_found;
}

}  // namespace

absl::StatusOr<int64_t> WorkThatGains(const c_frontend::Region& region,
                                      const Sdfg& optimized, bool is_tiled,
                                      const CSourceOptions& options) {
  const CompileOptions& compile = options.compile;
  const c_frontend::Threading& threading = region.threading;
  if (!std::ranges::all_of(threading.shared,
                           [&](const SourceLocation& statement) {
                             return RunsOnThreads(optimized, statement);
                           })) {
    return Unsupported("only its pragma would run it on threads");
  }
  if (!compile.optimize || options.takes_all_loops) return options.least_work;
  ASSIGN_OR_RETURN(const Target target,
                   TargetOfCpu(compile.cpu, compile.cpu_features));
  const PlainLoops plain = {options.real_vector_bytes, compile.float_mode};
  const double speedup = EstimateSpeedup(region.sdfg, optimized, target, plain);
  // Tiles were weighed against the cache where they were made.
  if (is_tiled || speedup >= kLeastGain) {
    return std::max(options.least_work,
                    plain.vector_bytes > 0 ? kWorkAgainstVectors : 0);
  }
  const bool adds_threads = threading.shared.empty() && !threading.is_in_team &&
                            compile.threads != 1 &&
                            std::ranges::any_of(optimized.body, UsesThreads);
  if (adds_threads && speedup >= kLeastGainWithThreads &&
      region.contract.work.Bounds().max >= kWorkForThreadsAlone) {
    return kWorkForThreadsAlone;
  }
  return Unsupported("the cost model expects no gain over the real compiler");
}

}  // namespace polyloom
