#include "frontends/torch/aten/slot.h"

#include <cstddef>
#include <optional>
#include <string>
#include <utility>

#include "frontends/torch/aten/numbers.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;

void ReplaceLeaves(List& values, List::const_iterator& next) {
  for (Argument& value : values) {
    if (auto* list = std::get_if<List>(&value.content)) {
      ReplaceLeaves(*list, next);
    } else {
      value = *next++;
    }
  }
}

absl::Status DependsOnThePath(std::string_view what) {
  return Unsupported(what, " depends on a branch or a loop");
}

}  // namespace

bool IsUnset(const Argument& value) {
  const auto* status = value.As<absl::Status>();
  return status != nullptr && absl::IsNotFound(*status);
}

List Leaves(const List& values) {
  List leaves;
  for (const Argument& value : values) {
    const auto* list = value.As<List>();
    for (Argument& leaf : list != nullptr ? Leaves(*list) : List{value}) {
      leaves.push_back(std::move(leaf));
    }
  }
  return leaves;
}

List WithLeaves(const List& values, const List& leaves) {
  List result = values;
  auto next = leaves.begin();
  ReplaceLeaves(result, next);
  return result;
}

absl::Status Align(List& a, List& b) {
  if (a.size() != b.size()) return DependsOnThePath("the length of a list");
  for (size_t i = 0; i < a.size(); ++i) {
    for (const auto& [one, other] : {std::pair(&a[i], &b[i]), {&b[i], &a[i]}}) {
      if (IsUnset(*one) && other->As<List>() != nullptr) {
        *one = {List(other->As<List>()->size(), *one)};
      }
    }
    auto* left = std::get_if<List>(&a[i].content);
    auto* right = std::get_if<List>(&b[i].content);
    if (left == nullptr && right == nullptr) continue;
    if (left == nullptr || right == nullptr) {
      return DependsOnThePath("whether a value is a list");
    }
    RETURN_IF_ERROR(Align(*left, *right));
  }
  return absl::OkStatus();
}

absl::StatusOr<Slot> Slot::For(Evaluator& evaluator, const Argument& example,
                               std::optional<Shape> shape) {
  const bool is_tensor = example.As<Handle>() != nullptr;
  if (!is_tensor && !IsNumber(example)) {
    return DependsOnThePath("a value that is neither tensor nor number");
  }
  const Tensor like = evaluator.Read(example);
  RETURN_IF_ERROR(like.status());
  const Tensor stored =
      evaluator.builder().Temporary(like.dtype(), shape.value_or(like.shape()));
  RETURN_IF_ERROR(stored.status());
  const ContainerId container = stored.element().memlet().container;
  RETURN_IF_ERROR(
      evaluator.CheckSizesOfContainers(static_cast<size_t>(container)));
  return Slot(container, is_tensor);
}

Tensor Slot::Read(Evaluator& evaluator) const {
  return evaluator.builder().Read(container_);
}

absl::Status Slot::Store(Evaluator& evaluator, const Tensor& value) const {
  const Shape& shape = value.shape();
  Builder& builder = evaluator.builder();
  return builder.Assign(builder.Read(View{{container_, AxesOf(shape)}, shape}),
                        value);
}

absl::StatusOr<Argument> Slot::Load(Evaluator& evaluator,
                                    const std::string& name) const {
  if (!is_tensor_) return evaluator.Item(Read(evaluator));
  ASSIGN_OR_RETURN(auto meta, evaluator.Recorded(name));
  return {{evaluator.heap().Allocate(Read(evaluator), std::move(meta))}};
}

absl::Status Slot::CheckType(Evaluator& evaluator,
                             const Argument& value) const {
  if (is_tensor_ ? value.As<Handle>() == nullptr : !IsNumber(value)) {
    return DependsOnThePath("the kind of a value");
  }
  const Tensor x = evaluator.Read(value);
  RETURN_IF_ERROR(x.status());
  const Tensor slot = Read(evaluator);
  if (x.dtype() == slot.dtype() && x.rank() == slot.rank()) {
    return absl::OkStatus();
  }
  return DependsOnThePath(absl::StrCat(
      "whether a value is a ", TypeString(slot.dtype(), slot.shape()), " or a ",
      TypeString(x.dtype(), x.shape())));
}

}  // namespace polyloom::torch
