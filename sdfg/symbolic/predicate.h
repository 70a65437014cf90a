#ifndef POLYLOOM_SDFG_SYMBOLIC_PREDICATE_H_
#define POLYLOOM_SDFG_SYMBOLIC_PREDICATE_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// A conjunction of conditions `expression >= 0`. Those that the symbols'
// ranges prove are dropped, so the default, empty predicate is true.
class Predicate {
 public:
  Predicate() = default;
  explicit Predicate(absl::Span<const SymInt> non_negative);

  absl::Span<const SymInt> conditions() const { return conditions_; }
  bool always() const { return conditions_.empty(); }
  // Whether it is known to be false.
  bool never() const;

  // As in "i - 1 >= 0 && -i + 5 >= 0", or "true".
  std::string ToString() const;

  bool operator==(const Predicate&) const = default;

 private:
  std::vector<SymInt> conditions_;
};

Predicate LessEqual(const SymInt& a, const SymInt& b);
Predicate Less(const SymInt& a, const SymInt& b);
// begin <= value < end.
Predicate InRange(const SymInt& value, const SymInt& begin, const SymInt& end);
Predicate operator&&(const Predicate& a, const Predicate& b);

Predicate Substitute(const Predicate& predicate, const Bindings& bindings);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SYMBOLIC_PREDICATE_H_
