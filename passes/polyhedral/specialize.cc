#include "passes/polyhedral/specialize.h"

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "passes/analysis/bounds.h"

namespace polyloom {
namespace {

class Specializer {
 public:
  Specializer(IslContext& isl, const Dimensions& dimensions,
              const isl::set& points)
      : isl_(isl), dimensions_(dimensions), points_(points) {}

  Memlet operator()(Memlet memlet) {
    for (SymInt& subscript : memlet.subscripts) subscript = Unclamp(subscript);
    memlet.predicate = (*this)(memlet.predicate);
    return memlet;
  }

  Scalar operator()(const Scalar& value) {
    return Rewrite(value, [&](const Scalar& node) {
      switch (node.op()) {
        case ScalarOp::kRead:
          return Scalar::Read((*this)(node.memlet()), node.dtype());
        case ScalarOp::kHolds:
          return Scalar::Holds((*this)(node.predicate()));
        case ScalarOp::kSelect:
          return node.operands()[0] == Scalar::Holds({}) ? node.operands()[1]
                                                         : node;
        default:
          return node;
      }
    });
  }

 private:
  Predicate operator()(const Predicate& predicate) {
    std::vector<SymInt> open;
    for (SymInt condition : predicate.conditions()) {
      condition = Unclamp(condition);
      if (!IsNeverNegative(condition)) open.push_back(condition);
    }
    return Predicate(open);
  }

  bool IsNeverNegative(const SymInt& value) {
    const auto [known, is_new] = verdicts_.try_emplace(value.ToString());
    if (is_new) {
      known->second = isl_.Restrict(points_, Less(value, 0), dimensions_)
                          .intersect_params(isl_.ParameterRanges())
                          .is_empty();
    }
    return known->second;
  }

  SymInt Unclamp(const SymInt& value) {
    SymInt sum = value.constant_term();
    for (const Term& term : value.terms()) {
      SymInt product = term.coefficient;
      for (const auto& atom : term.factors) product = product * Unclamp(*atom);
      sum = sum + product;
    }
    return sum;
  }

  SymInt Unclamp(const Atom& atom) {
    if (atom.kind == Atom::Kind::kSymbol) return atom.symbol;
    const SymInt a = Unclamp(atom.lhs);
    const SymInt b = Unclamp(atom.rhs);
    // Of the two sides, only the one that moves can be in force throughout.
    if (atom.kind == Atom::Kind::kMin) {
      if (!UsesAny(b, dimensions_) && UsesAny(a, dimensions_) &&
          IsNeverNegative(b - a)) {
        return a;
      }
      if (!UsesAny(a, dimensions_) && UsesAny(b, dimensions_) &&
          IsNeverNegative(a - b)) {
        return b;
      }
    }
    return Apply(atom.kind, a, b);
  }

  IslContext& isl_;
  const Dimensions& dimensions_;
  const isl::set points_;
  std::map<std::string, bool> verdicts_;
};

}  // namespace

Nest Specialize(IslContext& isl, Nest nest, const isl::set& points) {
  Specializer specialized(isl, nest.dimensions, points);
  nest.tasklet = {specialized(nest.tasklet.output),
                  specialized(nest.tasklet.value)};
  if (nest.condition) nest.condition = specialized(*nest.condition);
  if (nest.condition == Scalar::Holds({})) nest.condition.reset();
  return nest;
}

}  // namespace polyloom
