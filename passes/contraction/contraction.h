#ifndef POLYLOOM_PASSES_CONTRACTION_CONTRACTION_H_
#define POLYLOOM_PASSES_CONTRACTION_CONTRACTION_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"
#include "targets/cpu.h"

namespace polyloom {

// The largest parts of a term that use the rows but no column, and the reverse.
// Each may be any expression: a cast, a scaled element, a padded window. Those
// that are made of others come first.
struct Operands {
  std::vector<Scalar> of_row;
  std::vector<Scalar> of_column;
};

// Nothing if a single read or index uses both rows and columns, or unless each
// side has an operand that varies with `terms`.
std::optional<Operands> FindOperands(const Scalar& term, const Dimensions& rows,
                                     const Dimensions& columns,
                                     const Dimensions& terms);

// A reduction whose dimensions have the roles of a matrix product's: a linear
// layer, a convolution, a min-plus product, a table of distances. The guard of
// `update` is its domain, such as a triangle.
struct Contraction {
  Nest update;
  Dimensions batches;
  Dimensions rows;
  Dimension column;
  Dimensions terms;
  // If not, as in pooling, rows share no operand other than constants.
  bool is_product = true;
  // Where a point of the last terms stands for a word of several: how many, and
  // at which points none of them is padding.
  int64_t terms_in_word = 1;
  Predicate full_words;
  // Whether the columns' operands are computed from panels, which vectors of
  // columns read from end to end.
  bool has_panels = false;

  // Each read counts as an operand of its own unless `is_product`.
  Operands FindOperands() const;
  bool CanPack(const Scalar& operand) const;
};

// What comes before and after a contraction, over its kept dimensions: the
// store of each result's first value, and the only reader of its last.
struct Ends {
  Nest start;
  Nest finish;
};

// The product whose column is `column`. Dimensions of `nest` other than `loops`
// count as fixed.
std::optional<Contraction> ProductAlong(const Nest& nest,
                                        const Dimensions& loops,
                                        const Dimension& column);

// The product whose column costs least. Nothing unless register tiles pay.
std::optional<Contraction> MatchProduct(const Sdfg& sdfg, const Nest& nest,
                                        const Target& target);

// The same, or else any reduction whose results lie side by side in vectors.
std::optional<Contraction> MatchContraction(const Sdfg& sdfg, const Nest& nest,
                                            const Target& target);

// Whether a vector along `column` gathers under a condition for each lane. A
// tile would repeat that code many times, and gain nothing.
bool BranchesOnLanes(const Sdfg& sdfg, const Nest& nest,
                     const Dimension& column);

// Whether `term` has a sum of dot products inside, as that of a group of codes.
bool AddsDots(const Scalar& term);

// `value` with `by` in the place of each `part`.
Scalar Replaced(const Scalar& value, const Scalar& part, const Scalar& by);

bool UsesAny(const Scalar& value, const Dimensions& dimensions);

// Whether `operand` is known at compile time, at all points.
bool IsConstant(const Sdfg& sdfg, const Scalar& operand);

// Whether a vector along `dimension` takes one load for each read or word of
// `operand`.
bool IsContiguous(const Sdfg& sdfg, const Scalar& operand,
                  const Dimension& dimension);

// The number of points to plan for. An example's sizes are often far smaller
// than those that follow, so one that varies counts as no less than moderate.
int64_t PlannedCount(const Dimensions& dimensions);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_CONTRACTION_H_
