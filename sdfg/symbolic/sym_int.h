#ifndef POLYLOOM_SDFG_SYMBOLIC_SYM_INT_H_
#define POLYLOOM_SDFG_SYMBOLIC_SYM_INT_H_

#include <compare>
#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom {

// An unknown integer: a size given at run time, or the iterator of a loop.
// Every use carries all that is known of it, so expressions simplify without a
// context. Legality may rely on `range` and `divisor`; `typical` is for cost
// models only.
struct Symbol {
  std::string name;
  Interval range;
  int64_t divisor = 1;
  std::optional<int64_t> typical;

  auto operator<=>(const Symbol&) const = default;
};

struct Term;

// An immutable integer expression in canonical form: a constant plus a sorted
// sum of products of atoms. Expressions that compare equal have equal values.
//
// Overflow and division by the constant zero give an expression that is not
// valid(), as does any operation on such a one. The validator refuses it.
class SymInt {
 public:
  SymInt() = default;
  SymInt(int64_t value) : constant_(value) {}  // NOLINT: reads as arithmetic.
  SymInt(const Symbol& symbol);                // NOLINT: reads as arithmetic.

  bool valid() const { return valid_; }
  int64_t constant_term() const { return constant_; }
  absl::Span<const Term> terms() const;

  std::optional<int64_t> AsConstant() const;
  // Null unless the expression is one bare symbol.
  const Symbol* AsSymbol() const;

  // Holds every value that the expression takes on its symbols' ranges.
  Interval Bounds() const;

  // Infix, as in "2*n + (m - 1) // 3 + min(a, b) - k % 4".
  std::string ToString() const;

  // The order is structural, for sorted containers; see Bounds() for values.
  friend std::strong_ordering Compare(const SymInt& a, const SymInt& b);
  friend bool operator==(const SymInt& a, const SymInt& b);

  template <typename Sink>
  friend void AbslStringify(Sink& sink, const SymInt& value) {
    sink.Append(value.ToString());
  }
  friend std::ostream& operator<<(std::ostream& out, const SymInt& value) {
    return out << value.ToString();
  }

 private:
  friend class Polynomial;
  struct Sum;

  int64_t constant_ = 0;
  bool valid_ = true;
  std::shared_ptr<const Sum> sum_;
};

// A factor that polynomial arithmetic cannot take apart.
struct Atom {
  enum class Kind : uint8_t { kSymbol, kFloorDiv, kMod, kMin, kMax };

  Kind kind = Kind::kSymbol;
  Symbol symbol;  // Of kSymbol.
  SymInt lhs;     // Of the other kinds.
  SymInt rhs;
};

struct Term {
  int64_t coefficient = 1;
  std::vector<std::shared_ptr<const Atom>> factors;
};

SymInt operator+(const SymInt& a, const SymInt& b);
SymInt operator-(const SymInt& a, const SymInt& b);
SymInt operator-(const SymInt& a);
SymInt operator*(const SymInt& a, const SymInt& b);
// Rounds down, as Python's // does.
SymInt FloorDiv(const SymInt& a, const SymInt& b);
SymInt CeilDiv(const SymInt& a, const SymInt& b);
// Has the sign of `b`, as Python's % does.
SymInt Mod(const SymInt& a, const SymInt& b);
SymInt Min(const SymInt& a, const SymInt& b);
SymInt Max(const SymInt& a, const SymInt& b);
// The operation of an atom other than kSymbol.
SymInt Apply(Atom::Kind kind, const SymInt& a, const SymInt& b);
SymInt Product(absl::Span<const SymInt> factors);

// Symbols by name, and what replaces them.
using Bindings = absl::flat_hash_map<std::string, SymInt>;

// Replaces all bound symbols at once, and simplifies.
SymInt Substitute(const SymInt& value, const Bindings& bindings);

// The symbols of `value`, each once, sorted by name.
std::vector<Symbol> SymbolsOf(const SymInt& value);
bool Uses(const SymInt& value, std::string_view symbol);

// The `c` with value == c*symbol + rest, where rest is free of the symbol.
// Nothing if there is no such constant.
std::optional<int64_t> Coefficient(const SymInt& value,
                                   std::string_view symbol);

// The value at every symbol's typical value, for cost models.
int64_t Typical(const SymInt& value);

// A symbol for a tensor's dimension. Fails if no size can satisfy it.
absl::StatusOr<Symbol> MakeDimension(Symbol symbol);

// Fails if `size` is not valid(), or negative for all values of its symbols.
absl::Status CheckDimension(const SymInt& size);

// A symbol that takes the values from `begin` up to, but without, `end`.
Symbol MakeIterator(std::string name, const SymInt& begin, const SymInt& end);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SYMBOLIC_SYM_INT_H_
