#ifndef POLYLOOM_COMPILER_CHECK_H_
#define POLYLOOM_COMPILER_CHECK_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/compile.h"
#include "compiler/program.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The verdict on one result of an optimized program.
struct Comparison {
  // Elements that have to equal the unoptimized ones, and do not: integers,
  // bools, and places where either program gives NaN or an infinity.
  int64_t mismatches = 0;
  // Of the other elements: ‖result − exact‖ / ‖exact‖.
  double error = 0;
  double unoptimized_error = 0;
  double allowed_error = 0;

  bool passed() const { return mismatches == 0 && error <= allowed_error; }
};

// Allows the optimized result 4 times the error of the unoptimized one, plus
// `slack`. `exact` may be of a wider float type. Shapes may depend on values:
// if the first two differ, all elements are mismatches.
Comparison Compare(const Array& optimized, const Array& unoptimized,
                   const Array& exact, double slack);

// The same computation with float64 in the place of all floats.
absl::StatusOr<Sdfg> PromoteToFloat64(Sdfg sdfg);

// The outputs, then the inputs that are changed in place.
std::vector<ContainerId> ResultsOf(const Sdfg& sdfg);
// Their values after a call.
absl::StatusOr<std::vector<Array>> ResultsOf(const Program& program,
                                             std::vector<Array> inputs);
// The same of PromoteToFloat64(sdfg), compiled with `options`.
absl::StatusOr<std::vector<Array>> Float64Results(
    const Sdfg& sdfg, std::vector<Array> inputs, const CompileOptions& options);

// Whether any container holds floats of fewer than 64 bits.
bool HasNarrowFloats(const Sdfg& sdfg);

// Compares each result, with the slack that suits its type and its graph.
std::vector<Comparison> CompareResults(absl::Span<const Array> optimized,
                                       absl::Span<const Array> unoptimized,
                                       absl::Span<const Array> exact,
                                       bool has_narrow_floats);

// What one option of a narrowing does by itself, as relative errors against the
// model as it is.
struct NarrowingCost {
  struct Layer {
    SourceLocation location;
    double error;  // Of its own result, on inputs that are not narrowed.
  };

  Narrowing narrowing;
  std::vector<double> errors;  // Of each of ResultsOf(sdfg).
  std::vector<Layer> layers;   // The worst first.
};

struct Verdict {
  std::vector<Comparison> comparisons;  // Of each of ResultsOf(sdfg).
  // If one fails, the stage that turns a graph that passes into one that fails.
  std::string cause;
  std::vector<NarrowingCost> costs;
};

// Runs a valid graph natively three times: as `options` say, and on the CPU
// unoptimized, and unoptimized in float64. The inputs at the positions `random`
// go through MakeUsable.
absl::StatusOr<Verdict> Check(const Sdfg& sdfg, absl::Span<const Array> inputs,
                              const CompileOptions& options,
                              absl::Span<const size_t> random = {});

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CHECK_H_
