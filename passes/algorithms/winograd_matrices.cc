#include "passes/algorithms/winograd_matrices.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "absl/log/check.h"

namespace polyloom {
namespace {

using Row = std::vector<double>;

// The coefficients of the product of all x - root, the lowest power first.
Row FromRoots(const Row& roots, size_t size) {
  Row coefficients(size);
  coefficients[0] = 1;
  for (const double root : roots) {
    for (size_t i = size; i-- > 0;) {
      coefficients[i] =
          (i > 0 ? coefficients[i - 1] : 0) - root * coefficients[i];
    }
  }
  return coefficients;
}

}  // namespace

// Toom and Cook's interpolation, at some points and at infinity.
WinogradMatrices MakeWinogradMatrices(int64_t results) {
  CHECK(results == 2 || results == 4);
  // Opposite points share their sums. These round less than the usual 1 and 2,
  // and their powers are still exact.
  const Row points =
      results == 2 ? Row{0, 1, -1} : Row{0, 0.625, -0.625, 1.5, -1.5};
  const size_t size = points.size() + 1;
  WinogradMatrices matrices{.output = WinogradMatrices::Matrix(results)};
  for (const double point : points) {
    Row others = points;
    std::erase(others, point);
    double scale = 1;
    for (const double other : others) scale /= point - other;
    matrices.input.push_back(FromRoots(others, size));
    matrices.filter.push_back({scale, scale * point, scale * point * point});
    for (int i = 0; i < results; ++i) {
      matrices.output[i].push_back(std::pow(point, i));
    }
  }
  matrices.input.push_back(FromRoots(points, size));
  matrices.filter.push_back({0, 0, 1});
  for (int i = 0; i < results; ++i) {
    matrices.output[i].push_back(i == results - 1 ? 1 : 0);
  }
  return matrices;
}

}  // namespace polyloom
