#ifndef POLYLOOM_FRONTENDS_C_INDEX_READER_H_
#define POLYLOOM_FRONTENDS_C_INDEX_READER_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "frontends/c/domain.h"
#include "frontends/c/liveness.h"
#include "frontends/c/parameters.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// The opposite of `condition`, as a predicate if it can be one.
Scalar Not(const Scalar& condition);

// What a call has to check for some results to be right.
struct Assumptions {
  std::vector<SymInt> non_negative;
  std::vector<const Variable*> parameters;  // Each is in its symbol's range.

  // Assumes that `value` is negative nowhere in `domain`. False if it must be.
  bool Require(const SymInt& value, const Domain& domain);
  void Add(const Assumptions& more);

  bool operator==(const Assumptions&) const = default;
};

// An element or a row. Without subscripts, a whole variable.
struct Address {
  const Variable* variable = nullptr;
  Indices subscripts;

  bool operator==(const Address&) const = default;
};

// Reads C's integers and pointers as symbolic ones, while a caller goes through
// the statements of a region in order.
class IndexReader {
 public:
  IndexReader(Run run, Parameters& parameters);

  // Each result is the value in C, provided that assumptions() hold.
  absl::StatusOr<SymInt> Index(const Expr& expr);
  absl::StatusOr<Address> AddressOf(const Expr& expr);
  // The size of an inner dimension, which is the same throughout the region.
  absl::StatusOr<SymInt> RowSize(const Expr& expr);
  // The truth of a comparison or an integer, if it is quasi-affine.
  std::optional<Scalar> Condition(const Expr& expr);
  // The value of an integer variable, if it is best had without reading it.
  std::optional<SymInt> KnownValue(const Variable& variable);

  // Notes that `variable` gets `value`, once `store` has run.
  absl::Status Assign(const Variable& variable, const Expr& value,
                      absl::FunctionRef<absl::Status()> store);
  // Calls `visit` at the place where `condition` is `truth`.
  absl::Status Where(const Scalar& condition, bool truth,
                     absl::FunctionRef<absl::Status()> visit);
  // Reads the header of a `for` whose start has run, and calls `visit` inside
  // it. Gives the loop without a body, and leaves its counter known.
  absl::StatusOr<Loop> Iterate(const Stmt& loop, const Variable& counter,
                               absl::FunctionRef<absl::Status()> visit);

  Assumptions& assumptions() { return assumptions_; }

 private:
  // An integer is the one subscript of no variable.
  struct Known {
    Address value;
    Assumptions assumptions;

    bool operator==(const Known&) const = default;
  };

  absl::StatusOr<SymInt> ValueOf(const Variable& variable);
  absl::StatusOr<SymInt> Arithmetic(const Expr& expr);
  // Has the low 32 bits of `expr`, which wrap-around does not change.
  absl::StatusOr<SymInt> LowBits(const Expr& expr);
  absl::StatusOr<SymInt> Divide(Atom::Kind kind, const SymInt& a,
                                const SymInt& b);
  absl::StatusOr<SymInt> Extreme(const Expr& choice);
  absl::StatusOr<SymInt> Fit(const SymInt& value, DType dtype);
  // Negative where `a < b` or `a <= b` is false. For == and !=, b - a.
  absl::StatusOr<SymInt> Margin(const Expr& comparison);
  absl::StatusOr<SymInt> EndOf(const Expr& condition, const Loop& loop);
  absl::StatusOr<Loop> Header(const Stmt& loop, const Variable& counter,
                              const SymInt& begin);
  absl::Status RequireNoOverflow(const Expr& expr);
  void Know(const Variable& variable, const SymInt& value);

  Parameters& parameters_;
  absl::flat_hash_set<const Variable*> changed_;  // Anywhere in the region.
  absl::flat_hash_map<const Variable*, Known> known_;
  Domain domain_;
  Assumptions assumptions_;
  bool ignores_overflow_ = false;
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_INDEX_READER_H_
