#include "frontends/torch/aten/lower_graph.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/str_join.h"
#include "frontends/torch/aten/arguments.h"
#include "frontends/torch/aten/heap.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/registry.h"
#include "frontends/torch/aten/strides.h"
#include "sdfg/builder/builder.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

void CollectNames(const Argument& argument, std::set<std::string>& names) {
  if (const auto* tensor = argument.As<Argument::TensorName>()) {
    names.insert(tensor->name);
  } else if (const auto* list = argument.As<Argument::List>()) {
    for (const Argument& element : *list) CollectNames(element, names);
  }
}

std::set<std::string> OperandNames(const AtenCall& call) {
  std::set<std::string> names;
  for (const auto& [name, value] : call.arguments) CollectNames(value, names);
  return names;
}

std::set<std::string> UsedNames(const Graph& graph) {
  std::set<std::string> names;
  for (const AtenCall& call : graph.calls) names.merge(OperandNames(call));
  for (const Argument& output : graph.outputs) CollectNames(output, names);
  for (const auto& [target, source] : graph.updates) names.insert(source);
  return names;
}

// Formulas for one size may be spelled differently, so those are compared at
// the example's values.
absl::Status CheckType(const Tensor& x, const TensorMeta& meta) {
  RETURN_IF_ERROR(x.status());
  if (x.dtype() == meta.dtype &&
      std::ranges::equal(x.shape(), meta.shape, {}, Typical, Typical)) {
    return absl::OkStatus();
  }
  return Invalid("it is a ", TypeString(x.dtype(), x.shape()),
                 " here, but PyTorch recorded a ",
                 TypeString(meta.dtype, meta.shape));
}

bool Aliases(Aliasing rule, const Arguments& arguments, const TensorMeta& base,
             const TensorMeta& result) {
  switch (rule) {
    case Aliasing::kNever:
      return false;
    case Aliasing::kAlways:
      return true;
    case Aliasing::kIfStridesAllow:
      // A copy is contiguous, and a view is so exactly if its base is.
      return IsContiguous(base) == IsContiguous(result);
    case Aliasing::kIfUnchanged:
      return base.dtype == result.dtype && base.strides == result.strides &&
             base.device == result.device &&
             !(arguments.has("copy") && arguments.flag("copy"));
  }
  return false;
}

class GraphLowering {
 public:
  GraphLowering(const Graph& graph, Sdfg& sdfg)
      : graph_(graph),
        used_(UsedNames(graph)),
        builder_(sdfg),
        heap_(builder_) {}

  absl::Status Lower() {
    for (const std::string& name : graph_.inputs) {
      Note({}, At(absl::StrCat("input ", name), DeclareInput(name)));
    }
    for (const AtenCall& call : graph_.calls) {
      builder_.set_location(call.location);
      first_new_container_ = builder_.sdfg().containers().size();
      const absl::Status status = At(call.op, LowerCall(call));
      if (!status.ok()) refused[&call - graph_.calls.data()] = status.message();
      Note(call.location, status);
    }
    if (!problems_.empty()) {
      return Unsupported("the program cannot be imported:\n  ",
                         absl::StrJoin(problems_, "\n  "));
    }
    RETURN_IF_ERROR(AddOutputs());
    RETURN_IF_ERROR(ApplyUpdates());
    RETURN_IF_ERROR(heap_.WriteBackInputs());
    return CheckSharedExamples();
  }

  std::map<size_t, std::string> refused;

 private:
  // Lists a problem once for each line of source.
  void Note(const SourceLocation& location, const absl::Status& status) {
    if (status.ok() ||
        !noted_.emplace(location.file, location.line, status.message())
             .second) {
      return;
    }
    const std::string place = location.ToString();
    problems_.emplace_back(
        (place.empty() ? status : At(place, status)).message());
  }

  absl::StatusOr<TensorMeta> MetaOf(const std::string& name) const {
    const auto found = graph_.metas.find(name);
    if (found != graph_.metas.end()) return found->second;
    return Invalid("the tensor ", name, " is unknown");
  }

  absl::Status DeclareInput(const std::string& name) {
    ASSIGN_OR_RETURN(const TensorMeta meta, MetaOf(name));
    const Tensor input = builder_.Input(name, meta.dtype, meta.shape);
    RETURN_IF_ERROR(input.status());
    heap_.Allocate(name, input);
    return absl::OkStatus();
  }

  Tensor LoadWeight(const Weight& weight) {
    if (!loaded_.contains(&weight)) {
      ASSIGN_OR_RETURN(Array array, weight.load());
      loaded_.emplace(&weight,
                      builder_.Constant(weight.label, std::move(array)));
    }
    return loaded_.at(&weight);
  }

  Tensor Read(const std::string& name) {
    if (heap_.Has(name)) return heap_.Read(name);
    ASSIGN_OR_RETURN(const TensorMeta meta, MetaOf(name));
    if (const auto found = graph_.weights.find(name);
        found != graph_.weights.end()) {
      const Tensor weight = LoadWeight(*found->second);
      RETURN_IF_ERROR(At(absl::StrCat("weight ", found->second->label),
                         CheckType(weight, meta)));
      heap_.Allocate(name, weight);
      return weight;
    }
    if (problems_.empty()) return Invalid(name, " is used but never defined");
    // The result of a refused call, so that later calls are checked too.
    const Tensor unknown = builder_.Temporary(meta.dtype, meta.shape);
    if (unknown.ok()) heap_.Allocate(name, unknown);
    return unknown;
  }

  // `value` in a container that no other tensor has.
  Tensor Store(const Tensor& value) {
    const std::optional<View> view = value.AsView();
    const bool is_new =
        view &&
        static_cast<size_t>(view->memlet.container) >= first_new_container_ &&
        builder_.sdfg()[view->memlet.container].role == Role::kTemporary &&
        view == builder_.Read(view->memlet.container).AsView();
    return is_new ? value : builder_.Materialize(value);
  }

  absl::Status LowerCall(const AtenCall& call) {
    const auto found = Registry().find(call.op);
    if (found == Registry().end()) {
      return Unsupported("this operator is not supported");
    }
    const Overload& overload = found->second;
    std::map<std::string, Arguments::Operand> operands;
    for (const std::string& name : OperandNames(call)) {
      const absl::StatusOr<TensorMeta> meta = MetaOf(name);
      // A type that is not supported was noted where it first arose.
      if (!meta.ok() && !problems_.empty()) return absl::OkStatus();
      const Tensor operand = Read(name);
      RETURN_IF_ERROR(operand.status());
      operands.emplace(name, Arguments::Operand{operand, meta.value()});
    }
    ASSIGN_OR_RETURN(auto values, overload.schema.Bind(call.arguments));
    const Arguments arguments(builder_, std::move(values), std::move(operands));
    std::vector<std::optional<DType>> recorded;
    for (const std::string& name : call.results) {
      const absl::StatusOr<TensorMeta> meta = MetaOf(name);
      recorded.push_back(meta.ok() ? std::optional(meta->dtype) : std::nullopt);
    }
    ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                     Apply(overload.lowering, arguments, recorded));
    for (size_t i = 0; i < call.results.size(); ++i) {
      const std::string& name = call.results[i];
      if (!used_.contains(name) && !overload.in_place) continue;
      if (i >= results.size()) {
        return Unsupported("using its result ", i, " is not supported");
      }
      RETURN_IF_ERROR(Define(name, results[i], overload, arguments));
    }
    if (overload.in_place && call.results.size() != 1) {
      return Invalid("it must have one result");
    }
    return absl::OkStatus();
  }

  absl::Status Define(const std::string& name, Tensor value,
                      const Overload& overload, const Arguments& arguments) {
    ASSIGN_OR_RETURN(const TensorMeta meta, MetaOf(name));
    if (overload.in_place) value = Convert(value, meta.dtype);
    RETURN_IF_ERROR(At("its result", CheckType(value, meta)));
    const std::string first(overload.schema.first_parameter());
    const auto* base = arguments[first].As<Argument::TensorName>();
    if (base != nullptr && overload.in_place) {
      RETURN_IF_ERROR(Write(base->name, Store(value)));
      heap_.Alias(name, base->name, heap_.Read(base->name));
    } else if (base != nullptr && Aliases(overload.lowering.aliasing, arguments,
                                          *arguments.meta(first), meta)) {
      heap_.Alias(name, base->name, value);
    } else {
      const Tensor stored = Store(value);
      RETURN_IF_ERROR(stored.status());
      heap_.Allocate(name, stored);
    }
    return absl::OkStatus();
  }

  absl::Status Write(const std::string& name, const Tensor& stored) {
    RETURN_IF_ERROR(Read(name).status());
    ASSIGN_OR_RETURN(const TensorMeta meta, MetaOf(name));
    RETURN_IF_ERROR(CheckType(stored, meta));
    if (MayOverlap(meta)) {
      return Unsupported("it writes to a tensor whose elements overlap");
    }
    return heap_.Write(name, stored);
  }

  // A number becomes a tensor of rank 0, and None is left out.
  absl::Status AddOutputs() {
    size_t count = 0;
    for (const Argument& output : graph_.outputs) {
      if (output.As<Argument::None>() != nullptr) continue;
      const std::string name = absl::StrCat("output", count++);
      builder_.set_location({.label = name});
      const auto* tensor = output.As<Argument::TensorName>();
      const Tensor value = tensor != nullptr ? Read(tensor->name)
                                             : NumberTensor(builder_, output);
      RETURN_IF_ERROR(At(name, builder_.Output(name, value)));
    }
    return absl::OkStatus();
  }

  // Updates are simultaneous, so all are read before any is written.
  absl::Status ApplyUpdates() {
    std::map<std::string, Tensor> values;
    for (const auto& [target, source] : graph_.updates) {
      builder_.set_location({.label = source});
      ASSIGN_OR_RETURN(const TensorMeta meta, MetaOf(target));
      values.emplace(target,
                     builder_.Materialize(Convert(Read(source), meta.dtype)));
    }
    for (const auto& [target, value] : values) {
      RETURN_IF_ERROR(Write(target, value));
    }
    return absl::OkStatus();
  }

  // Tracing merges two arguments that are one tensor, which leaves one unused.
  // And it does not record that writing one input changed another.
  absl::Status CheckSharedExamples() const {
    if (!graph_.examples_share_memory) return absl::OkStatus();
    const Sdfg& sdfg = builder_.sdfg();
    for (const ContainerId id : sdfg.Inputs()) {
      const bool written = sdfg[id].role == Role::kInOut;
      if (!written && used_.contains(sdfg[id].name)) continue;
      return Unsupported("the example inputs shared memory, and ",
                         sdfg[id].name, written ? " is changed" : " is unused",
                         ", so the trace may differ from the model; export "
                         "with a clone() of each input");
    }
    return absl::OkStatus();
  }

  const Graph& graph_;
  const std::set<std::string> used_;
  Builder builder_;
  Heap heap_;
  std::map<const Weight*, Tensor> loaded_;
  size_t first_new_container_ = 0;  // Of the call that is being lowered.
  std::vector<std::string> problems_;
  std::set<std::tuple<std::string, int64_t, std::string>> noted_;
};

}  // namespace

absl::StatusOr<Sdfg> LowerGraph(const Graph& graph) {
  Sdfg sdfg;
  RETURN_IF_ERROR(GraphLowering(graph, sdfg).Lower());
  return sdfg;
}

std::map<size_t, std::string> FindUnsupported(const Graph& graph) {
  Sdfg sdfg;
  GraphLowering lowering(graph, sdfg);
  lowering.Lower().IgnoreError();
  return lowering.refused;
}

}  // namespace polyloom::torch
