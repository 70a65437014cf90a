#ifndef POLYLOOM_SDFG_MEMLET_H_
#define POLYLOOM_SDFG_MEMLET_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "sdfg/dtype.h"
#include "sdfg/symbolic/predicate.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// Positions in the tables of an Sdfg.
enum class ContainerId : int32_t {};
enum class ConstantId : int32_t {};

using Shape = std::vector<SymInt>;
using Indices = std::vector<SymInt>;

// How a reduction merges a value into what is stored: by the scalar operation
// of the same name.
enum class Combiner : uint8_t { kAdd, kMul, kMin, kMax };

std::string_view Name(Combiner combiner);
std::optional<Combiner> CombinerNamed(std::string_view name);
// The result of reducing no elements.
Literal Identity(Combiner combiner, DType dtype);

// An access to one element of a container.
struct Memlet {
  ContainerId container{};
  Indices subscripts;
  // Where this is false, a read gives zero, a write does nothing, and the
  // subscripts may be out of bounds.
  Predicate predicate;
  // Makes a write merge into the stored element. Such writes to one element
  // with one combiner may be reordered, unless floating point is strict.
  std::optional<Combiner> reduction;

  bool operator==(const Memlet&) const = default;
};

Memlet Substitute(const Memlet& memlet, const Bindings& bindings);

// The symbols _0, _1, ... that run over the axes of `shape`.
Indices AxesOf(const Shape& shape);
// Binds _0, _1, ... to `indices`.
Bindings BindAxes(const Indices& indices);

// A memlet that moves a whole tensor: its subscripts and predicate are
// functions of AxesOf(shape). A range of a dimension is the subscript
// `begin + step*_0`; permutations, broadcasts, reshapes and zero padding are
// other such index maps, so none of them copies anything.
struct View {
  Memlet memlet;
  Shape shape;

  bool operator==(const View&) const = default;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_MEMLET_H_
