#include "passes/graph/fold_constants.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/graph/inline_producers.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/ops/dense_forms.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A result may have this many elements, and take this many steps, for each
// element of its inputs and of a small allowance.
constexpr int64_t kMaxGrowth = 8;
constexpr int64_t kMaxSteps = 16;
constexpr int64_t kAllowance = 4096;
// Terms are added one by one, so a longer sum would drift.
constexpr int64_t kLongestFloat32Sum = 4096;

bool Drifts(const Nest& nest) {
  return nest.tasklet.output.reduction == Combiner::kAdd &&
         nest.tasklet.value.dtype() == DType::kFloat32 &&
         TypicalCount(nest.Reduced()) > kLongestFloat32Sum;
}

// A vendor's library cannot widen weights itself. They still stay narrow, and
// each call widens one layer's at a time.
bool WidensForLibrary(const Sdfg& sdfg, const Usage& usage, const Nest& nest) {
  const auto is_vendors = [&](size_t reader) {
    const auto* call = sdfg.body[reader].As<LibraryNode>();
    return call != nullptr &&
           (AsDenseMatmul(sdfg, *call) || AsDenseConvolution(sdfg, *call));
  };
  return std::ranges::any_of(usage.Readers(nest.tasklet.output.container),
                             is_vendors) &&
         WidensWeights(sdfg, nest);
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
    if (!nest || !FreeSymbols(node).empty() || Drifts(*nest) ||
        WidensForLibrary(sdfg, usage, *nest)) {
      return false;
    }
    for (const ContainerId input : ContainersOf(node, Access::kRead)) {
      if (sdfg[input].role != Role::kConstant) return false;
      given += Typical(Product(sdfg[input].shape));
    }
    steps += static_cast<double>(TypicalCount(nest->dimensions));
  }
  return Typical(Product(sdfg[id].shape)) <= kMaxGrowth * given &&
         steps <= static_cast<double>(kMaxSteps * given);
}

// Holds a constant, or will, for as long as a fold needs it.
using Slot = std::shared_ptr<Array>;

struct Fold {
  std::string name;
  std::vector<Slot> inputs;  // The first is the result.
};

// Makes the foldable temporaries constants without values, and erases their
// writers. Appends the work that gives those values to `folds` and `graphs`.
void Detach(Sdfg& sdfg, const Remarks& remarks, std::vector<Fold>& folds,
            std::vector<Sdfg>& graphs) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  absl::flat_hash_map<ContainerId, Slot> slots;
  for (size_t i = 0; i < sdfg.body.size(); ++i) {
    for (const ContainerId id : ContainersOf(sdfg.body[i], Access::kWrite)) {
      if (*usage.Writers(id).rbegin() != i || !IsFoldable(sdfg, usage, id)) {
        continue;
      }
      Fold& fold = folds.emplace_back(sdfg[id].name);
      Sdfg& graph = graphs.emplace_back();
      absl::flat_hash_map<ContainerId, ContainerId> copies;
      const auto pass = [&](ContainerId x) {
        if (copies.contains(x)) return copies[x];
        if (!slots.contains(x)) {
          slots[x] =
              std::make_shared<Array>(x == id ? Array() : sdfg.ArrayOf(x));
        }
        fold.inputs.push_back(slots[x]);
        return copies[x] =
                   graph.Add({.name = sdfg[x].name,
                              .dtype = sdfg[x].dtype,
                              .shape = sdfg[x].shape,
                              .role = x == id ? Role::kInOut : Role::kInput});
      };
      pass(id);
      for (const size_t writer : usage.Writers(id)) {
        EditEachMemlet(
            graph.body.emplace_back(sdfg.body[writer]),
            [&](Memlet& m, Access) { m.container = pass(m.container); });
        edits.Erase(writer);
        remarks.Done(Topic::kRemoved, sdfg.body[writer].location,
                     "computed at compile time");
      }
      sdfg[id].role = Role::kConstant;
      sdfg[id].layout = {};
    }
  }
  std::move(edits).Apply();
}

absl::Status Run(const Fold& fold, const Sdfg& graph,
                 const Evaluation& evaluation) {
  const Container& result = graph.containers().front();
  std::vector<Array> inputs;
  for (const Slot& slot : fold.inputs) inputs.push_back(*slot);
  ASSIGN_OR_RETURN(inputs.front(),
                   Array::Create(result.dtype, *StaticShape(result.shape)));
  RETURN_IF_ERROR(evaluation
                      ? evaluation(absl::MakeSpan(inputs))
                      : Interpret(graph, absl::MakeSpan(inputs)).status());
  *fold.inputs.front() = std::move(inputs.front());
  return absl::OkStatus();
}

}  // namespace

absl::Status FoldConstantsWith(Sdfg& sdfg, const Evaluator& evaluator,
                               const Remarks& remarks) {
  std::vector<Fold> folds;
  std::vector<Sdfg> graphs;
  Detach(sdfg, remarks, folds, graphs);
  std::vector<Evaluation> evaluations(folds.size());
  if (evaluator) {
    ASSIGN_OR_RETURN(evaluations, evaluator(graphs));
  }
  absl::flat_hash_map<std::string, ContainerId> kept;
  for (const ContainerId id : sdfg.ContainerIds()) kept[sdfg[id].name] = id;
  for (size_t i = 0; i < folds.size(); ++i) {
    ThrowIfCancelled();
    const Fold fold = std::move(folds[i]);
    RETURN_IF_ERROR(Run(fold, graphs[i], evaluations[i]));
    if (!kept.contains(fold.name)) continue;
    sdfg[kept[fold.name]].constant =
        sdfg.InsertConstant({*fold.inputs.front()});
  }
  return absl::OkStatus();
}

absl::Status FoldConstants(Sdfg& sdfg, const Remarks& remarks) {
  return FoldConstantsWith(sdfg, {}, remarks);
}

}  // namespace polyloom
