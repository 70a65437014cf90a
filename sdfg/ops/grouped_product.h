#ifndef POLYLOOM_SDFG_OPS_GROUPED_PRODUCT_H_
#define POLYLOOM_SDFG_OPS_GROUPED_PRODUCT_H_

#include "sdfg/builder/builder.h"

namespace polyloom::ops {

// Multiplies each group of consecutive `rows` by its own of the `matrices`, as
// a mixture of experts does. `ends` says where the groups end, and later rows
// give zeros. The matrix of a group without rows is not read.
Tensor GroupedProduct(const Tensor& rows, const Tensor& matrices,
                      const Tensor& ends);

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_GROUPED_PRODUCT_H_
