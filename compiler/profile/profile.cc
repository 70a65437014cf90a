#include "compiler/profile/profile.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "codegen/openmp/kernel.h"
#include "passes/analysis/sources.h"
#include "sdfg/interpreter/bind_symbols.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr size_t kFewestRuns = 3;
constexpr size_t kMostRuns = 10'000;
constexpr size_t kMostCountedCalls = 256;

size_t PositionOf(const Sdfg& sdfg, const Node& kernel) {
  return std::ranges::find_if(sdfg.body,
                              [&](const Node& top) {
                                bool has_it = false;
                                ForEachNode(top, [&](const Node& node) {
                                  has_it |= &node == &kernel;
                                });
                                return has_it;
                              }) -
         sdfg.body.begin();
}

std::vector<std::string> WrittenBy(const Sdfg& sdfg, const Node& kernel) {
  std::vector<std::string> names;
  for (const ContainerId id : ContainersOf(kernel, Access::kWrite)) {
    if (sdfg[id].role != Role::kLocal) names.push_back(sdfg[id].name);
  }
  return names;
}

// Of a kernel in a loop, evenly spaced calls stand for all.
CountedWork WorkOfCalls(const Sdfg& sdfg, const openmp::Probe& probe,
                        const Bindings& sizes,
                        absl::Span<const std::vector<int64_t>> calls) {
  if (calls.empty()) return {};
  std::vector<Bindings> counted(std::min(calls.size(), kMostCountedCalls),
                                sizes);
  for (size_t i = 0; i < counted.size(); ++i) {
    const size_t middle = (2 * i + 1) * calls.size() / (2 * counted.size());
    for (size_t j = 0; j < probe.symbols.size(); ++j) {
      counted[i][probe.symbols[j].name] = calls[middle][j];
    }
  }
  const CountedWork work = CountWork(sdfg, *probe.node, counted);
  const double scale =
      static_cast<double>(calls.size()) / static_cast<double>(counted.size());
  return {scale * work.flops, scale * work.float64_flops, scale * work.bytes,
          scale * work.weight_bytes};
}

// A kernel's data may be in the cache that it fits. Its weights were last used
// a whole call ago, so they are in one that fits those of all kernels.
Limit LimitOf(const KernelProfile& kernel, double all_weight_bytes,
              const Machine& machine) {
  if (kernel.calls == 0) return {};
  const auto& [flops, float64_flops, bytes, weight_bytes] = kernel.work;
  const double data_bytes = bytes - weight_bytes;
  return {(flops - float64_flops) / machine.float32_flops_per_second +
              float64_flops / machine.float64_flops_per_second,
          weight_bytes / machine.BytesPerSecond(all_weight_bytes) +
              data_bytes / machine.BytesPerSecond(
                               data_bytes / static_cast<double>(kernel.calls))};
}

template <typename Value>
double Median(const std::vector<Recording>& runs, Value value) {
  std::vector<double> values(runs.size());
  std::ranges::transform(runs, values.begin(), value);
  std::ranges::sort(values);
  return values[values.size() / 2];
}

absl::StatusOr<std::vector<Recording>> RecordRuns(
    Instrumented& program, const ProfileOptions& options) {
  RETURN_IF_ERROR(program.Record(options.clock).status());  // Warms up.
  std::vector<Recording> runs;
  double total = 0;
  while (runs.size() < kFewestRuns ||
         (total < options.seconds && runs.size() < kMostRuns)) {
    ASSIGN_OR_RETURN(runs.emplace_back(), program.Record(options.clock));
    total += runs.back().total_seconds;
  }
  return runs;
}

}  // namespace

absl::StatusOr<Profile> ProfileGraph(const Sdfg& optimized,
                                     const CompileOptions& compile,
                                     const Machine& machine,
                                     const InputsFor& inputs_for,
                                     const ProfileOptions& options) {
  ASSIGN_OR_RETURN(Instrumented program,
                   Instrumented::Build(optimized, compile, inputs_for));
  compile.progress("timing kernels");
  ASSIGN_OR_RETURN(const std::vector<Recording> runs,
                   RecordRuns(program, options));
  ASSIGN_OR_RETURN(Recording detailed,
                   program.Record(options.clock, Detail::kVisits));
  ASSIGN_OR_RETURN(const Bindings sizes,
                   BindSymbols(optimized, program.inputs(), {}));

  compile.progress("counting work");
  Profile profile{.name = options.name,
                  .machine = machine,
                  .visits = std::move(detailed.visits),
                  .inputs = program.inputs()};
  for (const Recording& run : runs)
    profile.seconds.push_back(run.total_seconds);
  std::ranges::sort(profile.seconds);
  double all_weight_bytes = 0;
  for (size_t i = 0; i < program.probes().size(); ++i) {
    const openmp::Probe& probe = program.probes()[i];
    const auto seconds = [i](const Recording& run) { return run.seconds[i]; };
    const auto busy = [&](const Recording& run) {
      const double offered = run.seconds[i] * machine.threads;
      return offered > 0 ? std::min(1.0, run.busy_seconds[i] / offered) : 0;
    };
    const KernelProfile& kernel = profile.kernels.emplace_back(KernelProfile{
        .number = options.first_number + i,
        .position = PositionOf(optimized, *probe.node),
        .function = probe.function,
        .sources = SourcesOf(*probe.node),
        .results = WrittenBy(optimized, *probe.node),
        .calls = std::ssize(detailed.calls[i]),
        .tasks =
            Typical(Substitute(openmp::SharedIterations(*probe.node), sizes)),
        .seconds = Median(runs, seconds),
        .busy = Median(runs, busy),
        .work = WorkOfCalls(optimized, probe, sizes, detailed.calls[i])});
    all_weight_bytes += kernel.work.weight_bytes /
                        std::max(1.0, static_cast<double>(kernel.calls));
  }
  for (KernelProfile& kernel : profile.kernels) {
    kernel.limit = LimitOf(kernel, all_weight_bytes, machine);
  }
  return profile;
}

}  // namespace polyloom
