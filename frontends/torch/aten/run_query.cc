// Calls that go between tensors and Python values, and assertions.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "frontends/torch/aten/builtins.h"
#include "frontends/torch/aten/evaluator.h"
#include "frontends/torch/aten/numbers.h"
#include "frontends/torch/aten/promotion.h"
#include "frontends/torch/aten/strides.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;

struct Query {
  // None if the argument is left out.
  const Argument& operator[](const std::string& name) const {
    static const absl::NoDestructor<Argument> kNone;
    return values.contains(name) ? values.at(name) : *kNone;
  }
  bool has(const std::string& name) const {
    return (*this)[name].As<Argument::None>() == nullptr;
  }
  std::string text(const std::string& name, const std::string& fallback) const {
    const auto* given = (*this)[name].As<std::string>();
    return given != nullptr ? *given : fallback;
  }

  Evaluator& evaluator;
  const AtenCall& call;
  std::map<std::string, Argument> values;
  // The first argument, and its elements.
  Argument subject;
  Tensor x;
};

template <typename Kind>
Values One(Kind value) {
  return List{Argument{std::move(value)}};
}

List ListOf(const Shape& sizes) {
  List list;
  for (const SymInt& size : sizes) list.push_back({size});
  return list;
}

// The entry for the argument `dim`, or all if there is none.
Values Pick(const Query& q, const Shape& sizes) {
  if (!q.has("dim")) return ListOf(sizes);
  ASSIGN_OR_RETURN(Argument size,
                   ApplyBuiltin("getitem", {{ListOf(sizes)}, q["dim"]}));
  return One(std::move(size));
}

Values Size(const Query& q) { return Pick(q, q.x.shape()); }
Values Rank(const Query& q) { return One(SymInt(q.x.rank())); }
Values Count(const Query& q) { return One(Product(q.x.shape())); }
Values TypeOf(const Query& q) { return One(SymInt(ScriptCode(q.x.dtype()))); }
Values HoldsFloats(const Query& q) { return One(IsFloat(q.x.dtype())); }

// Operators ignore a device, so it can be passed on but not looked at.
Values Device(const Query& /*unused*/) {
  return One(Unsupported("a program cannot depend on its device"));
}

Values Length(const Query& q) {
  if (q.x.rank() == 0) return Invalid("a tensor of rank 0 has no length");
  return One(q.x.shape()[0]);
}

absl::StatusOr<TensorMeta> LayoutOf(const Query& q) {
  const auto* tensor = q.subject.As<Handle>();
  const absl::Status unknown = Unsupported("the strides are not known");
  if (tensor == nullptr || !q.evaluator.heap().KnowsStrides(*tensor)) {
    return unknown;
  }
  q.evaluator.heap().strides().Observe(tensor->name);
  TensorMeta meta = q.evaluator.heap().MetaOf(*tensor);
  const auto translate = [&](SymInt& size) {
    const std::optional<SymInt> ours = q.evaluator.Translate(size);
    size = ours.value_or(0);
    return ours.has_value();
  };
  if (!std::ranges::all_of(meta.strides, translate)) return unknown;
  if (translate(meta.offset)) return meta;
  // A slice by an item has an offset that PyTorch only gave a name.
  const TensorMeta ours = RowMajorMeta(q.x);
  if (!std::ranges::equal(ours.strides, meta.strides, {}, Typical, Typical)) {
    return unknown;
  }
  meta.offset = ours.offset;
  return meta;
}

Values Stride(const Query& q) {
  ASSIGN_OR_RETURN(const TensorMeta meta, LayoutOf(q));
  return Pick(q, meta.strides);
}

Values Offset(const Query& q) {
  ASSIGN_OR_RETURN(const TensorMeta meta, LayoutOf(q));
  return One(meta.offset);
}

absl::Status Require(const Query& q, std::string_view comparison,
                     const List& operands, std::string message) {
  ASSIGN_OR_RETURN(const Argument holds, ApplyBuiltin(comparison, operands));
  return q.evaluator.builder().Require(q.evaluator.Read(holds),
                                       std::move(message));
}

Values Item(const Query& q) {
  if (IsNumber(q.subject)) return One(q.subject);
  const std::optional<SymInt> recorded =
      q.call.results.empty() ? std::nullopt
                             : q.evaluator.RecordedInteger(q.call.results[0]);
  const std::optional<SymInt> known =
      recorded ? q.evaluator.Translate(*recorded) : std::nullopt;
  if (!known || !IsInteger(q.x.dtype())) {
    ASSIGN_OR_RETURN(
        Argument item,
        q.evaluator.Item(q.x, recorded ? recorded->Bounds() : Interval()));
    return One(std::move(item));
  }
  const Tensor element = Cast(Reshape(q.x, {}), DType::kInt64);
  RETURN_IF_ERROR(element.status());
  RETURN_IF_ERROR(Require(q, "eq", {{element.element()}, {*known}},
                          absl::StrCat("the item must be ", *known)));
  return One(*known);
}

template <DType kType>
Values ItemAs(const Query& q) {
  ASSIGN_OR_RETURN(Argument item, q.evaluator.Item(Cast(q.x, kType)));
  return One(std::move(item));
}

// `data` is a number, or nested lists of them.
Tensor FromData(Evaluator& evaluator, const Argument& data) {
  const auto* list = data.As<List>();
  if (list == nullptr) return evaluator.Read(data);
  if (list->empty()) {
    return evaluator.builder().Fill({0}, Literal::Float(DType::kFloat64, 0));
  }
  std::vector<Tensor> parts;
  for (const Argument& element : *list) {
    parts.push_back(Unsqueeze(FromData(evaluator, element), 0));
  }
  return Concatenate(parts, 0);
}

Values MakeTensor(const Query& q) {
  const bool keeps_type = q.has("a");
  Tensor x = FromData(q.evaluator, q[keeps_type   ? "a"
                                     : q.has("t") ? "t"
                                                  : "data"]);
  if (const auto* dtype = q["dtype"].As<DType>()) {
    x = Convert(x, *dtype);
  } else if (IsFloat(x.dtype()) && !keeps_type) {
    x = Convert(x, DType::kFloat32);
  }
  x = q.evaluator.builder().Materialize(x);
  RETURN_IF_ERROR(x.status());
  return One(q.evaluator.heap().Allocate(x, RowMajorMeta(x)));
}

Values AreEqual(const Query& q) {
  const Tensor other = q.evaluator.Read(q["other"]);
  RETURN_IF_ERROR(other.status());
  ASSIGN_OR_RETURN(
      Argument same,
      ApplyBuiltin("eq", {{ListOf(q.x.shape())}, {ListOf(other.shape())}}));
  if (AreSame(same, {false})) return One(false);
  const DType dtype = PromoteTypes(q.x.dtype(), other.dtype());
  const Tensor equal =
      Elementwise(ScalarOp::kEq, {Cast(q.x, dtype), Cast(other, dtype)});
  ASSIGN_OR_RETURN(const Argument all,
                   q.evaluator.Item(Reduce(Combiner::kMin, equal,
                                           TrailingAxes(equal.rank()))));
  ASSIGN_OR_RETURN(same, ApplyToNumbers("and", {same, all}));
  return One(std::move(same));
}

// After `assert item <= n`, the item can size a tensor.
void NoteUpperBound(Evaluator& evaluator, const Scalar& holds) {
  if (holds.op() != ScalarOp::kLe && holds.op() != ScalarOp::kLt) return;
  const Scalar& item = holds.operands()[0];
  const Scalar& most = holds.operands()[1];
  if (item.op() != ScalarOp::kIndex || most.op() != ScalarOp::kIndex) return;
  const Symbol* symbol = item.index().AsSymbol();
  if (symbol == nullptr || evaluator.IsInputSize(item.index()) ||
      !evaluator.IsInputSize(most.index())) {
    return;
  }
  evaluator.state().bounded[symbol->name] = Min(item.index(), most.index());
}

Values Assert(const Query& q) {
  RETURN_IF_ERROR(q.evaluator.builder().Require(
      q.x, q.text("assert_msg", "an assertion failed")));
  NoteUpperBound(q.evaluator, q.x.element());
  return List();
}

Values ConstrainRange(const Query& q) {
  const std::string message = "a value is outside the range given for it";
  if (q.has("min") || q.call.op.ends_with("for_size")) {
    const Argument least = q.has("min") ? q["min"] : Argument{SymInt(0)};
    RETURN_IF_ERROR(Require(q, "ge", {q.subject, least}, message));
  }
  if (q.has("max")) {
    RETURN_IF_ERROR(Require(q, "le", {q.subject, q["max"]}, message));
  }
  return List();
}

// Devices mean nothing to the compiled program. Strides hold if the inputs have
// those of the examples.
Values AssertMetadata(const Query& q) {
  if (const auto* tensor = q.subject.As<Handle>(); tensor && q.has("stride")) {
    q.evaluator.heap().strides().Observe(tensor->name);
  }
  if (q.has("dtype") && !AreSame(q["dtype"], {q.x.dtype()})) {
    return Invalid("a ", Name(q.x.dtype()), " is asserted to be another type");
  }
  if (q.has("size")) {
    RETURN_IF_ERROR(Require(q, "eq", {{ListOf(q.x.shape())}, q["size"]},
                            "a tensor lacks its asserted shape"));
  }
  return List();
}

Values Raise(const Query& q) {
  return absl::AbortedError(q.text("msg", "an exception is raised"));
}

struct Handler {
  std::string_view subject;  // The name of the first parameter.
  Values (*run)(const Query&);
};

const std::map<std::string_view, Handler>& Handlers() {
  static const absl::NoDestructor<std::map<std::string_view, Handler>> kAll({
      {"size", {"self", Size}},
      {"size.int", {"self", Size}},
      {"sym_size", {"self", Size}},
      {"sym_size.int", {"self", Size}},
      {"dim", {"self", Rank}},
      {"numel", {"self", Count}},
      {"sym_numel", {"self", Count}},
      {"len.Tensor", {"t", Length}},
      {"dtype", {"a", TypeOf}},
      {"device", {"a", Device}},
      {"is_floating_point", {"self", HoldsFloats}},
      {"stride.int", {"self", Stride}},
      {"sym_stride.int", {"self", Stride}},
      {"sym_storage_offset", {"self", Offset}},

      {"item", {"self", Item}},
      {"_local_scalar_dense", {"self", Item}},
      {"ScalarImplicit", {"a", Item}},
      {"is_nonzero", {"self", ItemAs<DType::kBool>}},
      {"Bool.Tensor", {"a", ItemAs<DType::kBool>}},
      {"Int.Tensor", {"a", ItemAs<DType::kInt64>}},
      {"IntImplicit", {"a", ItemAs<DType::kInt64>}},
      {"Float.Tensor", {"a", ItemAs<DType::kFloat64>}},
      {"FloatImplicit", {"a", ItemAs<DType::kFloat64>}},
      {"equal", {"self", AreEqual}},

      {"tensor", {"", MakeTensor}},
      {"tensor.bool", {"", MakeTensor}},
      {"tensor.int", {"", MakeTensor}},
      {"tensor.float", {"", MakeTensor}},
      {"NumToTensor.bool", {"", MakeTensor}},
      {"NumToTensor.Scalar", {"", MakeTensor}},

      {"_assert_scalar", {"self", Assert}},
      {"_assert_async", {"self", Assert}},
      {"_assert_async.msg", {"self", Assert}},
      {"sym_constrain_range", {"size", ConstrainRange}},
      {"sym_constrain_range_for_size", {"size", ConstrainRange}},
      {"_assert_tensor_metadata", {"a", AssertMetadata}},
      {"RaiseException", {"", Raise}},
  });
  return *kAll;
}

Values Run(const Handler& handler, Query q) {
  for (const auto& [name, argument] : q.call.arguments) {
    ASSIGN_OR_RETURN(q.values[name], q.evaluator.Resolve(argument));
  }
  if (!handler.subject.empty()) {
    q.subject = q[std::string(handler.subject)];
    q.x = q.evaluator.Read(q.subject);
    RETURN_IF_ERROR(q.x.status());
  }
  return handler.run(q);
}

}  // namespace

std::vector<std::string_view> QueryNames() {
  std::vector<std::string_view> names;
  for (const auto& [name, handler] : Handlers()) names.push_back(name);
  return names;
}

std::optional<Values> RunQuery(Evaluator& evaluator, const AtenCall& call) {
  const auto found = Handlers().find(call.op);
  if (found == Handlers().end()) return std::nullopt;
  return Run(found->second, {.evaluator = evaluator,
                             .call = call,
                             .x = Invalid("it takes no tensor")});
}

}  // namespace polyloom::torch
