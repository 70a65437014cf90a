#include "passes/graph/fold_constants.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A result may have this many elements, and take this many steps, for each
// element of its inputs and of a small allowance.
constexpr int64_t kMaxGrowth = 8;
constexpr int64_t kMaxSteps = 16;
constexpr int64_t kAllowance = 4096;
// The interpreter adds terms one by one, so a longer sum would drift.
constexpr int64_t kLongestFloat32Sum = 4096;

bool Drifts(const Nest& nest) {
  return nest.tasklet.output.reduction == Combiner::kAdd &&
         nest.tasklet.value.dtype() == DType::kFloat32 &&
         TypicalCount(nest.Reduced()) > kLongestFloat32Sum;
}

bool IsFoldable(const Sdfg& sdfg, const Usage& usage, ContainerId id) {
  const Usage::Positions& writers = usage.Writers(id);
  const Usage::Positions& readers = usage.Readers(id);
  if (sdfg[id].role != Role::kTemporary || !StaticShape(sdfg[id].shape) ||
      (!readers.empty() && *readers.begin() <= *writers.rbegin())) {
    return false;
  }
  int64_t given = kAllowance;
  double steps = 0;
  for (const size_t position : writers) {
    const Node& node = sdfg.body[position];
    const std::optional<Nest> nest = AsNest(node);
    if (!nest || !FreeSymbols(node).empty() || Drifts(*nest)) return false;
    for (const ContainerId input : ContainersOf(node, Access::kRead)) {
      if (sdfg[input].role != Role::kConstant) return false;
      given += sdfg.ArrayOf(input).size();
    }
    steps += static_cast<double>(TypicalCount(nest->dimensions));
  }
  return Typical(Product(sdfg[id].shape)) <= kMaxGrowth * given &&
         steps <= static_cast<double>(kMaxSteps * given);
}

// Runs the writers of `id` as a graph of their own. The elements come back in
// the order of the container's dimensions, whatever its layout.
absl::StatusOr<Array> Evaluate(const Sdfg& sdfg, const Usage& usage,
                               ContainerId id) {
  Sdfg part;
  absl::flat_hash_map<ContainerId, ContainerId> copies;
  copies[id] = part.Add({.name = sdfg[id].name,
                         .dtype = sdfg[id].dtype,
                         .shape = sdfg[id].shape,
                         .role = Role::kOutput});
  for (const size_t position : usage.Writers(id)) {
    EditEachMemlet(part.body.emplace_back(sdfg.body[position]),
                   [&](Memlet& memlet, Access) {
                     const ContainerId original = memlet.container;
                     if (!copies.contains(original)) {
                       copies[original] = part.AddConstant(
                           sdfg[original].name, sdfg.ArrayOf(original));
                     }
                     memlet.container = copies[original];
                   });
  }
  ASSIGN_OR_RETURN(std::vector<Array> results, Interpret(part, {}));
  return std::move(results.front());
}

}  // namespace

absl::Status FoldConstants(Sdfg& sdfg, const Remarks& remarks) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t i = 0; i < sdfg.body.size(); ++i) {
    for (const ContainerId id : ContainersOf(sdfg.body[i], Access::kWrite)) {
      if (*usage.Writers(id).rbegin() != i || !IsFoldable(sdfg, usage, id)) {
        continue;
      }
      ASSIGN_OR_RETURN(Array values, Evaluate(sdfg, usage, id));
      sdfg[id].constant = sdfg.InsertConstant({std::move(values)});
      sdfg[id].role = Role::kConstant;
      sdfg[id].layout = {};
      for (const size_t writer : usage.Writers(id)) {
        edits.Erase(writer);
        remarks.Done(Topic::kRemoved, sdfg.body[writer].location,
                     "computed at compile time");
      }
    }
  }
  std::move(edits).Apply();
  return absl::OkStatus();
}

}  // namespace polyloom
