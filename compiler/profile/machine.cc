#include "compiler/profile/machine.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "codegen/openmp/team.h"
#include "compiler/cpu_target.h"
#include "compiler/native/build_library.h"
#include "compiler/native/shared_library.h"
#include "compiler/profile/limits_c.h"
#include "compiler/program.h"
#include "sdfg/array.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr std::string_view kOpening = R"(#include <stdbool.h>
#include <stdint.h>
#define PL_ANY_CPU
#define VECTOR_BYTES )";

// For each thread: within any L1 cache.
constexpr int64_t kFewestBytes = int64_t{16} << 10;
// Beyond the L3 caches that a team of threads has, in all and for each.
constexpr int64_t kMemoryBytes = int64_t{256} << 20;
constexpr int64_t kMemoryBytesPerThread = int64_t{16} << 20;

// Long enough for the start of the threads not to count.
constexpr double kSecondsPerSample = 0.001;
constexpr int kSamples = 6;

// The most that `work` gets done in a second. It takes a number of rounds, and
// returns how much it has done.
double BestRate(const Clock& clock, absl::FunctionRef<double(int64_t)> work) {
  double best = 0;
  int64_t rounds = 1;
  for (int samples = 0; samples < kSamples;) {
    const double start = clock();
    const double amount = work(rounds);
    const double seconds = clock() - start;
    if (seconds < kSecondsPerSample) {
      rounds *= 2;
      samples = 0;  // Any before this were long only by an interruption.
    } else {
      best = std::max(best, amount / seconds);
      ++samples;
    }
  }
  return best;
}

absl::StatusOr<SharedLibrary> BuildLimits(const CompileOptions& options) {
  // Only a model's library checks that this CPU has the instructions.
  RETURN_IF_ERROR(Program::Compile({}, {.cpu = options.cpu}).status());
  ASSIGN_OR_RETURN(const Target target, TargetOfCpu(options.cpu));
  ASSIGN_OR_RETURN(
      const std::string binary,
      BuildSharedLibrary(absl::StrCat(kOpening, target.vector_bytes, "\n",
                                      openmp::TeamRuntime(), kLimitsC),
                         {.cpu = options.cpu}));
  return SharedLibrary::FromBytes(binary);
}

}  // namespace

double Machine::BytesPerSecond(double bytes) const {
  const auto above =
      std::ranges::lower_bound(bandwidths, bytes, {}, &Bandwidth::bytes);
  if (above == bandwidths.begin()) return above->bytes_per_second;
  const Bandwidth& below = *(above - 1);
  if (above == bandwidths.end()) return below.bytes_per_second;
  return std::lerp(
      below.bytes_per_second, above->bytes_per_second,
      std::log(bytes / below.bytes) / std::log(above->bytes / below.bytes));
}

absl::StatusOr<Machine> MeasureMachine(const CompileOptions& options,
                                       const Clock& clock) {
  ASSIGN_OR_RETURN(const SharedLibrary limits, BuildLimits(options));
  ASSIGN_OR_RETURN(auto* default_threads,
                   limits.Find<int()>("default_threads"));
  const int threads = options.threads > 0 ? options.threads : default_threads();
  Machine machine{CpuName(options.cpu), threads};

  using MultiplyAdd = double(int, int64_t);
  ASSIGN_OR_RETURN(auto* float32,
                   limits.Find<MultiplyAdd>("multiply_add_float32"));
  ASSIGN_OR_RETURN(auto* float64,
                   limits.Find<MultiplyAdd>("multiply_add_float64"));
  const auto raise = [&](double& peak, MultiplyAdd* run) {
    peak = std::max(peak, BestRate(clock, [&](int64_t n) {
                      return run(threads, n << 16);
                    }));
  };

  ASSIGN_OR_RETURN(
      auto* read,
      limits.Find<double(int, int64_t, const void*, int64_t)>("read_memory"));
  const int64_t most = std::max(kMemoryBytes, kMemoryBytesPerThread * threads);
  ASSIGN_OR_RETURN(Array memory, Array::Create(DType::kInt8, {most}));
  // Pages that were never written may all be the same one.
  std::memset(memory.mutable_bytes(), 1, most);
  for (int64_t bytes = most; bytes >= kFewestBytes * threads / 2; bytes /= 4) {
    const double rate = BestRate(clock, [&](int64_t n) {
      return read(threads, n * (most / bytes / 8 + 1), memory.bytes().data(),
                  bytes);
    });
    machine.bandwidths.push_back({static_cast<double>(bytes), rate});
    // Spread out, so that some sample has the machine to itself.
    raise(machine.float32_flops_per_second, float32);
    raise(machine.float64_flops_per_second, float64);
  }
  std::ranges::reverse(machine.bandwidths);
  return machine;
}

}  // namespace polyloom
