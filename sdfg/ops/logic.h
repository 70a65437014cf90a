#ifndef POLYLOOM_SDFG_OPS_LOGIC_H_
#define POLYLOOM_SDFG_OPS_LOGIC_H_

// Conditions in tensor algebra. They broadcast, and a number takes the type of
// the tensor beside it.

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/tensor.h"

namespace polyloom {

Tensor operator<(const Tensor& a, const Tensor& b);
Tensor operator<=(const Tensor& a, const Tensor& b);
Tensor Equal(const Tensor& a, const Tensor& b);
Tensor IsNan(const Tensor& x);

inline Tensor operator>(const Tensor& a, const Tensor& b) { return b < a; }
inline Tensor operator>=(const Tensor& a, const Tensor& b) { return b <= a; }
Tensor operator<(const Tensor& a, double b);
Tensor operator<=(const Tensor& a, double b);
Tensor operator>(const Tensor& a, double b);
Tensor operator>=(const Tensor& a, double b);
Tensor Equal(const Tensor& a, double b);

// Logical on bools, and bitwise on integers.
Tensor operator~(const Tensor& x);
Tensor operator&(const Tensor& a, const Tensor& b);
Tensor operator|(const Tensor& a, const Tensor& b);
Tensor operator^(const Tensor& a, const Tensor& b);

Tensor Where(const Tensor& condition, double if_true, const Tensor& if_false);
Tensor Where(const Tensor& condition, const Tensor& if_true, double if_false);

// `size` as an int64 of rank 0, in the builder of `like`.
Tensor SizeLike(const Tensor& like, const SymInt& size);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_LOGIC_H_
