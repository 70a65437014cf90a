#include "sdfg/ops/checked_index.h"

#include "absl/strings/str_cat.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom {

Tensor CheckedIndex(const Tensor& index, const SymInt& size,
                    Negative negative) {
  RETURN_IF_ERROR(index.status());
  if (!IsInteger(index.dtype())) {
    return Invalid("an index must be an integer, not a ", Name(index.dtype()));
  }
  const Tensor end = SizeLike(index, size);
  Tensor position = Cast(index, DType::kInt64);
  if (negative == Negative::kFromEnd) {
    position = Where(position < 0, position + end, position);
  }
  RETURN_IF_ERROR(index.builder().Require(
      (position >= 0) & (position < end),
      absl::StrCat("an index is out of range for size ", size)));
  return position;
}

}  // namespace polyloom
