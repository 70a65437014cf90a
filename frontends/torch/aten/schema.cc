#include "frontends/torch/aten/schema.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

constexpr auto kWithoutEffect = std::to_array<std::string_view>(
    {"cudnn_enable", "cudnn_enabled", "device", "half_to_float", "implicit",
     "layout", "memory_format", "non_blocking", "pin_memory"});

Argument ParseDefault(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return {text == "True"};
  if (text == "[]") return {Argument::List()};
  if (absl::ConsumePrefix(&text, "[")) {
    Argument::List list;
    for (const std::string_view element :
         absl::StrSplit(absl::StripSuffix(text, "]"), ',')) {
      list.push_back(ParseDefault(element));
    }
    return {list};
  }
  if (int64_t value = 0; absl::SimpleAtoi(text, &value)) return {SymInt(value)};
  if (double value = 0; absl::SimpleAtod(text, &value)) return {value};
  return {std::string(text)};
}

bool IsOfType(const Argument& argument, std::string_view type) {
  const auto* integer = argument.As<SymInt>();
  const bool constant = integer != nullptr && integer->AsConstant().has_value();
  const bool boolean = argument.As<bool>() != nullptr;
  const bool real = argument.As<double>() != nullptr;
  if (type == "int") return constant;
  if (type == "SymInt") return integer != nullptr;
  if (type == "float") return real || constant;
  if (type == "bool") return boolean;
  if (type == "str") return argument.As<std::string>() != nullptr;
  if (type == "ScalarType") return argument.As<DType>() != nullptr;
  return boolean || real || integer != nullptr ||
         argument.As<Scalar>() != nullptr ||
         (type == "Tensor" && argument.As<Argument::TensorName>() != nullptr);
}

absl::Status CheckType(const Argument& argument, std::string_view type) {
  if (const auto* error = argument.As<absl::Status>()) return *error;
  if (absl::ConsumeSuffix(&type, "?") &&
      argument.As<Argument::None>() != nullptr) {
    return absl::OkStatus();
  }
  const auto* list = argument.As<Argument::List>();
  if (list != nullptr && absl::ConsumeSuffix(&type, "[]")) {
    for (const Argument& element : *list) {
      RETURN_IF_ERROR(CheckType(element, type));
    }
    return absl::OkStatus();
  }
  if (!type.ends_with("[]") && IsOfType(argument, type)) {
    return absl::OkStatus();
  }
  return Unsupported("it must be a ",
                     type == "int" || type == "float" ? "constant " : "", type);
}

}  // namespace

Schema::Schema(std::string_view text) {
  for (const std::string_view parameter : absl::StrSplit(text, ", ")) {
    const std::vector<std::string_view> words =
        absl::StrSplit(parameter, absl::ByAnyChar(" ="));
    parameters_.push_back({.type = words.at(0), .name = words.at(1)});
    if (words.size() > 2) parameters_.back().fallback = ParseDefault(words[2]);
  }
}

absl::StatusOr<std::map<std::string, Argument>> Schema::Bind(
    std::map<std::string, Argument> given) const {
  std::erase_if(given, [&](const auto& entry) {
    return std::ranges::count(kWithoutEffect, entry.first) > 0 &&
           std::ranges::count(parameters_, entry.first, &Parameter::name) == 0;
  });
  for (const auto& [name, argument] : given) {
    if (std::ranges::count(parameters_, name, &Parameter::name) == 0) {
      return Unsupported("argument ", name, " is unknown");
    }
  }
  for (const auto& [type, name, fallback] : parameters_) {
    if (fallback) given.emplace(name, *fallback);
    const auto found = given.find(std::string(name));
    if (found == given.end()) return Invalid("argument ", name, " is missing");
    Argument& argument = found->second;
    // Python takes one int for a list of them.
    if (type.find("[]") != std::string_view::npos &&
        argument.As<SymInt>() != nullptr) {
      argument = {Argument::List{argument}};
    }
    RETURN_IF_ERROR(
        At(absl::StrCat("argument ", name), CheckType(argument, type)));
  }
  return given;
}

}  // namespace polyloom::torch
