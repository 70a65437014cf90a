// Reads at positions that are data.

#include <cstdint>
#include <vector>

#include "frontends/torch/aten/advanced_index.h"
#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/checked_index.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor Index(const Arguments& a) {
  ASSIGN_OR_RETURN(const AdvancedIndex index,
                   AdvancedIndex::Of(a.self(), a.optional_tensors("indices")));
  Operands operands = {Permute(a.self(), index.order)};
  operands.insert(operands.end(), index.positions.begin(),
                  index.positions.end());
  return CallOne("gather", operands, {{"axis", index.axis}});
}

Tensor Select(const Tensor& x, int axis, const Tensor& index,
              Negative negative) {
  return CallOne("gather", {x, CheckedIndex(index, x.shape()[axis], negative)},
                 {{"axis", axis}});
}

Tensor IndexSelect(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  const Tensor y = Select(AtLeast1d(a.self()), axis, Flat(a.tensor("index")),
                          Negative::kRefused);
  return a.self().rank() == 0 ? Reshape(y, {}) : y;
}

Tensor Take(const Arguments& a) {
  return Select(Flat(a.self()), 0, a.tensor("index"), Negative::kFromEnd);
}

Tensor Elements(const Arguments& a) {
  const Tensor x = AtLeast1d(a.self());
  const Tensor index = a.tensor("index");
  if (Product(index.shape()) == 0)
    return Expand(ScalarLike(x, 0), index.shape());
  ASSIGN_OR_RETURN(const int axis, Dim(a));
  const Tensor positions =
      CheckedIndex(AtLeast1d(index), x.shape()[axis], Negative::kRefused);
  return Reshape(CallOne("gather_elements", {x, positions}, {{"axis", axis}}),
                 index.shape());
}

// Broadcasts the other axes. PyTorch takes the indices modulo the size.
Tensor TakeAlong(const Arguments& a) {
  const Tensor x = a.self();
  const Tensor index = a.tensor("indices");
  if (!a.has("dim")) return Select(Flat(x), 0, Flat(index), Negative::kRefused);
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.integer("dim"), x.rank()));
  if (index.rank() != x.rank()) return Invalid("the ranks differ");
  Shape shape = x.shape();
  shape[axis] = 1;
  ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, index.shape()));
  const Tensor size = SizeLike(x, x.shape()[axis]);
  const Tensor positions =
      CheckedIndex(Expand(Elementwise(ScalarOp::kRem, {index, size}), shape),
                   x.shape()[axis], Negative::kFromEnd);
  shape[axis] = x.shape()[axis];
  return CallOne("gather_elements", {Expand(x, shape), positions},
                 {{"axis", axis}});
}

Tensor OneHot(const Arguments& a) {
  const SymInt classes = a.size("num_classes");
  if (classes.Bounds().min < 0) return Unsupported("it needs num_classes");
  const Tensor hot = CheckedIndex(a.self(), classes, Negative::kRefused);
  return Cast(Equal(Unsqueeze(hot, -1), Iota(a.builder(), {classes}, 0)),
              DType::kInt64);
}

}  // namespace

std::vector<Lowering> IndexLowerings() {
  return KeepingHalves({
      {"index.Tensor _unsafe_index.Tensor", "Tensor self, Tensor?[] indices",
       Index},
      {"index_select", "Tensor self, int dim, Tensor index", IndexSelect},
      {"take", "Tensor self, Tensor index", Take},
      {"gather", "Tensor self, int dim, Tensor index, bool sparse_grad=False",
       Elements},
      {"take_along_dim", "Tensor self, Tensor indices, int? dim=None",
       TakeAlong},
      {"one_hot", "Tensor self, SymInt num_classes=-1", OneHot},
  });
}

}  // namespace polyloom::torch
