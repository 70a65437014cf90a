#include "compiler/device/trial.h"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <map>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "codegen/library/digest.h"
#include "compiler/compile.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/device/agreement.h"
#include "compiler/profile/clock.h"
#include "sdfg/io/text.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr double kMostHolderSeconds = 60;
// A challenger's first call may load a vendor's kernels.
constexpr double kLeastPatience = 20;
constexpr double kMostSlowdown = 10;

// Its text without the names of its operands.
std::string AnonymousCall(const Sdfg& sdfg, const LibraryNode& call) {
  std::string text = ToText(sdfg, Node{LibraryNode{call.op, call.attributes}});
  const auto add = [&](const View& operand) {
    const Container& container = sdfg[operand.memlet.container];
    absl::StrAppend(&text, TypeString(container.dtype, operand.shape),
                    container.Offset(operand.memlet.subscripts));
  };
  for (const std::optional<View>& input : call.inputs) {
    if (input) add(*input);
  }
  std::ranges::for_each(call.outputs, add);
  return text;
}

absl::StatusOr<cuda::Generated> Print(const Trial& trial, int side) {
  return PrintCuda(trial.excerpts[side].sdfg(), trial.printing);
}

double ToleranceOf(const Trial& trial) {
  if (trial.printing.strict) return 0;
  const auto& [holder, challenger] = trial.excerpts;
  return std::max(ToleranceOf(holder.sdfg(), trial.allows_tf32),
                  ToleranceOf(challenger.sdfg(), trial.allows_tf32));
}

// A lack of memory is nobody's fault, and may pass.
absl::Status AsPassing(const absl::Status& status) {
  return absl::UnavailableError(status.message());
}

absl::Status OfHolder(const absl::Status& status) {
  if (absl::IsResourceExhausted(status)) return AsPassing(status);
  return Invalid("the plain kernel fails on random inputs: ", status.message());
}

}  // namespace

absl::StatusOr<std::string> Fingerprint(const Sdfg& whole,
                                        absl::Span<const SourceLocation> places,
                                        const cuda::Options& printing) {
  ASSIGN_OR_RETURN(const Excerpt excerpt,
                   Excerpt::Of(whole, NodesAt(whole, places)));
  const Sdfg& sdfg = excerpt.sdfg();
  ASSIGN_OR_RETURN(const cuda::Generated generated, PrintCuda(sdfg, printing));
  std::string text = generated.anonymous_device;
  for (const Node& node : sdfg.body) {
    if (const auto* call = node.As<LibraryNode>()) {
      text += AnonymousCall(sdfg, *call);
    }
  }
  return Digest(text);
}

void Court::Prepare(absl::Span<const absl::StatusOr<Trial>> trials) {
  struct Job {
    cuda::Generated generated;
    absl::StatusOr<std::string>* binary;
  };
  std::vector<Job> jobs;
  for (const absl::StatusOr<Trial>& trial : trials) {
    if (!trial.ok()) continue;
    for (const int side : {Trial::kHolder, Trial::kChallenger}) {
      absl::StatusOr<cuda::Generated> generated = Print(*trial, side);
      if (!generated.ok()) continue;  // Its turn will tell.
      const auto [entry, is_new] =
          binaries_.try_emplace(Digest(generated->library.source));
      if (!is_new) continue;
      jobs.push_back({*std::move(generated), &entry->second});
    }
  }
  std::atomic<size_t> next = 0;
  const auto work = [&, stop = CancellationToken()] {
    for (size_t i = next++; i < jobs.size() && !stop.stop_requested();
         i = next++) {
      *jobs[i].binary = BuildCuda(jobs[i].generated);
    }
  };
  std::vector<std::jthread> threads(
      std::clamp<size_t>(std::thread::hardware_concurrency(), 1, 16));
  for (std::jthread& thread : threads) thread = std::jthread(work);
  threads.clear();
  ThrowIfCancelled();
}

absl::StatusOr<Judgement> Court::Hold(const absl::StatusOr<Trial>& trial) {
  RETURN_IF_ERROR(trial.status());
  // Its absence is no candidate's fault.
  if (NvrtcVersion() == 0) return absl::UnavailableError("no NVRTC");
  Prepare(absl::MakeConstSpan(&trial, 1));
  absl::StatusOr<Judgement> judgement = HoldInSandbox(*trial);
  // Even a kernel that is only wrong may have written anywhere.
  if (!judgement.ok() || !judgement->failure.ok()) sandbox_.reset();
  if (judgement.ok() && absl::IsResourceExhausted(judgement->failure)) {
    return AsPassing(judgement->failure);
  }
  return judgement;
}

absl::StatusOr<Judgement> Court::HoldInSandbox(const Trial& trial) {
  absl::StatusOr<std::vector<Array>> expected;
  bool is_tame = false;
  // Random integers may be bad indices, and random floats bad variances.
  for (const bool attempt : {false, true}) {
    is_tame = attempt;
    if (!sandbox_) {
      absl::StatusOr<Sandbox> started = Sandbox::Start(device_);
      if (!started.ok()) return AsPassing(started.status());
      sandbox_ = *std::move(started);
    }
    expected = Call(trial, Trial::kHolder, is_tame, kMostHolderSeconds);
    if (expected.ok() && AreTelling(*expected)) break;
    if (!expected.ok()) sandbox_.reset();
    if (absl::IsDeadlineExceeded(expected.status())) break;
  }
  if (!expected.ok()) return OfHolder(expected.status());
  if (!AreTelling(*expected)) {
    return Invalid("its results on random inputs are NaN or zero");
  }

  const double patience = kLeastPatience + kMostSlowdown * last_run_seconds_;
  const Excerpt& challenger = trial.excerpts[Trial::kChallenger];
  const auto check = [&](const absl::StatusOr<std::vector<Array>>& results) {
    return results.ok()
               ? CheckAgreement(*results, *expected, ToleranceOf(trial))
               : results.status();
  };
  Judgement judgement{
      check(Call(trial, Trial::kChallenger, is_tame, patience))};
  if (!judgement.failure.ok() || !trial.is_timed) return judgement;
  judgement.failure = Time(patience, judgement);
  // Only later calls run as a graph, with no pause between their kernels.
  if (judgement.failure.ok() && !judgement.ratio.IsSlower() &&
      challenger.IsRepeatable()) {
    judgement.failure = check(Fetch(challenger, Trial::kChallenger));
  }
  return judgement;
}

absl::StatusOr<std::vector<Array>> Court::Call(const Trial& trial, int side,
                                               bool with_tame_inputs,
                                               double most_seconds) {
  const Excerpt& excerpt = trial.excerpts[side];
  ASSIGN_OR_RETURN(const cuda::Generated generated, Print(trial, side));
  ASSIGN_OR_RETURN(const std::string binary,
                   binaries_.at(Digest(generated.library.source)));
  const std::vector<Array> inputs = excerpt.Inputs(with_tame_inputs);
  RETURN_IF_ERROR(
      sandbox_->Open(side, binary, generated.library.weights.Pieces(), inputs));
  const double start = SteadySeconds();
  RETURN_IF_ERROR(sandbox_->Run(side, most_seconds));
  last_run_seconds_ = SteadySeconds() - start;
  return Fetch(excerpt, side);
}

absl::StatusOr<std::vector<Array>> Court::Fetch(const Excerpt& excerpt,
                                                int side) {
  std::vector<Array> results;
  for (const auto& [name, input] : excerpt.results()) {
    Array value = excerpt.Zeros(input);
    RETURN_IF_ERROR(sandbox_->Fetch(side, input, value));
    results.push_back(excerpt.AsDeclared(input, value));
  }
  return results;
}

absl::Status Court::Time(double most_seconds, Judgement& judgement) {
  std::array<double, 2> fastest = {most_seconds, most_seconds};
  std::array<Variant, 2> variants;
  for (const int side : {Trial::kHolder, Trial::kChallenger}) {
    variants[side].kernels.resize(1);
    variants[side].time = [&, side]() -> absl::StatusOr<std::vector<double>> {
      ASSIGN_OR_RETURN(const double seconds,
                       sandbox_->Time(side, most_seconds));
      fastest[side] = std::min(fastest[side], seconds);
      return std::vector{seconds};
    };
  }
  ASSIGN_OR_RETURN(const Race race,
                   Race::Run(variants[0], variants[1], SteadySeconds));
  judgement.ratio = race.Total();
  judgement.seconds_saved =
      fastest[Trial::kHolder] * (1 - judgement.ratio.median);
  return absl::OkStatus();
}

}  // namespace polyloom
