#include "sdfg/memlet.h"

#include <array>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <string_view>
#include <type_traits>

#include "absl/strings/str_cat.h"
#include "sdfg/support/names.h"

namespace polyloom {
namespace {

constexpr std::array<std::string_view, 4> kNames = {"add", "mul", "min", "max"};

}  // namespace

std::string_view Name(Combiner combiner) {
  return kNames[static_cast<int>(combiner)];
}

std::optional<Combiner> CombinerNamed(std::string_view name) {
  return EnumNamed<Combiner>(kNames, name);
}

Literal Identity(Combiner combiner, DType dtype) {
  if (combiner == Combiner::kAdd) return Literal::Int(dtype, 0);
  if (combiner == Combiner::kMul) return Literal::Int(dtype, 1);
  const bool highest = combiner == Combiner::kMin;
  return Dispatch(dtype, [&]<typename T>(T) {
    using Limits = std::numeric_limits<T>;
    if constexpr (FloatType<T>) {
      return Literal::Float(dtype, highest ? INFINITY : -INFINITY);
    } else {
      return Literal::Int(
          dtype, static_cast<int64_t>(highest ? Limits::max() : Limits::min()));
    }
  });
}

Memlet Substitute(const Memlet& memlet, const Bindings& bindings) {
  Memlet result = memlet;
  for (SymInt& subscript : result.subscripts) {
    subscript = Substitute(subscript, bindings);
  }
  result.predicate = Substitute(memlet.predicate, bindings);
  return result;
}

Indices AxesOf(const Shape& shape) {
  Indices axes;
  for (const SymInt& size : shape) {
    axes.emplace_back(MakeIterator(absl::StrCat("_", axes.size()), 0, size));
  }
  return axes;
}

Bindings BindAxes(const Indices& indices) {
  Bindings bindings;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    bindings[absl::StrCat("_", axis)] = indices[axis];
  }
  return bindings;
}

}  // namespace polyloom
