// Matrix products, and other sums of products.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/layers.h"
#include "frontends/torch/aten/lowering.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/grouped_product.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor Matmul(const Tensor& a, const Tensor& b) {
  return CallOne("matmul", {a, b});
}

Tensor Einsum(const std::string& equation, const std::vector<Tensor>& factors) {
  if (factors.empty()) return Invalid("there is nothing to multiply");
  return CallOne("einsum", {factors.begin(), factors.end()},
                 {{"equation", equation}});
}

Tensor Linear(const Arguments& a) {
  const Tensor x = a.tensor("input");
  const Tensor weight = a.tensor("weight");
  const std::optional<Tensor> bias = a.optional_tensor("bias");
  const bool is_matrix = weight.rank() == 2;
  if (is_matrix && (!bias || bias->shape() == Shape{weight.shape()[0]})) {
    return CallOne("linear", {x, weight, bias});
  }
  const Tensor y =
      is_matrix ? CallOne("linear", {x, weight}) : Matmul(x, weight);
  return bias ? y + *bias : y;
}

Tensor Bilinear(const Arguments& a) {
  const Tensor y =
      Einsum("...i,oij,...j->...o",
             {a.tensor("input1"), a.tensor("weight"), a.tensor("input2")});
  return a.has("bias") ? y + a.tensor("bias") : y;
}

// Multiplies three tensors that each get axes of size 1, and sums.
Tensor Trilinear(const Arguments& a) {
  const auto expanded = [&](const std::string& name, const std::string& axes) {
    Tensor x = a.tensor(name);
    Ints inserted = a.integers(axes);
    const int64_t rank = x.rank() + std::ssize(inserted);
    for (int64_t& axis : inserted) axis += axis < 0 ? rank : 0;
    std::ranges::sort(inserted);
    for (const int64_t axis : inserted) x = Unsqueeze(x, axis);
    return x;
  };
  return SumAway(expanded("i1", "expand1") * expanded("i2", "expand2") *
                     expanded("i3", "expand3"),
                 a.integers("sumdim"));
}

// beta*self + alpha*product, where a beta of 0 hides even NaN in `self`.
Tensor AddProduct(const Arguments& a, const Tensor& product) {
  const Tensor y = Scaled(product, a, "alpha");
  if (a.real("beta") == 0) return y;
  return Plus(y, Scaled(Convert(a.self(), y.dtype()), a, "beta"));
}

Tensor AddOuterProduct(const Arguments& a) {
  const std::vector<std::string> all = {"self", "vec1", "vec2"};
  return AddProduct(a, Times(Unsqueeze(Promoted(a, "vec1", all), 1),
                             Promoted(a, "vec2", all)));
}

// Sums over pairs of axes, and keeps the others of `x`, then those of `y`.
Tensor TensorDot(const Tensor& x, const Tensor& y, const Axes& x_axes,
                 const Axes& y_axes) {
  ASSIGN_OR_RETURN(const auto in_x, ResolveAxes(x_axes, x.rank()));
  ASSIGN_OR_RETURN(const auto in_y, ResolveAxes(y_axes, y.rank()));
  if (in_x.size() != in_y.size()) return Invalid("the axes are not in pairs");
  // What occurs once is kept, in the order of ASCII.
  std::string x_labels("ABCDEFGHIJKLMNOPQRSTUVWXYZ", std::min(x.rank(), 26));
  std::string y_labels("abcdefghijklmnopqrstuvwxyz", std::min(y.rank(), 26));
  if (std::max(x.rank(), y.rank()) > 26) return Unsupported("too many axes");
  for (size_t i = 0; i < in_x.size(); ++i)
    y_labels[in_y[i]] = x_labels[in_x[i]];
  return Einsum(x_labels + "," + y_labels, {x, y});
}

Tensor Inner(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  return x.rank() == 0 || y.rank() == 0 ? x * y : TensorDot(x, y, {-1}, {-1});
}

// Interleaves the axes of the two, multiplies, and merges each pair.
Tensor Kronecker(const Arguments& a) {
  const auto [x, y] = Promoted(a);
  Shape outer;
  Shape inner;
  Shape merged;
  for (int axis = -std::max(x.rank(), y.rank()); axis < 0; ++axis) {
    const SymInt blocks = axis < -x.rank() ? 1 : x.shape().end()[axis];
    const SymInt block = axis < -y.rank() ? 1 : y.shape().end()[axis];
    outer.insert(outer.end(), {blocks, 1});
    inner.insert(inner.end(), {1, block});
    merged.push_back(blocks * block);
  }
  return Reshape(Times(Reshape(x, outer), Reshape(y, inner)), merged);
}

Tensor Chain(const std::vector<Tensor>& matrices) {
  if (matrices.empty()) return Invalid("there is nothing to multiply");
  Tensor product = matrices.front();
  for (size_t i = 1; i < matrices.size(); ++i) {
    product = Matmul(product, matrices[i]);
  }
  return product;
}

Tensor Power(const Tensor& x, int64_t exponent) {
  if (exponent < 0) return Unsupported("a negative power needs an inverse");
  if (x.rank() < 2) return Invalid("it is no matrix");
  if (exponent == 0) {
    return Cast(Equal(Iota(x.builder(), x.shape(), x.rank() - 2),
                      Iota(x.builder(), x.shape(), x.rank() - 1)),
                x.dtype());
  }
  if (exponent == 1) return x;
  const Tensor root = Power(x, exponent / 2);
  const Tensor square = Matmul(root, root);
  return exponent % 2 == 0 ? square : Matmul(square, x);
}

}  // namespace

std::vector<Lowering> MatmulLowerings() {
  constexpr std::string_view kBatches =
      "Tensor self, Tensor batch1, Tensor batch2, Scalar beta=1, "
      "Scalar alpha=1";
  return {
      {"matmul linalg_matmul vdot", kBinary,
       +[](const Arguments& a) { return Matmul(a.self(), a.tensor("other")); }},
      {"mm bmm", "Tensor self, Tensor mat2",
       +[](const Arguments& a) { return Matmul(a.self(), a.tensor("mat2")); }},
      {"_grouped_mm",
       "Tensor self, Tensor mat2, Tensor? offs=None, Tensor? bias=None, "
       "ScalarType? out_dtype=None",
       +[](const Arguments& a) -> Tensor {
         if (!a.has("offs") || a.has("bias")) {
           return Unsupported("it needs offsets, and no bias");
         }
         return ops::GroupedProduct(a.self(), a.tensor("mat2"),
                                    a.tensor("offs"));
       }},
      {"torch.ops.transformers.grouped_mm_fallback",
       "Tensor input, Tensor weight, Tensor offs",
       +[](const Arguments& a) {
         return ops::GroupedProduct(a.tensor("input"), a.tensor("weight"),
                                    a.tensor("offs"));
       }},
      {"mv", "Tensor self, Tensor vec",
       +[](const Arguments& a) { return Matmul(a.self(), a.tensor("vec")); }},
      {"dot", "Tensor self, Tensor tensor",
       +[](const Arguments& a) {
         return Matmul(a.self(), a.tensor("tensor"));
       }},
      {"linear", "Tensor input, Tensor weight, Tensor? bias=None", Linear},
      {"bilinear",
       "Tensor input1, Tensor input2, Tensor weight, Tensor? bias=None",
       Bilinear},
      {"_trilinear",
       "Tensor i1, Tensor i2, Tensor i3, int[] expand1, int[] expand2, "
       "int[] expand3, int[] sumdim, int unroll_dim=1",
       Trilinear},

      {"addmm",
       "Tensor self, Tensor mat1, Tensor mat2, Scalar beta=1, Scalar alpha=1",
       +[](const Arguments& a) {
         return AddProduct(a, Matmul(a.tensor("mat1"), a.tensor("mat2")));
       }},
      {"addmv",
       "Tensor self, Tensor mat, Tensor vec, Scalar beta=1, Scalar alpha=1",
       +[](const Arguments& a) {
         return AddProduct(a, Matmul(a.tensor("mat"), a.tensor("vec")));
       }},
      {"addr",
       "Tensor self, Tensor vec1, Tensor vec2, Scalar beta=1, Scalar alpha=1",
       AddOuterProduct},
      {"baddbmm", kBatches,
       +[](const Arguments& a) {
         return AddProduct(a, Matmul(a.tensor("batch1"), a.tensor("batch2")));
       }},
      {"addbmm", kBatches,
       +[](const Arguments& a) {
         return AddProduct(a, Einsum("bik,bkj->ij",
                                     {a.tensor("batch1"), a.tensor("batch2")}));
       }},

      // The path only chooses an order of the products.
      {"einsum", "str equation, Tensor[] tensors, int[]? path=None",
       +[](const Arguments& a) {
         return Einsum(a.text("equation"), a.tensors("tensors"));
       }},
      {"tensordot",
       "Tensor self, Tensor other, int[] dims_self, int[] dims_other",
       +[](const Arguments& a) {
         return TensorDot(a.self(), a.tensor("other"), a.integers("dims_self"),
                          a.integers("dims_other"));
       }},
      {"inner", kBinary, Inner},
      {"kron", kBinary, Kronecker},
      {"linalg_vecdot", "Tensor x, Tensor y, int dim=-1",
       +[](const Arguments& a) {
         return SumAway(a.tensor("x") * a.tensor("y"), {a.integer("dim")});
       }},
      {"linalg_multi_dot", "Tensor[] tensors",
       +[](const Arguments& a) { return Chain(a.tensors("tensors")); }},
      {"chain_matmul", "Tensor[] matrices",
       +[](const Arguments& a) { return Chain(a.tensors("matrices")); }},
      {"matrix_power linalg_matrix_power", "Tensor self, int n",
       +[](const Arguments& a) { return Power(a.self(), a.integer("n")); }},
  };
}

}  // namespace polyloom::torch
