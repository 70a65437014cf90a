#include "compiler/tune/checked_variants.h"

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "compiler/check.h"
#include "compiler/profile/clock.h"
#include "compiler/usable_inputs.h"
#include "passes/analysis/sources.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Where rounding alone may do this much, a mistake would not show.
constexpr double kMostAllowedError = 0.1;
// More than Check() asks for, since no one sees what was compared.
constexpr double kLeastFiniteShare = 0.5;

class Builder {
 public:
  Builder(Sdfg sdfg, CompileOptions options, InputsFor inputs_for)
      : sdfg_(std::move(sdfg)),
        options_(std::move(options)),
        inputs_for_(std::move(inputs_for)) {
    options_.chooser = nullptr;
  }

  absl::StatusOr<Variant> Build(const Chooser& chooser) {
    bool is_plain = true;
    CompileOptions options = options_;
    options.chooser = [&](const Decision& decision) {
      std::string answer = chooser(decision);
      is_plain &= answer.empty() || answer == decision.candidates[0];
      return answer;
    };
    ASSIGN_OR_RETURN(Sdfg optimized, Optimize(sdfg_, options));
    ASSIGN_OR_RETURN(const std::shared_ptr<Built> built,
                     BuildAndCheck(std::move(optimized), is_plain));
    Variant variant;
    for (const openmp::Probe& probe : built->program.probes()) {
      variant.kernels.push_back({probe.code, SourcesOf(*probe.node)});
    }
    variant.time = [built]() -> absl::StatusOr<std::vector<double>> {
      ASSIGN_OR_RETURN(Recording call, built->program.Record(SteadySeconds));
      return std::move(call.seconds);
    };
    return variant;
  }

 private:
  struct Built {
    Sdfg optimized;
    Instrumented program;
  };

  absl::StatusOr<std::shared_ptr<Built>> BuildAndCheck(Sdfg optimized,
                                                       bool is_plain) {
    // A search also asks about plans that it then drops.
    for (const std::weak_ptr<Built>& earlier : earlier_) {
      const std::shared_ptr<Built> built = earlier.lock();
      if (built && built->optimized == optimized) return built;
    }
    const InputsFor same_inputs = [&](const Program& program) {
      return reference_ ? reference_->inputs() : inputs_for_(program);
    };
    ASSIGN_OR_RETURN(Instrumented program,
                     Instrumented::Build(optimized, options_, same_inputs));
    if (!reference_) {
      ASSIGN_OR_RETURN(reference_, ReferenceFor(program, is_plain));
    }
    RETURN_IF_ERROR(reference_->Check(program.program()));
    auto built =
        std::make_shared<Built>(std::move(optimized), std::move(program));
    earlier_.push_back(built);
    return built;
  }

  absl::StatusOr<Reference> ReferenceFor(const Instrumented& first,
                                         bool is_plain) const {
    if (is_plain) {
      return Reference::Of(sdfg_, options_, first.program(), first.inputs());
    }
    ASSIGN_OR_RETURN(const Program plain, Program::Compile(sdfg_, options_));
    return Reference::Of(sdfg_, options_, plain, first.inputs());
  }

  const Sdfg sdfg_;
  CompileOptions options_;
  const InputsFor inputs_for_;
  std::optional<Reference> reference_;
  std::vector<std::weak_ptr<Built>> earlier_;
};

}  // namespace

absl::StatusOr<Reference> Reference::Of(const Sdfg& sdfg,
                                        const CompileOptions& options,
                                        const Program& plain,
                                        std::vector<Array> inputs) {
  Reference reference;
  reference.is_strict_ = options.float_mode == FloatMode::kStrict;
  reference.rounds_ = HasNarrowFloats(sdfg);
  ASSIGN_OR_RETURN(reference.plain_, ResultsOf(plain, inputs));
  if (FiniteShare(reference.plain_) < kLeastFiniteShare) {
    return Invalid(
        "most results on these inputs are NaN or infinite, so no candidate "
        "could be checked");
  }
  reference.exact_ = reference.plain_;
  if (reference.rounds_ && !reference.is_strict_) {
    ASSIGN_OR_RETURN(reference.exact_, Float64Results(sdfg, inputs, options));
  }
  for (const Comparison& comparison :
       CompareResults(reference.plain_, reference.plain_, reference.exact_,
                      reference.rounds_)) {
    if (comparison.allowed_error <= kMostAllowedError) continue;
    return Invalid(absl::StrFormat(
        "rounding changes a result on these inputs by %.2g of its size, so no "
        "candidate could be checked without --fp strict",
        comparison.unoptimized_error));
  }
  reference.inputs_ = std::move(inputs);
  return reference;
}

absl::Status Reference::Check(const Program& variant) const {
  ASSIGN_OR_RETURN(const std::vector<Array> results,
                   ResultsOf(variant, inputs_));
  for (const Comparison& comparison :
       CompareResults(results, plain_, exact_, rounds_)) {
    const double allowed = is_strict_ ? 0 : comparison.allowed_error;
    if (comparison.mismatches > 0) {
      return Invalid(comparison.mismatches, " elements of a result differ");
    }
    if (comparison.error > allowed) {
      return Invalid(absl::StrFormat(
          "a result has an error of %.2g, where %.2g is allowed",
          comparison.error, allowed));
    }
  }
  return absl::OkStatus();
}

BuildVariant CheckedVariants(Sdfg sdfg, CompileOptions options,
                             InputsFor inputs_for) {
  return [builder = std::make_shared<Builder>(
              std::move(sdfg), std::move(options), std::move(inputs_for))](
             const Chooser& chooser) { return builder->Build(chooser); };
}

}  // namespace polyloom
