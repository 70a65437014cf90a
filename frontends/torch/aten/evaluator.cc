#include "frontends/torch/aten/evaluator.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/torch/aten/builtins.h"
#include "frontends/torch/aten/numbers.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;

const std::string* NameOf(const Argument& argument) {
  if (const auto* tensor = argument.As<Argument::TensorName>()) {
    return &tensor->name;
  }
  const auto* value = argument.As<Argument::ValueName>();
  return value != nullptr ? &value->name : nullptr;
}

void CollectNames(const Argument& argument, std::set<std::string>& names) {
  if (const std::string* name = NameOf(argument)) {
    names.insert(*name);
  } else if (const auto* list = argument.As<List>()) {
    for (const Argument& element : *list) CollectNames(element, names);
  } else if (const auto* dict = argument.As<Argument::Dict>()) {
    CollectNames({dict->values}, names);
  }
}

void CollectNames(const std::vector<AtenCall>& calls,
                  std::set<std::string>& names) {
  for (const AtenCall& call : calls) {
    for (const auto& [name, value] : call.arguments) CollectNames(value, names);
    CollectNames({call.positional}, names);
    for (const Block& block : call.blocks) {
      CollectNames(block.calls, names);
      CollectNames({block.results}, names);
    }
  }
}

bool Defines(const Body& body, const Symbol& symbol) {
  return std::ranges::any_of(body, [&](const Node& node) {
    return node.As<Let>() && node.As<Let>()->symbol.name == symbol.name;
  });
}

}  // namespace

absl::Status AtCall(const AtenCall& call, const absl::Status& status) {
  if (status.ok()) return status;
  const absl::Status named =
      absl::IsAborted(status) ? status : At(call.op, status);
  const std::string place = call.location.ToString();
  return place.empty() ? named : At(place, named);
}

Evaluator::Evaluator(const Graph& graph, Sdfg& sdfg, WeightCache& weights)
    : graph_(graph),
      sdfg_(sdfg),
      weights_(weights),
      bodies_{&sdfg.body},
      outermost_(sdfg) {
  CollectNames(graph.calls, used_);
  CollectNames({graph.outputs}, used_);
  for (const auto& [target, source] : graph.updates) used_.insert(source);
}

absl::Status Evaluator::Run(const AtenCall& call) {
  builder().set_location(call.location);
  ASSIGN_OR_RETURN(List results, Dispatch(call));
  return AtCall(call, DefineResults(call, std::move(results)));
}

Values Evaluator::Run(const Block& block, const List& arguments) {
  if (arguments.size() != block.parameters.size()) {
    return Invalid("a block of ", block.parameters.size(),
                   " parameters is given ", arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    Define(block.parameters[i], arguments[i]);
  }
  const SourceLocation location = builder().location();
  for (const AtenCall& call : block.calls) RETURN_IF_ERROR(Run(call));
  builder().set_location(location);
  return Resolve(block.results);
}

Values Evaluator::Dispatch(const AtenCall& call) {
  if (call.op == "cond") return RunBranch(*this, call);
  if (call.op == "loop") return RunLoop(*this, call);
  if (call.op == "while_loop") return RunWhileLoop(*this, call);
  if (call.op == "wrap_with_set_grad_enabled" ||
      call.op == "wrap_with_autocast") {
    return RunRegion(*this, call);
  }
  const size_t containers = sdfg_.containers().size();
  ASSIGN_OR_RETURN(List results, AtCall(call, RunWithoutBlocks(call)));
  RETURN_IF_ERROR(AtCall(call, CheckSizesOfContainers(containers)));
  return results;
}

Values Evaluator::RunWithoutBlocks(const AtenCall& call) {
  if (const auto name = BuiltinName(call.op)) return RunBuiltin(call, *name);
  if (auto results = RunQuery(*this, call)) return *std::move(results);
  return RunOperator(*this, call);
}

Values Evaluator::RunBuiltin(const AtenCall& call, std::string_view name) {
  ASSIGN_OR_RETURN(const List operands, Resolve(call.positional));
  ASSIGN_OR_RETURN(Argument result, ApplyBuiltin(name, operands));
  if (ChangesFirstOperand(name)) {
    const std::string* changed = NameOf(call.positional.front());
    if (changed == nullptr || state_.variables[*changed].depth < depth()) {
      return Unsupported("a list or dict cannot change in a branch or a loop ",
                         "that is decided in a call");
    }
    state_.variables[*changed].value = result;
  }
  if (name == "floordiv" || name == "mod" || name == "truediv") {
    ASSIGN_OR_RETURN(const Argument is_nonzero,
                     ApplyToNumbers("bool", {operands.back()}));
    RETURN_IF_ERROR(builder().Require(Read(is_nonzero), "division by zero"));
  }
  const auto* scalar = result.As<Scalar>();
  if (scalar != nullptr && scalar->dtype() == DType::kInt64) {
    const std::optional<SymInt> most = UpperBound(*scalar);
    ASSIGN_OR_RETURN(
        result.content,
        builder().Measure(Read(result), most ? 0 : Interval::kNoMin,
                          most.value_or(Interval::kNoMax)));
  }
  const auto* list = result.As<List>();
  if (list == nullptr || name != "identity" || call.returns_list) {
    return List{std::move(result)};
  }
  if (list->size() == call.results.size()) return *list;
  return Invalid("it unpacks ", list->size(), " values into ",
                 call.results.size());
}

absl::Status Evaluator::DefineResults(const AtenCall& call, List results) {
  if (call.returns_list && !BuiltinName(call.op)) {
    results = {Argument{std::move(results)}};
  }
  for (size_t i = 0; i < call.results.size(); ++i) {
    const std::string& name = call.results[i];
    if (i >= results.size()) {
      if (!IsUsed(name)) continue;
      return Unsupported("using its result ", i, " is not supported");
    }
    const auto* integer = results[i].As<SymInt>();
    if (const auto recorded = RecordedInteger(name); recorded && integer) {
      Learn(*recorded, *integer);
    }
    const auto* tensor = results[i].As<Handle>();
    if (const auto meta = Recorded(name); tensor && meta.ok() && *meta) {
      const Shape& recorded = meta->value().shape;
      const Shape shape = Read(results[i]).shape();
      for (size_t axis = 0; axis < std::min(shape.size(), recorded.size());
           ++axis) {
        Learn(recorded[axis], shape[axis]);
      }
    }
    Define(name, std::move(results[i]));
  }
  return absl::OkStatus();
}

void Evaluator::Skip(const AtenCall& call) {
  for (const std::string& name : call.results) {
    skipped_.insert(name);
    const auto meta = Recorded(name);
    if (!meta.ok() || !*meta) continue;
    const TensorMeta& recorded = meta->value();
    const Tensor unknown = builder().Temporary(recorded.dtype, recorded.shape);
    if (unknown.ok()) Define(name, {heap().Allocate(unknown, recorded)});
  }
}

absl::Status Evaluator::Inside(Body& body,
                               absl::FunctionRef<absl::Status()> fill) {
  Builder inner(sdfg_, body);
  inner.set_location(builder().location());
  Builder* outer = std::exchange(builder_, &inner);
  const std::set<std::string> iterators = iterators_;
  const Bindings measured = state_.measured;
  const Bindings bounded = state_.bounded;
  bodies_.push_back(&body);
  const absl::Status status = fill();
  bodies_.pop_back();
  state_.bounded = bounded;
  state_.measured = measured;
  iterators_ = iterators;
  builder_ = outer;
  return status;
}

Symbol Evaluator::DeclareIterator(const SymInt& trips) {
  std::string name = absl::StrCat("trip", depth());
  while (std::ranges::count(sdfg_.symbols, name, &Symbol::name) > 0)
    name += '_';
  iterators_.insert(name);
  return MakeIterator(std::move(name), 0, trips);
}

bool Evaluator::IsInputSize(const SymInt& size) const {
  return std::ranges::all_of(SymbolsOf(size), [&](const Symbol& symbol) {
    return std::ranges::count(sdfg_.symbols, symbol) > 0;
  });
}

bool Evaluator::IsInScope(const SymInt& size) const {
  return std::ranges::all_of(SymbolsOf(size), [&](const Symbol& symbol) {
    return IsInputSize(symbol) || iterators_.contains(symbol.name) ||
           std::ranges::any_of(bodies_, [&](const Body* body) {
             return Defines(*body, symbol);
           });
  });
}

absl::Status Evaluator::CheckSizesOfContainers(size_t first) const {
  if (depth() == 0) return absl::OkStatus();
  for (size_t i = first; i < sdfg_.containers().size(); ++i) {
    for (const Symbol& symbol : SymbolsOf(sdfg_.containers()[i].ByteCount())) {
      if (IsInputSize(symbol) || Defines(sdfg_.body, symbol)) continue;
      return Unsupported(
          "the size of its result is computed inside a branch or a loop");
    }
  }
  return absl::OkStatus();
}

void Evaluator::Rewind(const Checkpoint& checkpoint) {
  state_ = checkpoint.state;
  Body& body = *bodies_.back();
  body.erase(body.begin() + static_cast<ptrdiff_t>(checkpoint.nodes),
             body.end());
}

void Evaluator::Define(const std::string& name, Argument value) {
  state_.variables[name] = {std::move(value), depth()};
}

absl::StatusOr<Argument> Evaluator::Resolve(const Argument& argument) {
  if (const auto* list = argument.As<List>()) {
    ASSIGN_OR_RETURN(List values, Resolve(*list));
    return {{std::move(values)}};
  }
  if (const auto* dict = argument.As<Argument::Dict>()) {
    ASSIGN_OR_RETURN(List values, Resolve(dict->values));
    return {{Argument::Dict{dict->keys, std::move(values)}}};
  }
  const std::string* name = NameOf(argument);
  if (name == nullptr) return argument;
  ASSIGN_OR_RETURN(Argument value, Lookup(*name));
  if (const auto* integer = value.As<SymInt>()) {
    return {{Substitute(*integer, state_.bounded)}};
  }
  return value;
}

Values Evaluator::Resolve(const List& arguments) {
  List values;
  for (const Argument& argument : arguments) {
    ASSIGN_OR_RETURN(values.emplace_back(), Resolve(argument));
  }
  return values;
}

absl::StatusOr<Argument> Evaluator::Lookup(const std::string& name) {
  if (const auto found = state_.variables.find(name);
      found != state_.variables.end()) {
    return found->second.value;
  }
  if (graph_.weights.contains(name)) return LoadWeight(name);
  if (const std::optional<SymInt> recorded = RecordedInteger(name)) {
    if (const auto size = Translate(*recorded)) return {{*size}};
  }
  if (skipped_.contains(name))
    return absl::CancelledError("an operand is not supported");
  return Invalid(name, " is used but never defined");
}

absl::StatusOr<Argument> Evaluator::LoadWeight(const std::string& name) {
  const Weight* weight = graph_.weights.at(name).get();
  if (state_.weights.contains(weight)) return {{state_.weights.at(weight)}};
  const std::string place = absl::StrCat("weight ", weight->label);
  ASSIGN_OR_RETURN(const auto meta, At(place, Recorded(name)));
  if (!weights_.arrays.contains(weight)) {
    ASSIGN_OR_RETURN(weights_.arrays[weight], At(place, weight->load()));
  }
  if (!containers_.contains(weight)) {
    const ContainerId id = sdfg_.AddConstant(
        weight->label, weights_.arrays[weight], builder().location());
    containers_[weight] = id;
    if (weights_.changed.contains(weight)) {
      sdfg_[id].role = Role::kInOut;
      sdfg_[id].location = {.label = weight->label};
    }
  }
  const Tensor whole = builder().Read(containers_[weight]);
  if (meta) RETURN_IF_ERROR(At(place, CheckType(whole, *meta)));
  const Handle handle = heap().Allocate(whole, meta);
  heap().strides().Derive(handle.name, {});
  return {{state_.weights[weight] = handle}};
}

Tensor Evaluator::Read(const Argument& value) {
  if (const auto* tensor = value.As<Handle>()) {
    return heap().Read(builder(), *tensor);
  }
  if (const auto* error = value.As<absl::Status>()) return *error;
  if (!IsNumber(value)) return Unsupported("it is neither tensor nor number");
  return {builder(), {}, ScalarOf(value)};
}

absl::StatusOr<Argument> Evaluator::Item(const Tensor& x, Interval range) {
  const Tensor element = Reshape(x, {});
  RETURN_IF_ERROR(element.status());
  if (!IsInteger(x.dtype())) {
    const Tensor stored = builder().Materialize(
        IsFloat(x.dtype()) ? Cast(element, DType::kFloat64) : element);
    RETURN_IF_ERROR(stored.status());
    return {{stored.element()}};
  }
  const Argument value{Cast(element, DType::kInt64).element()};
  if (range != Interval()) {
    ASSIGN_OR_RETURN(Argument nearest,
                     ApplyToNumbers("max", {value, {SymInt(range.min)}}));
    ASSIGN_OR_RETURN(nearest,
                     ApplyToNumbers("min", {nearest, {SymInt(range.max)}}));
    ASSIGN_OR_RETURN(const Argument inside,
                     ApplyToNumbers("eq", {nearest, value}));
    RETURN_IF_ERROR(builder().Require(
        Read(inside), absl::StrCat("the item must be in ", range.ToString())));
  }
  ASSIGN_OR_RETURN(const SymInt symbol,
                   builder().Measure(Read(value), range.min, range.max));
  return {{symbol}};
}

absl::StatusOr<Argument> Evaluator::Truth(const Argument& value) {
  if (value.As<Handle>() == nullptr) return ApplyToNumbers("bool", {value});
  return Item(Cast(Read(value), DType::kBool));
}

absl::StatusOr<std::optional<TensorMeta>> Evaluator::Recorded(
    const std::string& name) const {
  const auto found = graph_.metas.find(name);
  if (found == graph_.metas.end()) return std::nullopt;
  RETURN_IF_ERROR(found->second.status());
  return *found->second;
}

std::optional<SymInt> Evaluator::RecordedInteger(
    const std::string& name) const {
  const auto found = graph_.integers.find(name);
  if (found == graph_.integers.end()) return std::nullopt;
  return found->second;
}

void Evaluator::Learn(const SymInt& recorded, const SymInt& size) {
  const Symbol* symbol = recorded.AsSymbol();
  if (symbol != nullptr && !IsInputSize(recorded)) {
    state_.measured.try_emplace(symbol->name, size);
  }
}

std::optional<SymInt> Evaluator::Translate(const SymInt& recorded) const {
  const SymInt size =
      Substitute(Substitute(recorded, state_.measured), state_.bounded);
  return IsInScope(size) ? std::optional(size) : std::nullopt;
}

// Formulas for one size may be spelled differently, so those are compared at
// the example's values. A size that depends on data has none.
absl::Status Evaluator::CheckType(const Tensor& x,
                                  const TensorMeta& recorded) const {
  RETURN_IF_ERROR(x.status());
  const auto agree = [&](const SymInt& a, const SymInt& b) {
    return !IsInputSize(a) || !IsInputSize(b) || Typical(a) == Typical(b);
  };
  if (x.dtype() == recorded.dtype &&
      std::ranges::equal(x.shape(), recorded.shape, agree)) {
    return absl::OkStatus();
  }
  return Invalid("it is a ", TypeString(x.dtype(), x.shape()),
                 " here, but PyTorch recorded a ",
                 TypeString(recorded.dtype, recorded.shape));
}

}  // namespace polyloom::torch
