#ifndef POLYLOOM_PASSES_POLYHEDRAL_ISL_CONTEXT_H_
#define POLYLOOM_PASSES_POLYHEDRAL_ISL_CONTEXT_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "isl/cpp.h"
#include "passes/analysis/nest.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"

namespace polyloom {

// An isl context with an operation quota, and the translation between symbolic
// integers and isl's functions. It outlives all isl objects made from it.
// Once the thread's work is cancelled, each operation fails.
class IslContext {
 public:
  // A few seconds at worst.
  static constexpr uint64_t kQuota = 8'000'000;

  IslContext();

  isl::ctx get() const { return context_.get(); }

  // The same for equal names. Unlike isl::id's constructor, it parses nothing.
  isl::id Id(const std::string& name) const;

  // Starts the count of operations afresh.
  void RenewQuota(uint64_t operations = kQuota);

  // The points of `dimensions` that satisfy `guard`, in a space called `name`.
  // Throws unless all bounds and conditions are quasi-affine.
  isl::set Points(const std::string& name, const Dimensions& dimensions,
                  const Predicate& guard);

  // `value` as a function on `space`, which is that of Points() of
  // `dimensions`. Nothing unless it is quasi-affine in their iterators. Each
  // factor or product that is free of them becomes a parameter.
  std::optional<isl::pw_aff> Function(const SymInt& value,
                                      const isl::space& space,
                                      const Dimensions& dimensions);

  // The same, but it throws.
  isl::pw_aff AffineFunction(const SymInt& value, const isl::space& space,
                             const Dimensions& dimensions);

  // The part of `points` that satisfies `predicate`. Conditions that are not
  // quasi-affine are left out, and clear `*exact`.
  isl::set Restrict(isl::set points, const Predicate& predicate,
                    const Dimensions& dimensions, bool* exact = nullptr);

  // What the ranges of their symbols say of the parameters made so far.
  isl::set ParameterRanges() const;
  const SymInt& Parameter(const std::string& name) const {
    return parameters_.at(name);
  }

  // The inverse of Function().
  SymInt Expression(const isl::aff& function,
                    const Dimensions& dimensions) const;

  // Disjoint predicates that together select `points`.
  std::vector<Predicate> Predicates(const isl::set& points,
                                    const Dimensions& dimensions) const;

 private:
  std::optional<isl::pw_aff> Function(const Atom& atom, const isl::space& space,
                                      const Dimensions& dimensions);

  std::unique_ptr<isl_ctx, void (*)(isl_ctx*)> context_;
  std::stop_callback<std::function<void()>> aborter_;
  std::map<std::string, SymInt> parameters_;
};

// Fails on a value that is no 64-bit integer.
int64_t ToInt(const isl::val& value);

// Returns `work()`, or an error if isl throws.
template <typename Work>
std::invoke_result_t<Work> CatchIsl(Work work) {
  try {
    return work();
  } catch (const isl::exception_quota&) {
    return absl::ResourceExhaustedError("isl used up its quota of operations");
  } catch (const isl::exception& error) {
    ThrowIfCancelled();
    return absl::InternalError(absl::StrCat("isl failed: ", error.what()));
  }
}

// The same for `work(context)`, with a fresh context.
template <typename Work>
std::invoke_result_t<Work, IslContext&> WithIsl(Work work) {
  IslContext context;
  return CatchIsl([&] { return work(context); });
}

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_ISL_CONTEXT_H_
