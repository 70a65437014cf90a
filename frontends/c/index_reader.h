#ifndef POLYLOOM_FRONTENDS_C_INDEX_READER_H_
#define POLYLOOM_FRONTENDS_C_INDEX_READER_H_

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "frontends/c/changes.h"
#include "frontends/c/domain.h"
#include "frontends/c/liveness.h"
#include "frontends/c/parameters.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// The opposite of `condition`, as a predicate if it can be one.
Scalar Not(const Scalar& condition);

absl::Status NotAffine();
absl::Status FromMemory();
absl::Status Wraps();
bool IsComparison(const Expr& expr);

template <typename T>
void AddNew(std::vector<T>& list, const T& element) {
  if (std::ranges::count(list, element) == 0) list.push_back(element);
}

struct Inspection {
  const Variable* array;
  Scan scan;

  bool operator==(const Inspection&) const = default;
};

// The source's loads of the pointers to some rows.
struct RowRead {
  const Variable* array;
  RowBox box;
  // All of the box is sure to exist if none of these is negative. Nothing if no
  // such conditions are known.
  std::optional<std::vector<SymInt>> needs;

  bool operator==(const RowRead&) const = default;
};

// What a call has to check for some results to be right.
struct Assumptions {
  std::vector<SymInt> non_negative;
  std::vector<const Variable*> parameters;  // Each is in its symbol's range.
  // Conditions in C, under which the source too reads the parameters that are
  // elements of arrays. Each may use those that the ones before it allow.
  std::vector<std::string> premises;
  std::vector<Inspection> inspections;
  std::vector<RowRead> row_reads;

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

// The parts of a `for` or a `while` after its start.
struct LoopParts {
  const Stmt& whole;
  // Steps by a constant, in the first of the `updates` and nowhere else.
  const Variable* counter = nullptr;
  Expr condition;
  std::vector<Expr> steps_of_condition;
  std::vector<Expr> updates;
};

LoopParts PartsOf(const Stmt& loop);

// Reads C's integers and pointers as symbolic ones, while a caller goes through
// the statements of a region in order.
class IndexReader {
 public:
  IndexReader(Run run, const Function& function, Parameters& parameters);

  // Each result is the value in C, provided that assumptions() hold.
  absl::StatusOr<SymInt> Index(const Expr& expr);
  absl::StatusOr<Address> AddressOf(const Expr& expr);
  // The size of an inner dimension, which is the same throughout the region.
  absl::StatusOr<SymInt> RowSize(const Expr& expr);
  // The truth of a comparison or an integer, if it is quasi-affine.
  std::optional<Scalar> Condition(const Expr& expr);
  // The value of an integer variable, if it is best had without reading it.
  std::optional<SymInt> KnownValue(const Variable& variable);

  // Gives an integer that is read from an array a symbol, for the rest of the
  // enclosing body. A scan finds its range.
  absl::StatusOr<Let> Bind(const Address& address, const Scalar& value);

  // Notes that `variable` gets `value`, once `store` has run.
  absl::Status Assign(const Variable& variable, const Expr& value,
                      absl::FunctionRef<absl::Status()> store);
  // Calls `visit` where `condition` holds, and then where it does not. What
  // the two leave alike stays known.
  absl::Status Either(const Scalar& condition,
                      absl::FunctionRef<absl::Status(bool truth)> visit);
  // Reads the header of a loop whose start has run, and calls `visit` inside
  // it, perhaps several times: the last counts. That runs all of an iteration
  // but the update of the counter. Gives the loop without a body, and leaves
  // known what has moved in equal steps.
  absl::StatusOr<Loop> Iterate(const LoopParts& loop,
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
  SymInt GuessedValue(const Expr& formula);
  absl::StatusOr<SymInt> Arithmetic(const Expr& expr);
  // Has the low 32 bits of `expr`, which wrap-around does not change.
  absl::StatusOr<SymInt> LowBits(const Expr& expr);
  absl::StatusOr<SymInt> Divide(Atom::Kind kind, const SymInt& a,
                                const SymInt& b);
  absl::StatusOr<SymInt> Extreme(const Expr& choice);
  absl::StatusOr<SymInt> Fit(const SymInt& value, DType dtype);
  // Negative where `a < b` or `a <= b` is false. For == and !=, b - a.
  absl::StatusOr<SymInt> Margin(const Expr& comparison);
  void Know(const Variable& variable, const SymInt& value);

  // These are in addresses.cc.

  // Whether a pointer on the way to `variable` changes in the region.
  bool IsMoved(const Variable& variable) const;
  absl::StatusOr<Address> MovedMember(const Variable& member);
  absl::StatusOr<Address> MemberAt(Address structure, DType dtype,
                                   int64_t offset);
  absl::StatusOr<SymInt> ValueAt(const Expr& lvalue);
  // A parameter for an element, or for its `member`, that is the same
  // throughout the region.
  absl::StatusOr<SymInt> Invariant(const Address& address,
                                   const std::string& member, DType dtype);
  absl::Status RequireThatLoopsRun();
  // The std::vector of which `accessor` is the data or the size, if that is a
  // reference that the region binds.
  std::optional<Address> MovedVector(const Variable* accessor);
  absl::StatusOr<SymInt> IsNotNull(const Expr& pointer);
  absl::StatusOr<SymInt> Distance(const Expr& to, const Expr& from);
  SymInt Parameter(const Variable& variable);

  // These are in inspections.cc.

  // The source gets here if none of these is negative. Nothing if unknown.
  std::optional<std::vector<SymInt>> WhenReached() const;
  bool UsesData(const SymInt& value) const;
  absl::Status RequireExactEnds(const SymInt& offset);
  Scan Inspect(Scan::Kind kind, const Variable& array, const SymInt& first,
               const SymInt& last, int64_t step = 1);
  std::optional<int64_t> PlaneStride(const Indices& subscripts) const;
  Address RowAt(Address entry);
  absl::StatusOr<SymInt> SizeOfRow(const Address& entry);

  // These are in iterate.cc.

  // A variable whose last subscript moves by `step` in each iteration.
  struct Induction {
    const Variable* variable;
    Known first;
    SymInt step;

    Known After(const SymInt& iterations) const;
  };
  using Inductions = std::vector<Induction>;

  absl::StatusOr<Inductions> GuessInductions(
      const LoopParts& loop, absl::FunctionRef<absl::Status()> visit);
  // Leaves in `inductions` those that prove true. If any does not, the result
  // is to be dropped.
  absl::StatusOr<Loop> IterateWith(const LoopParts& loop,
                                   Inductions& inductions,
                                   absl::FunctionRef<absl::Status()> visit);
  // Makes all known as they are where the iterator of `header` is `value`.
  void MoveTo(const LoopParts& loop, const Loop& header,
              const Inductions& inductions, const SymInt& value);
  absl::StatusOr<SymInt> EndOf(const Expr& condition, const Loop& loop);
  absl::StatusOr<Loop> Header(const LoopParts& loop,
                              const Inductions& inductions);
  absl::Status RequireNoOverflow(const Expr& expr);

  struct BoundElement {
    Address address;
    Symbol symbol;
  };

  // Where the reader is.
  struct Place {
    Domain domain;
    // For each loop around it, a value that is positive if that runs.
    std::vector<SymInt> spans;
    // Whether each iteration gets here, and needs an integer for a subscript or
    // a bound.
    bool is_certain = true;
    // Their values are always used, whatever these assume.
    absl::flat_hash_set<const Variable*> inductions;
    bool skips_values = false;  // Whether a loop around it has a longer step.
    std::vector<BoundElement> elements;
  };

  Parameters& parameters_;
  Changes changes_;  // Anywhere in the region.
  absl::flat_hash_map<const Variable*, Known> known_;
  Place place_;
  Assumptions assumptions_;
  bool ignores_overflow_ = false;
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_INDEX_READER_H_
