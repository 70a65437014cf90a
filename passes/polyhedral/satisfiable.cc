#include "passes/polyhedral/satisfiable.h"

#include <algorithm>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {
namespace {

constexpr uint64_t kQuota = 60'000;

// With the ranges of the symbols, which their names do not show.
void Describe(absl::Span<const SymInt> values, std::string& text) {
  for (const SymInt& value : values) {
    absl::StrAppend(&text, value);
    for (const Symbol& symbol : SymbolsOf(value)) {
      absl::StrAppend(&text, symbol.range.ToString());
    }
    text += ',';
  }
  text += ';';
}

absl::StatusOr<bool> HasSolution(IslContext& isl,
                                 absl::Span<const SymInt> zeros,
                                 absl::Span<const SymInt> conditions) {
  isl.RenewQuota(kQuota);
  // All symbols become parameters of a set without dimensions.
  isl::set solutions = isl.Points("all", {}, {});
  const isl::space space = solutions.space();
  const isl::pw_aff zero = space.zero_aff_on_domain();
  for (const SymInt& value : zeros) {
    solutions =
        solutions.intersect(isl.AffineFunction(value, space, {}).eq_set(zero));
  }
  for (const SymInt& value : conditions) {
    solutions =
        solutions.intersect(isl.AffineFunction(value, space, {}).ge_set(zero));
  }
  return !solutions.intersect_params(isl.ParameterRanges()).is_empty();
}

}  // namespace

bool Solver::MayHold(absl::Span<const SymInt> zeros,
                     absl::Span<const SymInt> conditions) {
  const auto is_never_zero = [](const SymInt& value) {
    return value.valid() && !value.Bounds().Contains(0);
  };
  const auto is_negative = [](const SymInt& value) {
    return value.valid() && value.Bounds().max < 0;
  };
  if (std::ranges::any_of(zeros, is_never_zero) ||
      std::ranges::any_of(conditions, is_negative)) {
    return false;
  }
  std::string question;
  Describe(zeros, question);
  Describe(conditions, question);
  const auto [answer, is_new] = answers_.try_emplace(question, true);
  if (is_new) {
    answer->second = WithIsl([&](IslContext& isl) {
                       return HasSolution(isl, zeros, conditions);
                     }).value_or(true);
  }
  return answer->second;
}

}  // namespace polyloom
