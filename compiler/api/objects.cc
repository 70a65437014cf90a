#include "compiler/api/objects.h"

#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/functional/overload.h"
#include "absl/status/status.h"
#include "sdfg/support/status.h"

namespace polyloom::boundary {
namespace {

using Kind = Attribute::Kind;

std::vector<Size> ToSizes(const Shape& shape) {
  std::vector<Size> sizes;
  sizes.reserve(shape.size());
  for (const SymInt& size : shape) sizes.push_back(ToSize(size));
  return sizes;
}

// The result points into `value`, and into `sizes`, which it fills.
absl::StatusOr<Attribute> Flatten(const std::string& name,
                                  const polyloom::Attribute& value,
                                  std::vector<Size>& sizes) {
  using Flat = std::optional<Attribute>;
  const auto of_sizes = [&](const Shape& shape, bool is_list) -> Flat {
    sizes = ToSizes(shape);
    return {{.kind = Kind::kSize, .is_list = is_list, .sizes = SpanOf(sizes)}};
  };
  Flat flat = std::visit(
      absl::Overload{
          [](const int64_t& x) -> Flat {
            return {{.kind = Kind::kInt, .ints = {&x, 1}}};
          },
          [](const std::vector<int64_t>& x) -> Flat {
            return {{.kind = Kind::kInt, .is_list = true, .ints = SpanOf(x)}};
          },
          [](const double& x) -> Flat {
            return {{.kind = Kind::kFloat, .floats = {&x, 1}}};
          },
          [](const std::vector<double>& x) -> Flat {
            return {
                {.kind = Kind::kFloat, .is_list = true, .floats = SpanOf(x)}};
          },
          [](const std::string& x) -> Flat {
            return {{.kind = Kind::kString, .string = SpanOf(x)}};
          },
          [&](const SymInt& x) { return of_sizes({x}, /*is_list=*/false); },
          [&](const Shape& x) { return of_sizes(x, /*is_list=*/true); },
          [](const auto&) -> Flat { return std::nullopt; }},
      value);
  if (!flat) {
    return Unsupported("attribute \"", name, "\" is of the kind ",
                       KindName(value), ", which the C++ interface lacks");
  }
  flat->name = SpanOf(name);
  return *flat;
}

polyloom::Attribute ToAttribute(const Attribute& flat) {
  const auto one_or_all = [&](auto list) -> polyloom::Attribute {
    if (flat.is_list) return list;
    return list.at(0);
  };
  switch (flat.kind) {
    case Kind::kInt:
      return one_or_all(std::vector(flat.ints.begin(), flat.ints.end()));
    case Kind::kFloat:
      return one_or_all(std::vector(flat.floats.begin(), flat.floats.end()));
    case Kind::kSize:
      return one_or_all(ToShape(flat.sizes));
    case Kind::kString:
      break;
  }
  return std::string(ViewOf(flat.string));
}

// Gathers what a definition replies.
struct Outcome {
  Reply AsReply() {
    return {.context = this,
            .object =
                [](void* to, Object* object) {
                  auto& outcome = *static_cast<Outcome*>(to);
                  outcome.Add(TensorIn(outcome.scope, object));
                },
            .error =
                [](void* to, Text message) {
                  static_cast<Outcome*>(to)->Add(Invalid(ViewOf(message)));
                }};
  }

  void Add(absl::StatusOr<Tensor> result) {
    status.Update(result.status());
    if (result.ok()) results.push_back(*std::move(result));
  }

  const Scope& scope;
  std::vector<Tensor> results;
  absl::Status status;
};

}  // namespace

ScopedTensor::ScopedTensor(Tensor tensor, std::shared_ptr<const Scope> scope)
    : tensor(std::move(tensor)),
      scope(std::move(scope)),
      shape(ToSizes(this->tensor.shape())) {}

Size ToSize(const SymInt& size) {
  if (const std::optional<int64_t> value = size.AsConstant()) {
    return {.value = *value};
  }
  const auto less = [](const SymInt& a, const SymInt& b) {
    return std::is_lt(Compare(a, b));
  };
  static absl::NoDestructor<std::set<SymInt, decltype(less)>> formulas;
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  return {.formula = &*formulas->insert(size).first};
}

Shape ToShape(Span<Size> sizes) {
  Shape shape;
  for (const auto& [value, formula] : sizes) {
    shape.push_back(formula != nullptr ? *static_cast<const SymInt*>(formula)
                                       : SymInt(value));
  }
  return shape;
}

Attributes ToAttributes(Span<Attribute> flat) {
  Attributes attributes;
  for (const Attribute& attribute : flat) {
    attributes.Set(std::string(ViewOf(attribute.name)), ToAttribute(attribute));
  }
  return attributes;
}

absl::StatusOr<Tensor> TensorIn(const Scope& scope, Object* object) {
  const auto& held = std::get<ScopedTensor>(object->value);
  if (held.scope.get() == &scope && scope.is_open) return held.tensor;
  return Invalid(
      "a tensor is used outside the graph or definition that it belongs to");
}

Results Run(Definition definition, const Operands& inputs,
            const Attributes& attributes, bool expands_calls) {
  std::list<std::vector<Size>> sizes;
  std::vector<Attribute> flat;
  for (const auto& [name, value] : attributes.entries()) {
    ASSIGN_OR_RETURN(flat.emplace_back(),
                     Flatten(name, value, sizes.emplace_back()));
  }
  const auto scope = std::make_shared<Scope>();
  scope->expands_calls = expands_calls;
  std::vector<Object*> objects;
  objects.reserve(inputs.size());
  for (const std::optional<Tensor>& input : inputs) {
    objects.push_back(input ? New<ScopedTensor>(*input, scope) : nullptr);
  }
  Outcome outcome{.scope = *scope};
  definition.define(definition.context, SpanOf(objects), SpanOf(flat),
                    outcome.AsReply());
  scope->is_open = false;
  RETURN_IF_ERROR(outcome.status);
  return std::move(outcome.results);
}

}  // namespace polyloom::boundary
