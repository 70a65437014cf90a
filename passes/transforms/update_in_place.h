#ifndef POLYLOOM_PASSES_TRANSFORMS_UPDATE_IN_PLACE_H_
#define POLYLOOM_PASSES_TRANSFORMS_UPDATE_IN_PLACE_H_

#include <vector>

#include "passes/analysis/nest.h"
#include "passes/polyhedral/dataflow.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Where the values of `web` start from an array element and end in it, lets
// them stay in that element instead of `scalar`. Returns whether it did.
//
//   s = a[i, j]                         a[i, j] = a[i, j]
//   for k: s -= a[i, k] * a[k, j]   =>  for k: a[i, j] -= a[i, k] * a[k, j]
//   a[i, j] = s / a[j, j]               a[i, j] = a[i, j] / a[j, j]
//
// This is for sums that read their own array. Expanding the scalar would double
// that array, and no blocking could take the copy out again.
bool UpdateInPlace(const Sdfg& sdfg, std::vector<Nest>& nests,
                   ContainerId scalar, const Web& web);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_UPDATE_IN_PLACE_H_
