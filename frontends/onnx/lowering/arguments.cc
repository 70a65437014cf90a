#include "frontends/onnx/lowering/arguments.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/base/no_destructor.h"
#include "absl/log/check.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "frontends/onnx/lowering/fold.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"

namespace polyloom::onnx {
namespace {

std::string_view Unmarked(std::string_view parameter) {
  return parameter.substr(0, parameter.find_first_of("!?*-"));
}

template <typename T>
absl::StatusOr<T> Only(std::string_view input,
                       absl::StatusOr<std::vector<T>> elements) {
  RETURN_IF_ERROR(elements.status());
  if (elements->size() == 1) return elements->front();
  return Invalid("its input '", input, "' must have one element, not ",
                 elements->size());
}

absl::Status DependsOnSizes(std::string_view input) {
  return Unsupported("its input '", input, "' depends on a dynamic dimension ",
                     "in a way that is not supported; fix it with --dim");
}

absl::Status StartOver() { return absl::AbortedError("assumptions changed"); }

}  // namespace

Arguments::Arguments(Evaluator& evaluator, const Scope& scope,
                     const GraphNode& node, const Lowering& lowering,
                     std::vector<Value> inputs,
                     const std::set<std::string_view>& sources,
                     Builder& builder, Body& body)
    : evaluator_(evaluator),
      scope_(scope),
      node_(node),
      lowering_(lowering),
      parameters_(absl::StrSplit(lowering.inputs, ' ', absl::SkipEmpty())),
      inputs_(std::move(inputs)),
      sources_(sources),
      builder_(builder),
      body_(body),
      attributes_(AttributesOf(node, scope)) {}

absl::Status Arguments::CheckInputs() const {
  if (inputs_.size() > parameters_.size() && !lowering_.inputs.ends_with('*')) {
    return Invalid("it has ", inputs_.size(), " inputs, but takes at most ",
                   parameters_.size());
  }
  for (const std::string_view parameter : parameters_) {
    if (parameter.find_first_of("?-") == std::string_view::npos &&
        !Given(Unmarked(parameter))) {
      return Invalid("its input '", Unmarked(parameter), "' is missing");
    }
  }
  return absl::OkStatus();
}

bool Arguments::Wants(size_t output) const {
  return output < output_count() && !node_.outputs[output].empty();
}

const Value& Arguments::value(std::string_view input) const {
  static const absl::NoDestructor<Value> kAbsent;
  const size_t position =
      std::ranges::find(parameters_, input, Unmarked) - parameters_.begin();
  CHECK_LT(position, parameters_.size()) << input;
  return position < inputs_.size() ? inputs_[position] : *kAbsent;
}

bool Arguments::Given(std::string_view input) const {
  return value(input).As<Value::Absent>() == nullptr;
}

Tensor Arguments::Read(const Value& value) const {
  return evaluator_.Read(builder_, value);
}

Tensor Arguments::Widened(const Value& value) const {
  if (lowering_.widens_halves && value.unrounded) {
    return builder_.Read(*value.unrounded);
  }
  const Tensor x = Read(value);
  return lowering_.widens_halves ? Cast(x, polyloom::Widened(x.dtype())) : x;
}

Tensor Arguments::operator[](std::string_view input) const {
  return Widened(value(input));
}

Tensor Arguments::x() const { return (*this)[Unmarked(parameters_.front())]; }

std::optional<Tensor> Arguments::Optional(std::string_view input) const {
  return Given(input) ? std::optional((*this)[input]) : std::nullopt;
}

std::vector<Tensor> Arguments::All() const {
  std::vector<Tensor> tensors;
  tensors.reserve(inputs_.size());
  for (const Value& input : inputs_) tensors.push_back(Widened(input));
  return tensors;
}

absl::StatusOr<std::vector<Scalar>> Arguments::Known(
    std::string_view input) const {
  const Value& given = value(input);
  if (const auto* formulas = given.As<Value::Symbolic>()) {
    return formulas->elements;
  }
  std::vector<Scalar> elements;
  if (const auto* constant = given.As<Value::Constant>()) {
    for (int64_t i = 0; i < constant->array.size(); ++i) {
      elements.push_back(Scalar::Of(constant->array.At(i)));
    }
  }
  if (given.IsKnown() || !Given(input) || Product(Read(given).shape()) == 0) {
    return elements;
  }
  evaluator_.assumptions().FixValues(given.sources);
  std::vector<std::string> names;
  for (const std::string_view name : given.sources) {
    names.push_back(Quoted(name));
  }
  return Unsupported(
      "its input '", input, "' must be known when compiling, but ",
      names.empty() ? "is computed in each call"
                    : "depends on the values of " + absl::StrJoin(names, ", "));
}

absl::StatusOr<Shape> Arguments::KnownSizes(std::string_view input) const {
  ASSIGN_OR_RETURN(const std::vector<Scalar> elements, Known(input));
  Shape sizes;
  for (const Scalar& element : elements) {
    if (IsFloat(element.dtype())) {
      return Invalid("its input '", input, "' must hold integers");
    }
    const std::optional<SymInt> size = AsSize(element);
    if (!size) return DependsOnSizes(input);
    sizes.push_back(*size);
  }
  return sizes;
}

absl::StatusOr<Ints> Arguments::KnownInts(std::string_view input) const {
  ASSIGN_OR_RETURN(const Shape sizes, KnownSizes(input));
  std::optional<Ints> numbers = StaticShape(sizes);
  if (!numbers) return DependsOnSizes(input);
  return *std::move(numbers);
}

absl::StatusOr<std::vector<double>> Arguments::KnownReals(
    std::string_view input) const {
  ASSIGN_OR_RETURN(const std::vector<Scalar> elements, Known(input));
  std::vector<double> numbers;
  for (const Scalar& element : elements) {
    if (element.op() != ScalarOp::kLiteral) return DependsOnSizes(input);
    numbers.push_back(element.literal().AsDouble());
  }
  return numbers;
}

absl::StatusOr<SymInt> Arguments::KnownSize(std::string_view input) const {
  return Only(input, KnownSizes(input));
}

absl::StatusOr<int64_t> Arguments::KnownInt(std::string_view input) const {
  return Only(input, KnownInts(input));
}

absl::StatusOr<double> Arguments::KnownReal(std::string_view input) const {
  return Only(input, KnownReals(input));
}

absl::StatusOr<Ints> Arguments::AttributeOrInput(std::string_view name) {
  if (Given(name)) return KnownInts(name);
  return List(name, Ints());
}

const NodeAttribute* Arguments::Take(std::string_view name, bool is_required) {
  read_.emplace(name);
  const auto found = attributes_.find(name);
  if (found != attributes_.end()) return found->second;
  if (is_required) {
    wrong_attribute_.Update(Invalid("attribute '", name, "' is missing"));
  }
  return nullptr;
}

void Arguments::NoteWrongKind(std::string_view name) {
  const auto* why = std::get_if<absl::Status>(attributes_.find(name)->second);
  wrong_attribute_.Update(
      At("attribute " + Quoted(name),
         why != nullptr ? *why : Invalid("it is of the wrong kind")));
}

absl::Status Arguments::CheckAllWereRead() const {
  for (const auto& [name, value] : attributes_) {
    if (read_.contains(name)) continue;
    return Unsupported("attribute ", Quoted(name), " is not supported");
  }
  return absl::OkStatus();
}

int64_t Arguments::Int(std::string_view name, std::optional<int64_t> absent) {
  return Get(name, absent);
}

double Arguments::Real(std::string_view name, std::optional<double> absent) {
  return Get(name, absent);
}

bool Arguments::Flag(std::string_view name, bool absent) {
  return Int(name, absent ? 1 : 0) != 0;
}

Ints Arguments::List(std::string_view name, std::optional<Ints> absent) {
  return Get(name, std::move(absent));
}

std::string Arguments::Text(std::string_view name,
                            std::optional<std::string> absent) {
  return Get(name, std::move(absent));
}

std::string Arguments::Choice(std::string_view name,
                              const std::vector<std::string>& choices) {
  std::string given = Text(name, choices.front());
  if (std::ranges::count(choices, given) > 0) return given;
  wrong_attribute_.Update(Unsupported("attribute '", name, "' is ",
                                      Quoted(given), ", and not one of ",
                                      absl::StrJoin(choices, ", ")));
  return choices.front();
}

void Arguments::AllowOnly(std::string_view name, int64_t supported) {
  const int64_t given = Int(name, supported);
  if (given == supported) return;
  wrong_attribute_.Update(Unsupported("attribute '", name, "' is ", given,
                                      ", and only ", supported,
                                      " is supported"));
}

absl::Status Arguments::Require(const Predicate& condition,
                                std::string message) const {
  if (condition.always()) return absl::OkStatus();
  if (!scope_.is_conditional) {
    if (condition.never()) return Invalid(message);
    evaluator_.assumptions().Restrict(condition);
    if (evaluator_.assumptions().is_revised()) return StartOver();
  }
  return builder_.Require({builder_, {}, Scalar::Holds(condition)},
                          std::move(message));
}

absl::Status Arguments::RequireEqual(const SymInt& a, const SymInt& b) const {
  if (a == b) return absl::OkStatus();
  if (!scope_.is_conditional) evaluator_.assumptions().Equate(a, b);
  if (evaluator_.assumptions().is_revised()) return StartOver();
  return Require(LessEqual(a, b) && LessEqual(b, a),
                 absl::StrCat("the sizes ", a, " and ", b, " must be equal"));
}

Tensor Arguments::Conform(const Tensor& x, int64_t axis,
                          const SymInt& size) const {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int conformed, ResolveAxis(axis, x.rank()));
  const SymInt& own = x.shape()[conformed];
  // The operator has the better message for two numbers that differ.
  if (own == size || (own.AsConstant() && size.AsConstant())) return x;
  RETURN_IF_ERROR(RequireEqual(own, size));
  Shape shape = x.shape();
  shape[conformed] = size;
  // What follows a failed check still runs.
  return builder_.Compute(shape, [&](const Indices& indices) {
    return Guard(Less(indices[conformed], own), x(indices),
                 LiteralLike(x.element(), 0));
  });
}

std::vector<Tensor> Arguments::Aligned(std::vector<Tensor> tensors,
                                       int last) const {
  Shape sizes;  // From the last axis backward.
  for (Tensor& x : tensors) {
    sizes.resize(std::max(sizes.size(), x.shape().size()), 1);
    for (int back = last; back < x.rank(); ++back) {
      const SymInt size = x.shape().rbegin()[back];
      if (sizes[back] == 1) sizes[back] = size;
      if (size != 1) x = Conform(x, -1 - back, sizes[back]);
    }
  }
  return tensors;
}

Values Arguments::Run(const Graph& graph, std::vector<Value> inputs,
                      Body& body) const {
  return evaluator_.Run(
      graph, std::move(inputs),
      {.outer = &scope_,
       .opset = scope_.opset,
       .attributes = scope_.attributes,
       .prefix = scope_.prefix,
       .is_conditional = scope_.is_conditional || &body != &body_},
      body);
}

Value Arguments::Data(const Tensor& view) const {
  if (!view.ok()) return {view.status()};
  return {View{view.element().memlet(), view.shape()}, sources_};
}

}  // namespace polyloom::onnx
