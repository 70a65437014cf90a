#ifndef POLYLOOM_SDFG_SYMBOLIC_POLYNOMIAL_H_
#define POLYLOOM_SDFG_SYMBOLIC_POLYNOMIAL_H_

#include <cstdint>
#include <vector>

#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// Collects terms in any order, and brings their sum into canonical form. It is
// the only maker of SymInts that are not constants, and so the one that keeps
// them within sdfg/support/limits.h.
class Polynomial {
 public:
  struct Extent;

  static SymInt Invalid();
  // The atom alone, as it is.
  static SymInt Of(Atom atom);

  Polynomial& Add(int64_t constant);
  Polynomial& Add(Term term);
  Polynomial& Add(const SymInt& value, int64_t scale = 1);
  Polynomial& AddProduct(const SymInt& a, const SymInt& b);

  // Leaves this polynomial in an unspecified state.
  SymInt Build();

 private:
  static Extent ExtentOf(const Atom& atom);
  int64_t Times(int64_t a, int64_t b);
  void MergeLikeTerms();
  bool RejoinQuotientAndRemainder();
  bool RejoinAtVaryingDivisor();
  bool RejoinMultiple();

  int64_t constant_ = 0;
  std::vector<Term> terms_;
  bool valid_ = true;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SYMBOLIC_POLYNOMIAL_H_
