#include "compiler/device/agreement.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "absl/strings/str_format.h"
#include "compiler/check.h"
#include "compiler/usable_inputs.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr double kLeastFiniteShare = 0.9;

// Halves may round either way, twice. In the wider types, the order of a sum of
// thousands of terms matters more.
double ToleranceOf(DType dtype) {
  if (dtype == DType::kBfloat16) return 0x1p-6;
  if (dtype == DType::kFloat16) return 0x1p-9;
  if (dtype == DType::kFloat32) return 0x1p-15;
  return dtype == DType::kFloat64 ? 0x1p-40 : 0;
}

// The largest difference of finite elements, relative to the largest of them.
double WorstError(const Array& result, const Array& expected) {
  double largest = 0;
  double worst = 0;
  for (int64_t i = 0; IsFloat(result.dtype()) && i < result.size(); ++i) {
    const double value = expected.At(i).AsDouble();
    if (!std::isfinite(value)) continue;
    largest = std::max(largest, std::abs(value));
    worst = std::max(worst, std::abs(result.At(i).AsDouble() - value));
  }
  return largest > 0 ? worst / largest : worst;
}

}  // namespace

double ToleranceOf(const Sdfg& sdfg, bool allows_tf32) {
  double tolerance = 0;
  for (const Container& container : sdfg.containers()) {
    const bool may_round = allows_tf32 && container.dtype == DType::kFloat32;
    tolerance = std::max(
        tolerance, ToleranceOf(may_round ? DType::kFloat16 : container.dtype));
  }
  return tolerance;
}

bool AreTelling(absl::Span<const Array> expected) {
  return FiniteShare(expected) >= kLeastFiniteShare &&
         std::ranges::any_of(expected, [](const Array& array) {
           return array.bytes().find_first_not_of('\0') !=
                  std::string_view::npos;
         });
}

absl::Status CheckAgreement(absl::Span<const Array> results,
                            absl::Span<const Array> expected,
                            double tolerance) {
  if (results.size() != expected.size()) {
    return Invalid("it has other results than the plain kernel");
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (results[i] == expected[i]) continue;
    const Comparison comparison =
        Compare(results[i], expected[i], expected[i], tolerance);
    if (comparison.mismatches > 0) {
      return Invalid(comparison.mismatches, " elements of a result differ");
    }
    const double error =
        std::max(comparison.error, WorstError(results[i], expected[i]) / 2);
    if (error > tolerance) {
      return Invalid(absl::StrFormat(
          "a result has an error of %.2g, where %.2g is allowed", error,
          tolerance));
    }
  }
  return absl::OkStatus();
}

}  // namespace polyloom
