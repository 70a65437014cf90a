#include "compiler/c_gain.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/cpu_target.h"
#include "passes/analysis/estimate_cycles.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/sources.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Less is within what the estimate gets wrong.
constexpr double kLeastGain = 1.2;
// Of two threads, which seldom are twice as fast as one.
constexpr double kLeastGainWithThreads = 1.5;
constexpr int64_t kWorkForThreadsAlone = 1 << 18;
// Beside vectors of the real compiler, the checks of a call weigh more.
constexpr int64_t kWorkAgainstVectors = 1024;
constexpr int64_t kCyclesToCheckARow = 12;
constexpr int64_t kShortSizes[] = {31, 15, 7, 4, 3, 2};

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

// Of those that grow with the sizes.
SymInt CyclesOfChecks(const c_frontend::Region& region) {
  SymInt rows;
  for (const RowTable& table : region.contract.tables) {
    Shape shape = region.sdfg[region.sdfg.Inputs()[table.input]].shape;
    shape.pop_back();
    rows = rows + Product(shape);
  }
  return rows.valid() ? rows * kCyclesToCheckARow : 0;
}

// What gains at typical sizes may lose in short rows, as of three coordinates.
std::vector<SymInt> LeastSizes(const Sdfg& source,
                               absl::FunctionRef<bool(const Bindings&)> loses) {
  std::vector<SymInt> requirements;
  for (const Symbol& size : source.symbols) {
    for (const int64_t value : kShortSizes) {
      if (value < size.range.min || 2 * value > Typical(size) ||
          !loses({{size.name, value}})) {
        continue;
      }
      requirements.push_back(SymInt(size) - (value + 1));
      break;
    }
  }
  return requirements;
}

}  // namespace

absl::StatusOr<Gain> ExpectGain(const c_frontend::Region& region,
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
  if (!compile.optimize || options.takes_all_loops)
    return Gain{options.least_work};
  ASSIGN_OR_RETURN(const Target target,
                   TargetOfCpu(compile.cpu, compile.cpu_features));
  const PlainLoops plain = {options.real_vector_bytes, compile.float_mode};
  const int64_t least_work = std::max(
      options.least_work, plain.vector_bytes > 0 ? kWorkAgainstVectors : 0);
  // Tiles were weighed against the cache where they were made.
  if (is_tiled) return Gain{least_work};
  const SymInt checks = CyclesOfChecks(region);
  const auto speedup = [&](int threads, const Bindings& sizes) {
    return EstimateCycles(region.sdfg, target, plain, 1, sizes) /
           (EstimateCycles(optimized, target, plain, threads, sizes) +
            static_cast<double>(Typical(Substitute(checks, sizes))));
  };
  const auto sizes_that_reach = [&](int threads, double least) {
    return LeastSizes(region.sdfg, [&](const Bindings& sizes) {
      const double ratio = speedup(threads, sizes);
      return ratio > 0 && ratio < least;
    });
  };
  if (speedup(1, {}) >= kLeastGain)
    return Gain{least_work, sizes_that_reach(1, 1)};
  const bool adds_threads = threading.shared.empty() && !threading.is_in_team &&
                            compile.threads != 1 &&
                            std::ranges::any_of(optimized.body, UsesThreads);
  if (adds_threads && speedup(2, {}) >= kLeastGainWithThreads &&
      region.contract.work.Bounds().max >= kWorkForThreadsAlone) {
    return Gain{kWorkForThreadsAlone, sizes_that_reach(2, kLeastGain)};
  }
  return Unsupported("the cost model expects no gain over the real compiler");
}

}  // namespace polyloom
