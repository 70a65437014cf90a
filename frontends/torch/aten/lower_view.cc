// Views of all elements, which become index maps.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/lowering.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

Tensor Self(const Arguments& a) { return a.self(); }

Tensor Reshaped(const Arguments& a) {
  return Reshape(a.self(), a.sizes(a.has("size") ? "size" : "shape"));
}

Tensor Flatten(const Arguments& a) {
  if (a.self().rank() == 0) return Unsqueeze(a.self(), 0);
  Shape shape = a.self().shape();
  const int rank = a.self().rank();
  ASSIGN_OR_RETURN(const int first, ResolveAxis(a.integer("start_dim"), rank));
  ASSIGN_OR_RETURN(int last, ResolveAxis(a.integer("end_dim"), rank));
  for (; last > first; --last) {
    shape[last - 1] = shape[last - 1] * shape[last];
    shape.erase(shape.begin() + last);
  }
  return Reshape(a.self(), shape);
}

Tensor Unflatten(const Arguments& a) {
  ASSIGN_OR_RETURN(const int axis,
                   ResolveAxis(a.integer("dim"), a.self().rank()));
  Shape shape = a.self().shape();
  Shape sizes = a.sizes("sizes");
  std::ranges::replace(sizes, SymInt(-1),
                       FloorDiv(shape[axis], -Product(sizes)));
  shape.insert(shape.erase(shape.begin() + axis), sizes.begin(), sizes.end());
  return Reshape(a.self(), shape);
}

// Axes of another size than 1 stay.
Tensor Squeezed(const Arguments& a) {
  const Tensor x = a.self();
  if (x.rank() == 0) return x;
  ASSIGN_OR_RETURN(
      const std::vector<int> named,
      ResolveAxes(a.has("dim") ? a.integers("dim") : TrailingAxes(x.rank()),
                  x.rank()));
  Axes dropped;
  for (const int axis : named) {
    if (x.shape()[axis] == 1) {
      dropped.push_back(axis);
    } else if (x.shape()[axis].Bounds().Contains(1)) {
      return Unsupported("the rank depends on whether dynamic axis ", axis,
                         " has size 1; name the axes, or give its Dim min=2");
    }
  }
  return Squeeze(x, dropped);
}

Tensor Expanded(const Arguments& a) {
  const Shape from = a.self().shape();
  Shape shape = a.sizes("size");
  for (size_t i = 1; i <= std::min(from.size(), shape.size()); ++i) {
    SymInt& size = shape[shape.size() - i];
    if (size == -1) size = from[from.size() - i];
  }
  return Expand(a.self(), shape);
}

Tensor Transposed(const Arguments& a) {
  if (a.self().rank() < 2) return a.self();
  if (!a.has("dim0")) return Transpose(a.self(), -2, -1);
  return Transpose(a.self(), a.integer("dim0"), a.integer("dim1"));
}

Tensor Reversed(const Arguments& a) {
  Axes order = TrailingAxes(a.self().rank());
  std::ranges::reverse(order);
  return Permute(a.self(), order);
}

Tensor Swapped(const Arguments& a) {
  if (a.self().rank() < 2) return a.self();
  return Transpose(a.self(), a.integer("axis0"), a.integer("axis1"));
}

// The other axes keep their order.
Tensor Moved(const Arguments& a) {
  const Tensor x = a.self();
  if (x.rank() == 0) return x;
  ASSIGN_OR_RETURN(const std::vector<int> from,
                   ResolveAxes(a.integers("source"), x.rank()));
  ASSIGN_OR_RETURN(const std::vector<int> to,
                   ResolveAxes(a.integers("destination"), x.rank()));
  if (from.size() != to.size()) {
    return Invalid("it takes a destination for each source");
  }
  Axes order(x.rank(), -1);
  for (size_t i = 0; i < from.size(); ++i) order[to[i]] = from[i];
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (std::ranges::count(from, axis) == 0)
      *std::ranges::find(order, -1) = axis;
  }
  return Permute(x, order);
}

Results Broadcast(std::vector<Tensor> tensors) {
  Shape shape;
  for (const Tensor& x : tensors) {
    ASSIGN_OR_RETURN(shape, BroadcastShapes(shape, x.shape()));
  }
  for (Tensor& x : tensors) x = Expand(x, shape);
  return tensors;
}

Results MeshGrid(const Arguments& a) {
  std::vector<Tensor> vectors = a.tensors("tensors");
  const int rank = static_cast<int>(vectors.size());
  const bool swapped = a.text("indexing") == "xy" && rank > 1;
  for (int i = 0; i < rank; ++i) {
    Shape shape(rank, 1);
    shape[swapped && i < 2 ? 1 - i : i] = Product(vectors[i].shape());
    vectors[i] = Reshape(vectors[i], shape);
  }
  return Broadcast(std::move(vectors));
}

}  // namespace

std::vector<Lowering> ViewLowerings() {
  using enum Aliasing;
  constexpr auto kReshapeAs = +[](const Arguments& a) {
    return Reshape(a.self(), a.tensor("other").shape());
  };
  return {
      {"alias detach detach_ lift_fresh positive real conj conj_physical "
       "resolve_conj resolve_neg",
       kUnary, Self, kAlways},
      {"view _unsafe_view", "Tensor self, SymInt[] size", Reshaped, kAlways},
      {"_reshape_alias", "Tensor self, SymInt[] size, SymInt[] stride",
       Reshaped, kAlways},
      {"reshape", "Tensor self, SymInt[] shape", Reshaped, kIfStridesAllow},
      {"view_as", kBinary, kReshapeAs, kAlways},
      {"reshape_as", kBinary, kReshapeAs, kIfStridesAllow},
      {"flatten.using_ints ravel",
       "Tensor self, int start_dim=0, int end_dim=-1", Flatten,
       kIfStridesAllow},
      {"unflatten.int", "Tensor self, int dim, SymInt[] sizes", Unflatten,
       kAlways},
      {"squeeze squeeze.dim squeeze.dims", "Tensor self, int[]? dim=None",
       Squeezed, kAlways},
      {"unsqueeze", "Tensor self, int dim",
       +[](const Arguments& a) {
         return Unsqueeze(a.self(), a.integer("dim"));
       },
       kAlways},
      {"atleast_1d", kUnary,
       +[](const Arguments& a) { return AtLeast1d(a.self()); }, kAlways},

      {"expand broadcast_to", "Tensor self, SymInt[] size", Expanded, kAlways},
      {"expand_as", kBinary,
       +[](const Arguments& a) {
         return Expand(a.self(), a.tensor("other").shape());
       },
       kAlways},
      {"broadcast_tensors", "Tensor[] tensors",
       +[](const Arguments& a) { return Broadcast(a.tensors("tensors")); },
       kAlways},
      {"meshgrid meshgrid.indexing", "Tensor[] tensors, str indexing=ij",
       MeshGrid, kAlways},

      {"permute", "Tensor self, int[] dims",
       +[](const Arguments& a) {
         return Permute(a.self(), a.integers("dims"));
       },
       kAlways},
      {"transpose.int swapdims", "Tensor self, int dim0, int dim1", Transposed,
       kAlways},
      {"swapaxes", "Tensor self, int axis0, int axis1", Swapped, kAlways},
      {"t mT mH matrix_H adjoint", kUnary, Transposed, kAlways},
      {"numpy_T", kUnary, Reversed, kAlways},
      {"movedim.int movedim.intlist moveaxis.int moveaxis.intlist",
       "Tensor self, int[] source, int[] destination", Moved, kAlways},
  };
}

}  // namespace polyloom::torch
