#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_FOLD_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_FOLD_H_

// Small tensors that follow from constants and sizes, as the shape arithmetic
// of exporters does. No operator has a second definition for this: its one
// lowering is interpreted, or else its formula is simplified.

#include <cstddef>
#include <optional>
#include <vector>

#include "frontends/onnx/lowering/value.h"
#include "sdfg/builder/builder.h"

namespace polyloom::onnx {

bool ReadsOnlyConstants(const Sdfg& sdfg, const Scalar& formula);

// The `results` as they are after `body`, if they are small and depend only on
// constants. `first_own` is the number of the first container that `body` has
// added.
std::optional<std::vector<Array>> FoldToConstants(
    const Sdfg& sdfg, const Body& body, size_t first_own,
    const std::vector<Tensor>& results);

// The elements of `x`, if they are few and depend only on constants and sizes.
std::optional<Value::Symbolic> FoldToFormulas(const Tensor& x);

// Such a formula as a symbolic integer, if it is one. A bool is 0 or 1.
std::optional<SymInt> AsSize(const Scalar& formula);

// A constant if all `sizes` are.
Value ValueOfSizes(Ints shape, const Shape& sizes);

Tensor ToTensor(Builder& builder, const Value::Symbolic& value);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_FOLD_H_
