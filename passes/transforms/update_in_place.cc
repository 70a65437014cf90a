#include "passes/transforms/update_in_place.h"

#include <algorithm>
#include <cstddef>
#include <vector>

#include "passes/polyhedral/projection.h"

namespace polyloom {
namespace {

bool MayMeet(const Nest& nest, const Memlet& access, const Memlet& element) {
  Predicate meets = nest.guard;
  for (size_t axis = 0; axis < element.subscripts.size(); ++axis) {
    const SymInt distance = access.subscripts[axis] - element.subscripts[axis];
    meets = meets && Predicate({distance, -distance});
  }
  const absl::StatusOr<Predicate> where = Project(nest.dimensions, meets, {});
  return !where.ok() || !where->never();
}

}  // namespace

bool UpdateInPlace(const Sdfg& sdfg, std::vector<Nest>& nests,
                   ContainerId scalar, const Web& web) {
  if (sdfg[scalar].rank() != 0 || !web.last_writes.empty() ||
      web.readers.empty() || web.readers.back() <= web.writers.back() ||
      web.readers.front() <= web.writers.front()) {
    return false;
  }
  const size_t first = web.writers.front();
  const size_t last = web.readers.back();
  const Memlet element = nests[last].tasklet.output;
  const DType dtype = sdfg[scalar].dtype;
  const auto runs_once = [&](const Nest& nest) {
    return nest.dimensions.size() == web.private_loops && !nest.condition &&
           nest.guard == nests[first].guard && !nest.IsReduction() &&
           nest.tasklet.output.predicate.always();
  };
  if (sdfg[element.container].dtype != dtype || !runs_once(nests[first]) ||
      !runs_once(nests[last]) ||
      std::ranges::count(nests[first].Reads(), element) == 0) {
    return false;
  }
  bool reads_own_array = false;
  for (size_t i = first + 1; i <= last; ++i) {
    const Nest& nest = nests[i];
    for (const Memlet& access : i < last ? nest.Memlets() : nest.Reads()) {
      if (access.container != element.container) continue;
      if (MayMeet(nest, access, element)) return false;
      reads_own_array = true;
    }
  }
  if (!reads_own_array) return false;

  const auto moved = [&](Memlet memlet) {
    memlet.container = element.container;
    memlet.subscripts = element.subscripts;
    return memlet;
  };
  for (const size_t reader : web.readers) {
    for (const Memlet& read : nests[reader].Reads()) {
      if (read.container != scalar) continue;
      ReplaceRead(nests[reader], read, Scalar::Read(moved(read), dtype));
    }
  }
  for (const size_t writer : web.writers) {
    nests[writer].tasklet.output = moved(nests[writer].tasklet.output);
  }
  return true;
}

}  // namespace polyloom
