#include "frontends/torch/aten/arguments.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "sdfg/support/status.h"

namespace polyloom::torch {

Tensor NumberTensor(Builder& builder, const Argument& number) {
  if (const auto* error = number.As<absl::Status>()) return *error;
  if (const auto* flag = number.As<bool>()) {
    return builder.Fill({}, Literal::Int(DType::kBool, *flag ? 1 : 0));
  }
  if (const auto* real = number.As<double>()) {
    return builder.Fill({}, Literal::Float(DType::kFloat64, *real));
  }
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
  for (const Argument& element :
       std::get<Argument::List>(values_.at(name).content)) {
    result.push_back(TensorOf(element));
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
  for (const Argument& element :
       std::get<Argument::List>(values_.at(name).content)) {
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
  const Scalar value = tensor(name).element();
  return value.op() == ScalarOp::kLiteral
             ? value.literal().AsDouble()
             : std::numeric_limits<double>::quiet_NaN();
}

bool Arguments::flag(const std::string& name) const {
  return std::get<bool>(values_.at(name).content);
}

const std::string& Arguments::text(const std::string& name) const {
  return std::get<std::string>(values_.at(name).content);
}

DType Arguments::dtype_or(DType fallback) const {
  return has("dtype") ? std::get<DType>(values_.at("dtype").content) : fallback;
}

}  // namespace polyloom::torch
