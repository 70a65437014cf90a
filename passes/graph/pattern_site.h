#ifndef POLYLOOM_PASSES_GRAPH_PATTERN_SITE_H_
#define POLYLOOM_PASSES_GRAPH_PATTERN_SITE_H_

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/usage.h"
#include "passes/graph/constant_values.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// base^exponent.
struct Power {
  Scalar base;
  double exponent = 1;
};

// A product, whatever the order and the spelling of its factors.
struct Monomial {
  double coefficient = 1;
  std::vector<Power> powers;
};

// One element of the first result of a library node.
struct CallResult {
  const LibraryNode* call;
  Memlet read;
};

// A top-level node at which a pattern may end, and what is known there of the
// values that it reads. Patterns are matched on single elements: subscripts
// compose through views, so transposes, reshapes and broadcasts need no cases.
//
// A read is looked through only if all that it was computed from still has the
// same values at the site.
class Site {
 public:
  Site(Sdfg& sdfg, const Usage& usage, ConstantValues& constants,
       size_t position);

  Sdfg& sdfg() const { return sdfg_; }
  const Node& node() const { return sdfg_.body[position_]; }
  ConstantValues& constants() const { return constants_; }

  // If the node fills a container of float32 or float64 with a formula: that
  // container, and the formula over its axes.
  struct Filled {
    View output;
    Scalar value;
  };
  const std::optional<Filled>& filled() const { return filled_; }
  // The same, for halves too.
  const std::optional<Filled>& filled_in_any_float() const {
    return filled_in_any_float_;
  }

  // The element of `view` at `indices`.
  Scalar Read(const View& view, const Indices& indices) const;

  // The formula that has stored `value`, if that is a read, through any copies.
  // Else `value`.
  Scalar Open(Scalar value) const;
  // The read that `value` is a copy of, or else `value`.
  Scalar Original(const Scalar& value) const;
  // Behind any copies, the result of a library node that is one of `ops`.
  std::optional<CallResult> AsCall(
      const Scalar& value, absl::Span<const std::string_view> ops) const;
  // Behind any copies, what a reduction of that name has merged into `value`,
  // as a formula over `iterators`. The reduced sizes other than 1 must be
  // `extents`, and `value` must not depend on the iterators itself.
  std::optional<Scalar> ReducedElement(const Scalar& value, std::string_view op,
                                       const Indices& iterators,
                                       const Shape& extents) const;

  // The value, if it is the same everywhere and in every call.
  std::optional<double> AsNumber(const Scalar& value) const;
  // The same, if moving a factor of that size cannot make ordinary values
  // overflow or vanish.
  std::optional<double> AsFactor(const Scalar& value) const;
  // Takes products, quotients, roots and powers apart. It stops at a value that
  // several nodes read, which is how the input of a pattern shows.
  Monomial AsMonomial(const Scalar& value) const;

  // Whether the container that `read` names is needed only for this site, so
  // that it is dead once the site reads just `kept`.
  bool Dies(const Memlet& read, absl::Span<const Scalar> kept) const;

  // A library node whose first result goes to `output`, and the others to new
  // temporaries. Nothing if the operands do not suit the operator.
  std::optional<Node> MakeCall(std::string op,
                               std::vector<std::optional<View>> inputs,
                               Attributes attributes, const View& output) const;

 private:
  std::optional<size_t> WriterOf(const Scalar& value) const;
  std::optional<Scalar> FormulaOf(const Scalar& value) const;
  bool Multiply(Monomial& product, const Scalar& value, double exponent,
                int depth = 0) const;

  Sdfg& sdfg_;
  const Usage& usage_;
  ConstantValues& constants_;
  size_t position_;
  std::optional<Filled> filled_;
  std::optional<Filled> filled_in_any_float_;
};

// Whether `value` depends on `iterator`, which is a symbol, or the 0 that
// stands for an axis of size 1.
bool DependsOn(const Scalar& value, const SymInt& iterator);

// `shape` with a size of 1 along the axes on which `element` does not depend.
Shape WithoutBroadcasts(Shape shape, const Scalar& element);

// Whether `value` is the constant `exact` but for the rounding of `dtype`.
bool IsRounded(double value, double exact, DType dtype);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_PATTERN_SITE_H_
