#include "passes/transforms/staging.h"

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>

namespace polyloom {

Coordinates CoordinatesOf(absl::Span<const Dimension> dimensions) {
  Coordinates coordinates;
  for (const Dimension& dimension : dimensions) {
    coordinates.push_back({dimension.iterator, dimension.end});
  }
  return coordinates;
}

Coordinate TileNumber(const Dimension& dimension, int64_t size) {
  return {FloorDiv(dimension.iterator, size), CeilDiv(dimension.end, size)};
}

Coordinate PlaceInTile(const Dimension& dimension, int64_t size) {
  return {Mod(dimension.iterator, size), size};
}

Memlet AddStage(Sdfg& sdfg, ContainerId original, std::string_view suffix,
                const Coordinates& coordinates) {
  Shape shape;
  Indices subscripts;
  for (const auto& [subscript, size] : coordinates) {
    if (size == 1) continue;
    shape.push_back(size);
    subscripts.push_back(subscript);
  }
  return {AddTemporary(sdfg, original, suffix, std::move(shape)),
          std::move(subscripts)};
}

Nest PackOperand(Sdfg& sdfg, Nest& nest, const Memlet& operand,
                 const Coordinates& coordinates) {
  const DType dtype = sdfg[operand.container].dtype;
  const Memlet packed =
      AddStage(sdfg, operand.container, "packed", coordinates);
  Nest copy{
      nest.dimensions, {packed, Scalar::Read(operand, dtype)}, nest.location};
  std::erase_if(copy.dimensions, [&](const Dimension& dimension) {
    return !Uses(operand, dimension);
  });
  ReplaceRead(nest, operand, Scalar::Read(packed, dtype));
  return copy;
}

PartialResults SplitReduction(Sdfg& sdfg, Nest& nest, const Coordinates& kept,
                              const Dimensions& parts,
                              const Indices& part_of_point) {
  const Memlet result = nest.tasklet.output;
  const DType dtype = nest.tasklet.value.dtype();
  Coordinates coordinates = kept;
  Dimensions dimensions = nest.Kept();
  Bindings to_point;
  for (size_t i = 0; i < parts.size(); ++i) {
    coordinates.push_back({parts[i].iterator, parts[i].end});
    dimensions.push_back(parts[i]);
    to_point[parts[i].iterator.name] = part_of_point[i];
  }
  const Memlet partial = AddStage(sdfg, result.container, "part", coordinates);
  nest.tasklet.output = Substitute(partial, to_point);
  nest.tasklet.output.reduction = result.reduction;
  const Scalar neutral = Scalar::Of(Neutral(*result.reduction, dtype));
  return {{dimensions, {partial, neutral}, nest.location},
          {dimensions, {result, Scalar::Read(partial, dtype)}, nest.location}};
}

}  // namespace polyloom
