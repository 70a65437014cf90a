#include "frontends/torch/aten/lower_graph.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "frontends/torch/aten/evaluator.h"
#include "frontends/torch/aten/promotion.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/measured_sizes.h"

namespace polyloom::torch {
namespace {

constexpr int64_t kUnboundedSize = int64_t{1} << 48;

Argument::List Flattened(const Argument::List& values) {
  Argument::List all;
  for (const Argument& value : values) {
    const auto* dict = value.As<Argument::Dict>();
    const auto* parts = dict ? &dict->values : value.As<Argument::List>();
    for (Argument& leaf : parts ? Flattened(*parts) : Argument::List{value}) {
      all.push_back(std::move(leaf));
    }
  }
  return all;
}

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, Sdfg& sdfg, WeightCache& weights)
      : graph_(graph),
        sdfg_(sdfg),
        evaluator_(graph, sdfg, weights),
        builder_(evaluator_.builder()) {}

  // Goes on behind a refused call, and returns the reason for each.
  std::map<size_t, std::string> RunCalls() {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const std::string& name = graph_.inputs[i];
      const absl::Status status = DeclareInput(name, i);
      if (status.ok()) continue;
      Note({}, At(absl::StrCat("input ", name), status));
      evaluator_.Skip({.results = {name}});
    }
    std::vector<SizeGuard> guards = graph_.guards;
    RequireGuards(guards);
    std::map<size_t, std::string> refused;
    for (size_t i = 0; i < graph_.calls.size(); ++i) {
      const AtenCall& call = graph_.calls[i];
      const size_t containers = sdfg_.containers().size();
      absl::Status status = evaluator_.Run(call);
      if (status.ok()) {
        status = AtCall(call, CheckBounded(containers));
      }
      RequireGuards(guards);
      NoteSuspect(call);
      if (status.ok()) continue;
      evaluator_.Skip(call);
      refused[i] = status.message();
      // The cause of a cancellation was noted where it arose.
      if (!absl::IsCancelled(status)) Note(call.location, status);
    }
    return refused;
  }

  absl::Status Lower() {
    RunCalls();
    if (!problems_.empty()) {
      return Unsupported("the program cannot be imported:\n  ",
                         absl::StrJoin(problems_, "\n  "));
    }
    RETURN_IF_ERROR(AddOutputs());
    RETURN_IF_ERROR(ApplyUpdates());
    RETURN_IF_ERROR(evaluator_.heap().Restore(builder_, Heap()));
    for (const ContainerId id : evaluator_.heap().ChangedArguments(sdfg_)) {
      if (sdfg_[id].role == Role::kInput) sdfg_[id].role = Role::kInOut;
    }
    return CheckSharedExamples();
  }

  StrideObservers Observers() {
    Heap& heap = evaluator_.heap();
    const std::vector<ContainerId> inputs = sdfg_.Inputs();
    StrideObservers observers;
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      // The write may have been meant for the result of a `contiguous`.
      const bool is_write_in_doubt = graph_.omits_idle_contiguous &&
                                     sdfg_[inputs[i]].role == Role::kInOut &&
                                     heap.HasContiguousView(inputs[i]);
      if (is_write_in_doubt || heap.strides().DependsOn(i)) {
        observers[i] = suspects_.contains(i) ? suspects_[i] : "a write to it";
      }
    }
    return observers;
  }

  // Those that were changed, but taken for constants.
  std::vector<const Weight*> ChangedWeights() {
    const std::vector<ContainerId> changed =
        evaluator_.heap().ChangedArguments(sdfg_);
    std::vector<const Weight*> weights;
    for (const auto& [weight, id] : evaluator_.weight_containers()) {
      if (sdfg_[id].role == Role::kConstant &&
          std::ranges::count(changed, id) > 0) {
        weights.push_back(weight);
      }
    }
    return weights;
  }

 private:
  // Lists a problem once for each line of source.
  void Note(const SourceLocation& location, const absl::Status& status) {
    const std::string_view cause =
        absl::StripPrefix(status.message(), location.ToString());
    if (!status.ok() &&
        noted_.emplace(location.file, location.line, cause).second) {
      problems_.emplace_back(status.message());
    }
  }

  void NoteSuspect(const AtenCall& call) {
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      if (evaluator_.heap().strides().MayDependOn(i) &&
          !suspects_.contains(i)) {
        suspects_[i] = absl::StrCat(call.op, " at ", call.location.ToString());
      }
    }
  }

  // Memory is set aside before a call, for the most that each size can be.
  absl::Status CheckBounded(size_t first_container) const {
    for (size_t i = first_container; i < sdfg_.containers().size(); ++i) {
      for (const SymInt& size : sdfg_.containers()[i].shape) {
        if (size.Bounds().max != Interval::kNoMax ||
            evaluator_.IsInputSize(size) || !evaluator_.IsInScope(size)) {
          continue;
        }
        const SymInt most = MeasuredSizes(sdfg_).Most(size);
        if (most.valid() && most.Bounds().min < kUnboundedSize) continue;
        return Unsupported("a size depends on data and has no upper bound; ",
                           "give it one, as in torch._check(n <= 1000)");
      }
    }
    return absl::OkStatus();
  }

  // Leaves those that are about ints which are not defined yet.
  void RequireGuards(std::vector<SizeGuard>& guards) {
    builder_.set_location({});
    std::erase_if(guards, [&](const SizeGuard& guard) {
      const Scalar holds =
          Substitute(guard.condition, evaluator_.state().measured);
      const auto is_defined = [&](const Scalar& node) {
        return node.op() != ScalarOp::kIndex ||
               evaluator_.IsInScope(node.index());
      };
      if (!std::ranges::all_of(PostOrder(holds), is_defined)) return false;
      Note({}, builder_.Require(evaluator_.Read({holds}), guard.message));
      return true;
    });
  }

  absl::Status DeclareInput(const std::string& name, size_t position) {
    ASSIGN_OR_RETURN(const auto meta, evaluator_.Recorded(name));
    if (!meta) return Invalid("its type is unknown");
    const Tensor input = builder_.Input(name, meta->dtype, meta->shape);
    RETURN_IF_ERROR(input.status());
    const Handle handle = evaluator_.heap().Allocate(input, meta);
    evaluator_.heap().strides().MarkInput(handle.name, position);
    evaluator_.Define(name, {handle});
    return absl::OkStatus();
  }

  // A number becomes a tensor of rank 0, and None is left out.
  absl::Status AddOutputs() {
    ASSIGN_OR_RETURN(const Argument::List outputs,
                     evaluator_.Resolve(graph_.outputs));
    size_t count = 0;
    for (const Argument& output : Flattened(outputs)) {
      if (output.As<Argument::None>() != nullptr) continue;
      const std::string name = absl::StrCat("output", count++);
      builder_.set_location({.label = name});
      RETURN_IF_ERROR(At(name, builder_.Output(name, evaluator_.Read(output))));
    }
    return absl::OkStatus();
  }

  // Updates are simultaneous, so all are read before any is written.
  absl::Status ApplyUpdates() {
    std::vector<std::pair<Handle, Tensor>> writes;
    for (const auto& [target, source] : graph_.updates) {
      builder_.set_location({.label = source});
      ASSIGN_OR_RETURN(const Argument::List both,
                       evaluator_.Resolve(
                           Argument::List{{Handle{target}}, {Handle{source}}}));
      const auto* tensor = both[0].As<Handle>();
      if (tensor == nullptr) return Invalid(target, " is no tensor");
      const DType dtype = evaluator_.heap().MetaOf(*tensor).dtype;
      writes.emplace_back(*tensor, builder_.Materialize(Convert(
                                       evaluator_.Read(both[1]), dtype)));
    }
    for (const auto& [tensor, value] : writes) {
      RETURN_IF_ERROR(evaluator_.heap().Write(builder_, tensor, value));
    }
    return absl::OkStatus();
  }

  // Tracing merges two arguments that are one tensor, which leaves one unused.
  // And it does not record that writing one input changed another.
  absl::Status CheckSharedExamples() const {
    if (!graph_.examples_share_memory) return absl::OkStatus();
    const std::vector<ContainerId> inputs = sdfg_.Inputs();
    for (size_t i = 0; i < graph_.inputs.size(); ++i) {
      const bool written = sdfg_[inputs[i]].role == Role::kInOut;
      if (!written && evaluator_.IsUsed(graph_.inputs[i])) continue;
      return Unsupported("the example inputs shared memory, and ",
                         graph_.inputs[i],
                         written ? " is changed" : " is unused",
                         ", so the trace may differ from the model; export "
                         "with a clone() of each input");
    }
    return absl::OkStatus();
  }

  const Graph& graph_;
  Sdfg& sdfg_;
  Evaluator evaluator_;
  Builder& builder_;
  StrideObservers suspects_;
  std::vector<std::string> problems_;
  std::set<std::tuple<std::string, int64_t, std::string>> noted_;
};

}  // namespace

absl::StatusOr<Sdfg> LowerGraph(const Graph& graph,
                                StrideObservers& observers) {
  // A lowering may rely on the elements of a constant, so it starts over once
  // a weight turns out to be state.
  for (WeightCache weights;;) {
    Sdfg sdfg;
    GraphLowering lowering(graph, sdfg, weights);
    RETURN_IF_ERROR(lowering.Lower());
    const std::vector<const Weight*> changed = lowering.ChangedWeights();
    if (changed.empty()) {
      observers = lowering.Observers();
      sdfg.RemoveUnusedContainers();
      return sdfg;
    }
    for (const Weight* weight : changed) {
      if (weight->overlaps_another) {
        return Unsupported("the buffer ", weight->label, " is changed, and ",
                           "shares memory with another; clone() it");
      }
      weights.changed.insert(weight);
    }
  }
}

std::map<size_t, std::string> FindUnsupported(const Graph& graph) {
  Sdfg sdfg;
  WeightCache weights;
  return GraphLowering(graph, sdfg, weights).RunCalls();
}

}  // namespace polyloom::torch
