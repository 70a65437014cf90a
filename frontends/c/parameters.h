#ifndef POLYLOOM_FRONTENDS_C_PARAMETERS_H_
#define POLYLOOM_FRONTENDS_C_PARAMETERS_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "frontends/c/domain.h"
#include "frontends/c/size_formulas.h"
#include "frontends/c/syntax/syntax.h"
#include "sdfg/call_contract.h"

namespace polyloom::c_frontend {

// The values of an integer type, as far as they leave room for arithmetic.
Interval RangeOf(DType dtype);

// As gcc and Clang know it without a header, in C and C++. A bool is a byte.
std::string CTypeName(DType dtype);

// The symbols of one region: for the integers that it does not change, and for
// their products. Ranges are guesses, which the call has to check.
class Parameters {
 public:
  enum class Use : uint8_t { kOther, kOffset, kSize };

  const Symbol& SymbolOf(const Variable& variable);
  // Keeps a variable that the source does not have. One text is one variable.
  const Variable& Derive(Variable variable);
  // `value` as an expression of C, if it is a polynomial of low degree.
  std::optional<std::string> ToC(const SymInt& value) const;
  // The same for any count, but only roughly and in unsigned arithmetic.
  std::string RoughlyInC(const SymInt& count) const;
  // A name that no parameter has, nor an iterator of `domain`.
  std::string NameIterator(std::string_view wish, const Domain& domain);

  // `value`, with a symbol for each product or quotient of parameters. Nothing
  // if it is not quasi-affine then.
  std::optional<SymInt> Affine(const SymInt& value, const Domain& domain);
  const std::vector<Definition>& definitions() const { return definitions_; }
  // Undoes Affine.
  SymInt Expand(const SymInt& value) const;

  void NoteUse(const SymInt& value, Use use);
  // Notes what the declarations suggest, but do not promise.
  void NoteLikely(const SymInt& non_negative);

  // A fresh start for the same region, in which parameters have the formulas
  // that their sources suggest. Nothing if there are none.
  std::optional<Parameters> WithFormulas() const;
  // What is guessed to equal `variable`, in terms of other parameters.
  const Expr* FormulaOf(const Variable& variable) const;

  // A fresh start for the same region, with the ranges that `requirements`
  // leave, and typical values that meet them.
  Parameters Refined(absl::Span<const SymInt> requirements) const;

 private:
  struct Entry {
    const Variable* variable;
    Symbol symbol;
    Use use = Use::kOther;
    bool shortens_a_size = false;  // As the k in `i < n - k`.
  };

  // Of the parameter that `atom` is, if it is one.
  std::optional<std::string> TextOf(const Atom& atom) const;
  std::string NewName(std::string_view wish);
  void MakeTypicalMeet(absl::Span<const SymInt> requirements);

  std::shared_ptr<std::deque<Variable>> derived_ =
      std::make_shared<std::deque<Variable>>();
  std::vector<Entry> entries_;
  SizeFormulas formulas_;
  std::vector<Definition> definitions_;
  std::vector<SymInt> likely_;
  absl::flat_hash_set<std::string> names_;
  absl::flat_hash_set<std::string> iterator_names_;
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_PARAMETERS_H_
