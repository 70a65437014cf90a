#include "compiler/profile/instrumented.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "codegen/openmp/generate.h"
#include "compiler/native/build_library.h"
#include "passes/append.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

constexpr int kMostThreads = 1024;
constexpr size_t kMostVisitsPerThread = 100'000;
constexpr size_t kNoKernel = std::numeric_limits<size_t>::max();

// Observes one call. Each thread keeps its times in a lane of its own.
class Recorder {
 public:
  Recorder(const std::vector<openmp::Probe>& probes, const Clock& clock,
           Detail detail)
      : probes_(probes), clock_(clock), detail_(detail), lanes_(kMostThreads) {
    recording_.seconds.resize(probes.size());
    recording_.busy_seconds.resize(probes.size());
    if (detail == Detail::kVisits) recording_.calls.resize(probes.size());
    start_ = clock();
  }

  static void Observe(void* context, openmp::Event event, int32_t thread,
                      int32_t kernel, const int64_t* symbols) {
    Recorder& recorder = *static_cast<Recorder*>(context);
    switch (event) {
      case openmp::Event::kStart:
        return recorder.Start(kernel, symbols);
      case openmp::Event::kEnter:
        return recorder.Enter(thread);
      case openmp::Event::kLeave:
        return recorder.Leave(thread, kernel);
    }
  }

  Recording Finish() && {
    recording_.total_seconds = Now();
    MoveOn(kNoKernel, recording_.total_seconds);
    for (Lane& lane : lanes_) {
      for (size_t i = 0; i < lane.busy_seconds.size(); ++i) {
        recording_.busy_seconds[i] += lane.busy_seconds[i];
      }
      Append(recording_.visits, std::move(lane.visits));
    }
    return std::move(recording_);
  }

 private:
  struct alignas(64) Lane {
    double entered = 0;
    int64_t last_start = 0;  // Of its last visit.
    std::vector<double> busy_seconds;
    std::vector<Visit> visits;
  };

  double Now() const { return clock_() - start_; }

  // A kernel's time runs up to the start of the next.
  void MoveOn(size_t kernel, double now) {
    if (current_ != kNoKernel) recording_.seconds[current_] += now - started_;
    current_ = kernel;
    started_ = now;
    ++starts_;
  }

  void Start(size_t kernel, const int64_t* symbols) {
    MoveOn(kernel, Now());
    if (detail_ == Detail::kVisits) {
      recording_.calls[kernel].emplace_back(
          symbols, symbols + probes_[kernel].symbols.size());
    }
  }

  void Enter(int thread) {
    Lane& lane = lanes_[thread];
    lane.busy_seconds.resize(probes_.size());
    lane.entered = Now();
  }

  // The parts of a kernel that a thread runs in a row make one visit.
  void Leave(int thread, size_t kernel) {
    const double now = Now();
    Lane& lane = lanes_[thread];
    lane.busy_seconds[kernel] += now - lane.entered;
    if (detail_ != Detail::kVisits) return;
    if (lane.last_start == starts_) {
      lane.visits.back().end = now;
    } else if (lane.visits.size() < kMostVisitsPerThread) {
      lane.visits.push_back({kernel, thread, lane.entered, now});
      lane.last_start = starts_;
    }
  }

  const std::vector<openmp::Probe>& probes_;
  const Clock& clock_;
  const Detail detail_;
  double start_;
  std::vector<Lane> lanes_;
  Recording recording_;
  // They change only while no worker is at work.
  size_t current_ = kNoKernel;
  double started_ = 0;
  int64_t starts_ = 0;
};

}  // namespace

absl::StatusOr<Instrumented> Instrumented::Build(const Sdfg& optimized,
                                                 const CompileOptions& options,
                                                 const InputsFor& inputs_for) {
  if (options.target != TargetKind::kOpenmp) {
    return Unsupported("only kernels on the CPU can be timed");
  }
  std::vector<openmp::Probe> probes;
  options.progress("printing C");
  ASSIGN_OR_RETURN(library::Source source,
                   openmp::Generate(optimized, {.strict = options.float_mode ==
                                                          FloatMode::kStrict,
                                                .threads = options.threads,
                                                .probes = &probes}));
  options.progress("building native code");
  ASSIGN_OR_RETURN(std::string binary,
                   BuildSharedLibrary(source.source, {.cpu = options.cpu}));
  ASSIGN_OR_RETURN(Program program,
                   Program::Load({std::move(source), std::move(binary)}));

  Instrumented result(std::move(program), std::move(probes));
  ASSIGN_OR_RETURN(result.observe_,
                   result.program_.library().Find<openmp::Observe>(
                       openmp::kObserveFunction));
  ASSIGN_OR_RETURN(result.given_, inputs_for(result.program_));
  result.inputs_ = result.given_;
  ASSIGN_OR_RETURN(result.outputs_, result.program_.AllocateOutputs(
                                        absl::MakeSpan(result.inputs_)));
  return result;
}

absl::StatusOr<Recording> Instrumented::Record(const Clock& clock,
                                               Detail detail) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    if (!program_.inputs()[i].written) continue;
    std::ranges::copy(given_[i].bytes(), inputs_[i].mutable_bytes());
  }
  Recorder recorder(probes_, clock, detail);
  observe_(Recorder::Observe, &recorder);
  const absl::Status status =
      program_.Run(absl::MakeSpan(inputs_), absl::MakeSpan(outputs_));
  observe_(nullptr, nullptr);
  RETURN_IF_ERROR(status);
  return std::move(recorder).Finish();
}

}  // namespace polyloom
