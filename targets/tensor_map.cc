#include "targets/tensor_map.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <vector>

namespace polyloom {
namespace {

// From the documentation of cuTensorMapEncodeTiled.
constexpr size_t kMostAxes = 5;
constexpr int64_t kLongestBox = 256;
constexpr int64_t kAlignment = 16;

// Neighbouring axes of a container, as one.
struct Axis {
  SymInt size;
  SymInt subscript;
  const Dimension* along = nullptr;  // The box's dimension that it uses.
};

// Axes are merged where they share a dimension, as batch and length do in the
// rows of a linear layer.
std::vector<Axis> MergedAxes(const Container& container, const Memlet& read,
                             absl::Span<const Dimension> box) {
  std::vector<Axis> axes;
  const std::vector<int> order = container.Order();
  for (const int index : std::views::reverse(order)) {
    Axis next = {container.shape[index], read.subscripts[index]};
    if (next.size == 1) continue;
    for (const Dimension& dimension : box) {
      if (Uses(next.subscript, dimension.iterator.name)) {
        next.along = &dimension;
      }
    }
    if (axes.empty() || next.along != axes.back().along) {
      axes.push_back(next);
      continue;
    }
    Axis& inner = axes.back();
    inner.subscript = next.subscript * inner.size + inner.subscript;
    inner.size = next.size * inner.size;
  }
  return axes;
}

}  // namespace

std::optional<TensorBox> AsTensorBox(const Sdfg& sdfg, const Memlet& read,
                                     absl::Span<const Dimension> box) {
  const Container& container = sdfg[read.container];
  const std::vector<Axis> axes = MergedAxes(container, read, box);
  if (container.role == Role::kLocal || axes.size() > kMostAxes ||
      axes.empty() || axes.front().along != &box.back() ||
      std::ranges::any_of(box, [&](const Dimension& dimension) {
        return std::ranges::count(axes, &dimension, &Axis::along) != 1 ||
               dimension.end.Bounds().max > kLongestBox;
      })) {
    return std::nullopt;
  }
  TensorBox found = {{read.container}};
  for (const auto& [size, subscript, along] : axes) {
    const SymInt corner = along ? subscript - along->iterator : subscript;
    for (const Dimension& dimension : box) {
      if (Uses(corner, dimension.iterator.name)) return std::nullopt;
    }
    found.map.sizes.push_back(size);
    found.map.box.push_back(along ? Typical(along->end) : 1);
    found.corner.push_back(corner);
    found.inside = found.inside && InRange(subscript, 0, size);
  }
  const int64_t unit = kAlignment / ByteSize(container.dtype);
  if (Mod(axes.front().size, unit) != 0 ||
      Mod(found.corner.front(), unit) != 0) {
    return std::nullopt;
  }
  return found;
}

}  // namespace polyloom
