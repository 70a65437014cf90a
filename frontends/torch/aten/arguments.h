#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_ARGUMENTS_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_ARGUMENTS_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontends/torch/aten/graph.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/tensor.h"

namespace polyloom::torch {

// A number as a tensor of rank 0: a bool, an int64 or a float64.
Tensor NumberTensor(Builder& builder, const Argument& number);

// What a lowering sees of a call. The arguments are bound to its schema, so
// asking for one by another name or type is a bug.
class Arguments {
 public:
  struct Operand {
    Tensor tensor;
    TensorMeta meta;
  };

  // `operands` holds every tensor that `values` names.
  Arguments(Builder& builder, std::map<std::string, Argument> values,
            std::map<std::string, Operand> operands)
      : builder_(builder),
        values_(std::move(values)),
        operands_(std::move(operands)) {}

  Builder& builder() const { return builder_; }
  const std::map<std::string, Operand>& operands() const { return operands_; }

  // Whether there is such a parameter, and it is not None.
  bool has(const std::string& name) const;
  const Argument& operator[](const std::string& name) const {
    return values_.at(name);
  }

  // Of a Tensor or a Scalar.
  Tensor tensor(const std::string& name) const;
  Tensor self() const { return tensor("self"); }
  std::optional<Tensor> optional_tensor(const std::string& name) const;
  std::vector<Tensor> tensors(const std::string& name) const;
  std::vector<std::optional<Tensor>> optional_tensors(
      const std::string& name) const;
  // Null for a number. Has the type of a half that was widened.
  const TensorMeta* meta(const std::string& name) const;

  SymInt size(const std::string& name) const;
  std::optional<SymInt> optional_size(const std::string& name) const;
  Shape sizes(const std::string& name) const;
  int64_t integer(const std::string& name) const;
  // A list of one is repeated `count` times.
  std::vector<int64_t> integers(const std::string& name,
                                size_t count = 1) const;
  // Also the value of a Scalar, which is NaN unless it is constant.
  double real(const std::string& name) const;
  std::vector<double> reals(const std::string& name) const;
  bool flag(const std::string& name) const;
  std::vector<bool> flags(const std::string& name) const;
  const std::string& text(const std::string& name) const;
  // The argument `dtype`, or `fallback` if there is none.
  DType dtype_or(DType fallback) const;

  // The same, with every float16 and bfloat16 tensor cast to float32.
  Arguments WithHalvesWidened() const;
  // The same, with every float32 tensor rounded to `half`.
  Arguments RoundedTo(DType half) const;

 private:
  const Argument::List& ListOf(const std::string& name) const;
  Tensor TensorOf(const Argument& argument) const;

  Builder& builder_;
  std::map<std::string, Argument> values_;
  std::map<std::string, Operand> operands_;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_ARGUMENTS_H_
