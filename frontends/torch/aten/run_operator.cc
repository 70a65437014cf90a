// Calls of the registry's operators, and which tensors their results alias.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "frontends/torch/aten/arguments.h"
#include "frontends/torch/aten/builtins.h"
#include "frontends/torch/aten/evaluator.h"
#include "frontends/torch/aten/formulas.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/registry.h"
#include "frontends/torch/aten/strides.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;
using Named = std::map<std::string, Argument>;

enum class Shares : uint8_t { kNo, kYes, kMaybe };

Shares If(bool shares) { return shares ? Shares::kYes : Shares::kNo; }

// Whether the equation of an einsum is sure to sum over some axis.
bool Sums(std::string_view equation) {
  const size_t arrow = equation.find("->");
  return std::ranges::any_of(equation.substr(0, arrow), [&](char label) {
    if (!absl::ascii_isalpha(label)) return false;
    return arrow == std::string_view::npos
               ? std::ranges::count(equation, label) > 1
               : !absl::StrContains(equation.substr(arrow), label);
  });
}

class OperatorCall {
 public:
  OperatorCall(Evaluator& evaluator, const AtenCall& call,
               const Overload& overload)
      : evaluator_(evaluator),
        builder_(evaluator.builder()),
        heap_(evaluator.heap()),
        call_(call),
        overload_(overload),
        first_new_container_(builder_.sdfg().containers().size()) {}

  // Computes the results, and changes no tensor yet.
  absl::Status Compute(const Named& values) {
    std::map<std::string, Arguments::Operand> operands;
    for (const auto& [name, value] : values) {
      RETURN_IF_ERROR(ReadOperands(value, operands));
    }
    ASSIGN_OR_RETURN(Named bound, overload_.schema.Bind(values));
    const Arguments& arguments =
        arguments_.emplace(builder_, std::move(bound), std::move(operands));
    const std::string first(overload_.schema.first_parameter());
    base_ = arguments[first].As<Handle>();
    if (overload_.lowering.aliasing == Aliasing::kAlways) {
      viewed_ = arguments[first].As<List>();
    }
    if (call_.op.starts_with("as_strided") && base_ != nullptr &&
        !heap_.KnowsStrides(*base_)) {
      return Unsupported("the strides of its input are not known");
    }
    std::vector<std::optional<DType>> types;
    for (const std::string& name : call_.results) {
      ASSIGN_OR_RETURN(const auto meta, evaluator_.Recorded(name));
      types.push_back(meta ? std::optional(meta->dtype) : std::nullopt);
    }
    if (overload_.in_place && base_ != nullptr) {
      types = {heap_.MetaOf(*base_).dtype};
    }
    ASSIGN_OR_RETURN(results_, Apply(overload_.lowering, arguments, types));
    return absl::OkStatus();
  }

  Values Finish() {
    if (const Overload* origin = Origin();
        origin && origin->in_place && base_) {
      heap_.strides().WriteUntracked(base_->name);
    }
    List values;
    for (size_t i = 0; i < results_.size(); ++i) {
      if (viewed_ != nullptr) base_ = viewed_->at(i).As<Handle>();
      const bool is_named = !call_.returns_list && i < call_.results.size();
      if (i == 0 && overload_.in_place && base_ != nullptr) {
        const Tensor value = Convert(results_[i], heap_.MetaOf(*base_).dtype);
        RETURN_IF_ERROR(heap_.Write(builder_, *base_, Store(value)));
        values.push_back({*base_});
      } else if (call_.returns_list ||
                 (is_named && evaluator_.IsUsed(call_.results[i]))) {
        ASSIGN_OR_RETURN(
            const auto meta,
            is_named ? evaluator_.Recorded(call_.results[i]) : std::nullopt);
        ASSIGN_OR_RETURN(const Handle result, Define(results_[i], meta));
        NoteUseOfStrides(result);
        if (const Handle* operand = ViewedByEinsum()) {
          heap_.MayShare(result, *operand);
        }
        values.push_back({result});
      } else {
        values.emplace_back();
      }
    }
    return values;
  }

 private:
  absl::Status ReadOperands(const Argument& value,
                            std::map<std::string, Arguments::Operand>& all) {
    if (const auto* list = value.As<List>()) {
      for (const Argument& x : *list) RETURN_IF_ERROR(ReadOperands(x, all));
    } else if (const auto* handle = value.As<Handle>()) {
      const Tensor tensor = heap_.Read(builder_, *handle);
      RETURN_IF_ERROR(tensor.status());
      all.emplace(handle->name,
                  Arguments::Operand{tensor, heap_.MetaOf(*handle)});
    }
    return absl::OkStatus();
  }

  // `value` in a container that no other tensor has.
  Tensor Store(const Tensor& value) {
    const std::optional<View> view = value.AsView();
    if (!view) return builder_.Materialize(value);
    const ContainerId container = view->memlet.container;
    const bool is_new =
        static_cast<size_t>(container) >= first_new_container_ &&
        builder_.sdfg()[container].role == Role::kTemporary &&
        view == builder_.Read(container).AsView() &&
        taken_.insert(container).second;
    return is_new ? value : builder_.Materialize(value);
  }

  bool IsGiven(const std::string& parameter) const {
    const auto found = call_.arguments.find(parameter);
    return found != call_.arguments.end() &&
           found->second.As<Argument::None>() == nullptr;
  }

  bool IsKnownContiguous(const Handle& tensor) const {
    return heap_.KnowsStrides(tensor) && IsContiguous(heap_.MetaOf(tensor));
  }

  // Of `to` and `contiguous`.
  Shares LeavesUnchanged(DType dtype, const TensorMeta* recorded) const {
    const TensorMeta& base = heap_.MetaOf(*base_);
    if (dtype != base.dtype ||
        (arguments_->has("copy") && arguments_->flag("copy"))) {
      return Shares::kNo;
    }
    if (recorded != nullptr && !base.device.empty()) {
      return If(base.device == recorded->device &&
                base.strides == recorded->strides);
    }
    if (IsGiven("memory_format") || IsGiven("device")) return Shares::kMaybe;
    if (call_.op != "contiguous") return Shares::kYes;
    return heap_.KnowsStrides(*base_) ? If(IsContiguous(base)) : Shares::kMaybe;
  }

  Shares SharesBase(DType dtype, const TensorMeta* recorded) const {
    if (base_ == nullptr) return Shares::kNo;
    switch (overload_.lowering.aliasing) {
      case Aliasing::kNever:
        return Shares::kNo;
      case Aliasing::kAlways:
        return Shares::kYes;
      case Aliasing::kIfStridesAllow:
        if (IsKnownContiguous(*base_)) return Shares::kYes;
        if (recorded == nullptr || !heap_.KnowsStrides(*base_)) break;
        // A copy is contiguous, and a view is so exactly if its base is.
        return If(!IsContiguous(*recorded));
      case Aliasing::kIfUnchanged:
        return LeavesUnchanged(dtype, recorded);
    }
    return Shares::kMaybe;
  }

  // An einsum that only rearranges one operand gives a view of it.
  const Handle* ViewedByEinsum() const {
    if (call_.op != "einsum" || Sums(arguments_->text("equation"))) {
      return nullptr;
    }
    const List& operands = *(*arguments_)["tensors"].As<List>();
    return operands.size() == 1 ? operands[0].As<Handle>() : nullptr;
  }

  // Null unless decomposing another operator has made this call.
  const Overload* Origin() const {
    const auto found = Registry().find(call_.origin);
    if (found == Registry().end() || call_.origin == call_.op) return nullptr;
    return &found->second;
  }

  // Whether strides decide between a view and a copy.
  bool MayCopy(const Overload& overload, std::string_view op) const {
    const Aliasing aliasing = overload.lowering.aliasing;
    return aliasing == Aliasing::kIfStridesAllow ||
           (aliasing == Aliasing::kIfUnchanged &&
            (op == "contiguous" || IsGiven("memory_format")) &&
            !(arguments_->has("copy") && arguments_->flag("copy")));
  }

  void NoteUseOfStrides(const Handle& result) {
    StrideDependence& strides = heap_.strides();
    std::vector<std::string> sources;
    if (call_.op != "contiguous") {
      for (const auto& [name, operand] : arguments_->operands()) {
        sources.push_back(name);
      }
    }
    strides.Derive(result.name, sources);
    if (base_ == nullptr) return;
    const Overload* origin = Origin();
    if ((MayCopy(overload_, call_.op) ||
         (origin != nullptr && MayCopy(*origin, call_.origin))) &&
        heap_.MetaOf(result).dtype == heap_.MetaOf(*base_).dtype) {
      strides.MayCopy(result.name, base_->name);
    }
    if (!call_.op.starts_with("as_strided")) return;
    // PyTorch's own global pool restates the strides of its axes of size 1.
    const Shape& shape = heap_.MetaOf(result).shape;
    const bool restates =
        call_.op == "as_strided" && !shape.empty() && shape.back() == 1 &&
        shape == heap_.MetaOf(*base_).shape && IsKnownContiguous(result) &&
        IsKnownContiguous(*base_);
    if (!restates) strides.Observe(base_->name);
  }

  // PyTorch lays a result out like the operands, unless it is told otherwise.
  bool IsResultContiguous() const {
    const auto is_contiguous = [&](const auto& operand) {
      return IsKnownContiguous({operand.first});
    };
    return !IsGiven("memory_format") && !IsGiven("stride") &&
           (call_.op == "contiguous" ||
            std::ranges::all_of(arguments_->operands(), is_contiguous));
  }

  absl::StatusOr<Handle> Define(const Tensor& value,
                                std::optional<TensorMeta> meta) {
    RETURN_IF_ERROR(value.status());
    RETURN_IF_ERROR(At("its result", CheckModelRank(value.shape().size())));
    if (meta) {
      RETURN_IF_ERROR(At("its result", evaluator_.CheckType(value, *meta)));
    }
    const Shares shares = SharesBase(value.dtype(), meta ? &*meta : nullptr);
    if (shares == Shares::kYes && value.AsView()) {
      return heap_.Alias(*base_, value, std::move(meta));
    }
    const Tensor stored = Store(value);
    RETURN_IF_ERROR(stored.status());
    if (!meta && IsResultContiguous()) meta = RowMajorMeta(stored);
    Handle result = heap_.Allocate(stored, std::move(meta));
    if (shares != Shares::kNo) heap_.MayShare(result, *base_);
    return result;
  }

  Evaluator& evaluator_;
  Builder& builder_;
  Heap& heap_;
  const AtenCall& call_;
  const Overload& overload_;
  const size_t first_new_container_;
  std::set<ContainerId> taken_;
  std::optional<Arguments> arguments_;
  const Handle* base_ = nullptr;  // The first argument, if that is a tensor.
  const List* viewed_ = nullptr;  // Or a list, with a base for each result.
  std::vector<Tensor> results_;
};

// `x` with the recorded formula for each size, which a call checks.
absl::StatusOr<Argument> WithRecordedSizes(Evaluator& evaluator,
                                           const Argument& x,
                                           const TensorMeta& recorded) {
  const Tensor tensor = evaluator.Read(x);
  RETURN_IF_ERROR(evaluator.CheckType(tensor, recorded));
  const Shape& ours = tensor.shape();
  Shape shape;
  for (const SymInt& size : recorded.shape) {
    shape.push_back(evaluator.Translate(size).value_or(ours[shape.size()]));
  }
  if (shape == ours) return x;
  const Tensor view = WithShape(tensor, shape);
  RETURN_IF_ERROR(view.status());
  return {{evaluator.heap().Alias(*x.As<Handle>(), view, recorded)}};
}

absl::StatusOr<Argument> ResolveAsRecorded(Evaluator& evaluator,
                                           const Argument& argument) {
  if (const auto* list = argument.As<List>()) {
    List values;
    for (const Argument& element : *list) {
      ASSIGN_OR_RETURN(values.emplace_back(),
                       ResolveAsRecorded(evaluator, element));
    }
    return {{std::move(values)}};
  }
  ASSIGN_OR_RETURN(Argument value, evaluator.Resolve(argument));
  const auto* tensor = argument.As<Argument::TensorName>();
  if (tensor == nullptr || value.As<Handle>() == nullptr) return value;
  ASSIGN_OR_RETURN(const auto meta, evaluator.Recorded(tensor->name));
  return meta ? WithRecordedSizes(evaluator, value, *meta) : value;
}

// The "squeeze.dim" of "squeeze_.dim", if that changes a shape in place.
std::optional<std::string> ViewMadeInPlace(std::string op) {
  const size_t end = std::min(op.find('.'), op.size());
  if (end == 0 || op[end - 1] != '_' || Registry().contains(op)) {
    return std::nullopt;
  }
  op.erase(end - 1, 1);
  if (op == "transpose") op = "transpose.int";
  const auto found = Registry().find(op);
  if (found == Registry().end() ||
      found->second.lowering.aliasing != Aliasing::kAlways) {
    return std::nullopt;
  }
  return op;
}

// Models with layer drop draw a number even where they then ignore it.
bool DrawsUnusedNumbers(const Evaluator& evaluator, const AtenCall& call) {
  return call.op.starts_with("rand") && !call.op.starts_with("random_") &&
         !call.arguments.contains("out") &&
         std::ranges::none_of(call.results, [&](const std::string& name) {
           return evaluator.IsUsed(name);
         });
}

Values ChangeShape(Evaluator& evaluator, AtenCall call, std::string view) {
  if (evaluator.depth() > 0) {
    return Unsupported("a shape cannot change in a branch or a loop");
  }
  call.op = std::move(view);
  call.returns_list = true;
  ASSIGN_OR_RETURN(const List views, RunOperator(evaluator, call));
  ASSIGN_OR_RETURN(const Argument self,
                   evaluator.Resolve(call.arguments["self"]));
  if (self.As<Handle>() == nullptr) return Invalid("it takes a tensor");
  RETURN_IF_ERROR(evaluator.heap().Rebind(evaluator.builder().sdfg(),
                                          *self.As<Handle>(),
                                          *views.at(0).As<Handle>()));
  return List{self};
}

}  // namespace

Values RunOperator(Evaluator& evaluator, const AtenCall& call) {
  if (std::optional<std::string> view = ViewMadeInPlace(call.op)) {
    return ChangeShape(evaluator, call, *std::move(view));
  }
  if (DrawsUnusedNumbers(evaluator, call)) return List();
  const auto found = Registry().find(call.op);
  if (found == Registry().end() || !call.blocks.empty()) {
    return Unsupported("this operator is not supported");
  }
  Named values;
  for (const auto& [name, argument] : call.arguments) {
    ASSIGN_OR_RETURN(values[name], evaluator.Resolve(argument));
  }
  OperatorCall lowering(evaluator, call, found->second);
  const absl::Status status = lowering.Compute(values);
  if (status.ok()) return lowering.Finish();

  // PyTorch may know sizes to be equal whose formulas differ here, as those of
  // x[mask] and y[mask] do.
  bool differs = false;
  for (auto& [name, value] : values) {
    auto recorded = ResolveAsRecorded(evaluator, call.arguments.at(name));
    if (!recorded.ok()) return status;
    differs |= !AreSame(value, *recorded);
    value = *std::move(recorded);
  }
  if (!differs || !lowering.Compute(values).ok()) return status;
  return lowering.Finish();
}

}  // namespace polyloom::torch
