#ifndef POLYLOOM_FRONTENDS_C_DOMAIN_H_
#define POLYLOOM_FRONTENDS_C_DOMAIN_H_

#include <optional>
#include <vector>

#include "sdfg/node.h"
#include "sdfg/scalar.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom::c_frontend {

// The expression that is `atom` alone.
SymInt ValueOf(const Atom& atom);

// The iterations that reach one place in a nest, or a few more.
class Domain {
 public:
  Domain Inside(const Loop& loop) const;
  // Its symbol counts as an iterator over all values that it may have.
  Domain After(const Let& let) const {
    return Inside({let.symbol, let.least, let.most + 1});
  }
  // Where `condition` has the value `truth`.
  Domain Where(const Scalar& condition, bool truth) const;

  const std::vector<Symbol>& iterators() const { return iterators_; }
  // Whether `value` uses an iterator.
  bool Varies(const SymInt& value) const;
  // Whether no iteration gets here, whatever the parameters.
  bool empty() const { return empty_; }

  // Bounds on `value` over all iterations, in terms of the parameters. They
  // are exact for rectangles and triangles that are not empty.
  SymInt Greatest(const SymInt& value) const;
  SymInt Least(const SymInt& value) const { return -Greatest(-value); }

 private:
  // The limits of an iterator, in terms of those outside it.
  struct Limits {
    std::vector<SymInt> lower;
    std::vector<SymInt> upper;
  };

  void Learn(const SymInt& non_negative);
  void Learn(const Scalar& condition, bool truth);
  void Project();

  std::vector<Symbol> iterators_;
  std::vector<SymInt> facts_;  // None is negative.
  std::vector<Limits> limits_;
  bool empty_ = false;
};

// The last value of the iterator of a loop that runs at all.
SymInt LastValue(const Loop& loop);
// How often a loop runs, or a number below 1 if it does not.
SymInt TripCount(const Loop& loop);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_DOMAIN_H_
