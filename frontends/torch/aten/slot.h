#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_SLOT_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_SLOT_H_

// How values cross the edge of a branch or a loop.

#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "frontends/torch/aten/evaluator.h"

namespace polyloom::torch {

// Whether this is the value of a variable on a path that never reads it.
bool IsUnset(const Argument& value);

// The values in nested lists, in order.
Argument::List Leaves(const Argument::List& values);
// `values` with other leaves.
Argument::List WithLeaves(const Argument::List& values,
                          const Argument::List& leaves);
// Fails unless both nest alike, after an unset value has been made to.
absl::Status Align(Argument::List& a, Argument::List& b);

// A container for a tensor or a number that several paths define.
class Slot {
 public:
  // Has the type of `example`, and its shape unless one is given.
  static absl::StatusOr<Slot> For(Evaluator& evaluator, const Argument& example,
                                  std::optional<Shape> shape = std::nullopt);

  // Appends a copy of `value`, whose shape a call will find to be the slot's.
  absl::Status Store(Evaluator& evaluator, const Tensor& value) const;
  // What is stored now. A tensor is the slot itself, laid out as PyTorch
  // recorded for `name`.
  absl::StatusOr<Argument> Load(Evaluator& evaluator,
                                const std::string& name = "") const;

  // Fails unless `value` is of the same kind, type and rank.
  absl::Status CheckType(Evaluator& evaluator, const Argument& value) const;
  Tensor Read(Evaluator& evaluator) const;
  ContainerId container() const { return container_; }

 private:
  Slot(ContainerId container, bool is_tensor)
      : container_(container), is_tensor_(is_tensor) {}

  ContainerId container_;
  bool is_tensor_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_SLOT_H_
