#include "frontends/torch/aten/arguments.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

double ConstantOrNan(const Tensor& number) {
  return number.element().op() == ScalarOp::kLiteral
             ? number.element().literal().AsDouble()
             : std::numeric_limits<double>::quiet_NaN();
}

}  // namespace

Tensor NumberTensor(Builder& builder, const Argument& number) {
  if (const auto* error = number.As<absl::Status>()) return *error;
  if (const auto* flag = number.As<bool>()) {
    return builder.Fill({}, Literal::Int(DType::kBool, *flag ? 1 : 0));
  }
  if (const auto* real = number.As<double>()) {
    return builder.Fill({}, Literal::Float(DType::kFloat64, *real));
  }
  if (const auto* scalar = number.As<Scalar>()) return {builder, {}, *scalar};
  const auto* size = number.As<SymInt>();
  if (size == nullptr) return Unsupported("it is neither tensor nor number");
  const std::optional<int64_t> constant = size->AsConstant();
  if (constant) return builder.Fill({}, Literal::Int(DType::kInt64, *constant));
  return {builder, {}, Scalar::Index(*size)};
}

bool Arguments::has(const std::string& name) const {
  return values_.contains(name) &&
         values_.at(name).As<Argument::None>() == nullptr;
}

const Argument::List& Arguments::ListOf(const std::string& name) const {
  return std::get<Argument::List>(values_.at(name).content);
}

Tensor Arguments::TensorOf(const Argument& argument) const {
  const auto* named = argument.As<Argument::TensorName>();
  return named != nullptr ? operands_.at(named->name).tensor
                          : NumberTensor(builder_, argument);
}

Tensor Arguments::tensor(const std::string& name) const {
  return TensorOf(values_.at(name));
}

std::optional<Tensor> Arguments::optional_tensor(
    const std::string& name) const {
  return has(name) ? std::optional(tensor(name)) : std::nullopt;
}

std::vector<Tensor> Arguments::tensors(const std::string& name) const {
  std::vector<Tensor> result;
  for (const Argument& element : ListOf(name)) {
    result.push_back(TensorOf(element));
  }
  return result;
}

std::vector<std::optional<Tensor>> Arguments::optional_tensors(
    const std::string& name) const {
  std::vector<std::optional<Tensor>> result;
  for (const Argument& element : ListOf(name)) {
    result.emplace_back();
    if (!element.As<Argument::None>()) result.back() = TensorOf(element);
  }
  return result;
}

const TensorMeta* Arguments::meta(const std::string& name) const {
  const auto* named = values_.at(name).As<Argument::TensorName>();
  return named != nullptr ? &operands_.at(named->name).meta : nullptr;
}

SymInt Arguments::size(const std::string& name) const {
  return std::get<SymInt>(values_.at(name).content);
}

std::optional<SymInt> Arguments::optional_size(const std::string& name) const {
  return has(name) ? std::optional(size(name)) : std::nullopt;
}

Shape Arguments::sizes(const std::string& name) const {
  Shape result;
  for (const Argument& element : ListOf(name)) {
    result.push_back(std::get<SymInt>(element.content));
  }
  return result;
}

int64_t Arguments::integer(const std::string& name) const {
  return size(name).AsConstant().value();
}

std::vector<int64_t> Arguments::integers(const std::string& name,
                                         size_t count) const {
  std::vector<int64_t> result = StaticShape(sizes(name)).value();
  if (result.size() == 1) result.resize(count, result.front());
  return result;
}

double Arguments::real(const std::string& name) const {
  return ConstantOrNan(tensor(name));
}

std::vector<double> Arguments::reals(const std::string& name) const {
  std::vector<double> result;
  for (const Tensor& number : tensors(name)) {
    result.push_back(ConstantOrNan(number));
  }
  return result;
}

bool Arguments::flag(const std::string& name) const {
  return std::get<bool>(values_.at(name).content);
}

std::vector<bool> Arguments::flags(const std::string& name) const {
  std::vector<bool> result;
  for (const Argument& element : ListOf(name)) {
    result.push_back(std::get<bool>(element.content));
  }
  return result;
}

const std::string& Arguments::text(const std::string& name) const {
  return std::get<std::string>(values_.at(name).content);
}

DType Arguments::dtype_or(DType fallback) const {
  return has("dtype") ? std::get<DType>(values_.at("dtype").content) : fallback;
}

Arguments Arguments::RoundedTo(DType half) const {
  Arguments result = *this;
  for (auto& [name, operand] : result.operands_) {
    if (operand.tensor.dtype() != DType::kFloat32) continue;
    operand.tensor = builder_.Materialize(Cast(operand.tensor, half));
  }
  return result;
}

Arguments Arguments::WithHalvesWidened() const {
  Arguments result = *this;
  for (auto& [name, operand] : result.operands_) {
    operand.tensor = Cast(operand.tensor, Widened(operand.tensor.dtype()));
  }
  return result;
}

}  // namespace polyloom::torch
