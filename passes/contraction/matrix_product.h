#ifndef POLYLOOM_PASSES_CONTRACTION_MATRIX_PRODUCT_H_
#define POLYLOOM_PASSES_CONTRACTION_MATRIX_PRODUCT_H_

#include <cstddef>
#include <optional>

#include "passes/analysis/nest.h"
#include "sdfg/sdfg.h"

namespace polyloom {

bool UsesAny(const Scalar& value, const Dimensions& dimensions);

// The largest part of a term that is free of the columns, and the largest that
// is free of the rows.
struct Factors {
  Scalar of_row;
  Scalar of_column;
};

// Nothing unless there is one of each, and both vary with `depths`.
std::optional<Factors> Factorize(const Scalar& term, const Dimensions& rows,
                                 const Dimensions& columns,
                                 const Dimensions& depths);

// A reduction over `depth` of any function of one factor that is free of
// `column` and one that is free of `row`: a matrix product in any loop order,
// scaled or transposed, and as well a min-plus product or a table of distances.
struct MatrixProduct {
  Dimension row;
  Dimension column;
  Dimension depth;
  // The subscripts of the output that `row` and `column` step through. The
  // latter is free of `row`, so a range of it spans no more columns than that.
  size_t row_axis;
  size_t column_axis;
  Scalar row_factor;
  Scalar column_factor;
};

// `loops` are three dimensions of `nest`; the others count as fixed.
std::optional<MatrixProduct> MatchMatrixProduct(const Sdfg& sdfg,
                                                const Nest& nest,
                                                const Dimensions& loops);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_MATRIX_PRODUCT_H_
