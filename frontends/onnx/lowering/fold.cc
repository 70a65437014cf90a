#include "frontends/onnx/lowering/fold.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "sdfg/builder/views.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/traverse.h"

namespace polyloom::onnx {
namespace {

using enum ScalarOp;

constexpr int64_t kMostConstants = 1024;
constexpr int64_t kMostFormulas = 32;
// In characters, roughly. Each node that uses a formula twice doubles it.
constexpr int64_t kLongestFormula = 1 << 15;

bool IsSmall(const Shape& shape) {
  const SymInt count = Product(shape);
  return count.valid() && count.Bounds().max <= kMostConstants;
}

// Takes the length of `formula` from `room`, and says whether it fitted.
bool Fits(const Scalar& formula, int64_t& room) {
  constexpr int64_t kLengthOfOperation = 8;
  constexpr size_t kMostFactors = 64;
  const auto is_long = [](const Term& term) {
    return term.factors.size() > kMostFactors;
  };
  if (formula.op() == kIndex &&
      std::ranges::any_of(formula.index().terms(), is_long)) {
    return false;
  }
  room -= formula.op() == kIndex ? std::ssize(formula.index().ToString())
                                 : kLengthOfOperation;
  return room >= 0 &&
         std::ranges::all_of(formula.operands(), [&](const Scalar& operand) {
           return Fits(operand, room);
         });
}

// Copies containers of one graph to another, as memlets name them.
class Extract {
 public:
  explicit Extract(const Sdfg& whole) : whole_(whole) {}

  void Append(Node node) {
    EditEachMemlet(node, [&](Memlet& memlet, Access) { Redirect(memlet); });
    part_.body.push_back(std::move(node));
  }

  absl::Status Output(const Tensor& x) {
    const Scalar element = Rewrite(x.element(), [&](const Scalar& node) {
      if (node.op() != kRead) return node;
      Memlet memlet = node.memlet();
      Redirect(memlet);
      return Scalar::Read(std::move(memlet), node.dtype());
    });
    Builder builder(part_);
    return builder.Output("result", {builder, x.shape(), element});
  }

  const Sdfg& part() const { return part_; }

 private:
  void Redirect(Memlet& memlet) {
    const ContainerId id = memlet.container;
    if (!copies_.contains(id)) {
      copies_[id] = whole_[id].role == Role::kConstant
                        ? part_.AddConstant("constant", whole_.ArrayOf(id))
                        : part_.Add(whole_[id]);
    }
    memlet.container = copies_[id];
  }

  const Sdfg& whole_;
  Sdfg part_;
  absl::flat_hash_map<ContainerId, ContainerId> copies_;
};

// `formula` has neither reads nor symbols.
Scalar Evaluated(const Scalar& formula) {
  Sdfg sdfg;
  Builder builder(sdfg);
  builder.Output("result", {builder, {}, formula}).IgnoreError();
  const absl::StatusOr<std::vector<Array>> results = Interpret(sdfg, {});
  return results.ok() ? Scalar::Of(results->front().At(0)) : formula;
}

SymInt IsPositive(const SymInt& x) { return Max(Min(x, 1), 0); }
SymInt IsNonZero(const SymInt& x) { return IsPositive(x) + IsPositive(-x); }

std::optional<SymInt> Combine(ScalarOp op, const Shape& x, bool are_bools) {
  const bool is_natural =
      x.front().Bounds().min >= 0 && x.back().Bounds().min > 0;
  // clang-format off
  switch (op) {
    case kNeg: return -x[0];
    case kAbs: return Max(x[0], -x[0]);
    case kAdd: return x[0] + x[1];
    case kSub: return x[0] - x[1];
    case kMul: return x[0] * x[1];
    case kMin: return Min(x[0], x[1]);
    case kMax: return Max(x[0], x[1]);
    case kEq: return 1 - IsNonZero(x[0] - x[1]);
    case kNe: return IsNonZero(x[0] - x[1]);
    case kLt: return IsPositive(x[1] - x[0]);
    case kLe: return 1 - IsPositive(x[0] - x[1]);
    case kSelect: return x[0] * x[1] + (1 - x[0]) * x[2];
    default: break;
  }
  // clang-format on
  if (op == kDiv && x[1].Bounds().min > 0) {  // It rounds toward zero.
    return FloorDiv(Max(x[0], 0), x[1]) - FloorDiv(Max(-x[0], 0), x[1]);
  }
  if (op == kRem && is_natural) return Mod(x[0], x[1]);
  if (!are_bools) return std::nullopt;
  if (op == kNot) return 1 - x[0];
  if (op == kAnd) return Min(x[0], x[1]);
  if (op == kOr) return Max(x[0], x[1]);
  return op == kXor ? std::optional(IsNonZero(x[0] - x[1])) : std::nullopt;
}

// Exporters scale and divide sizes as floats. With short binary fractions, as
// in floor(size * 1.5), float32 is exact for sizes up to a million.
struct Fraction {
  SymInt numerator;
  SymInt denominator = 1;  // A positive constant.
};

std::optional<Fraction> AsQuotient(const Scalar& x);

std::optional<Fraction> AsFraction(const Scalar& x) {
  constexpr double kFinest = 16;
  if (IsHalf(x.dtype())) return std::nullopt;
  if (!IsFloat(x.dtype())) {
    const std::optional<SymInt> size = AsSize(x);
    return size ? std::optional(Fraction{*size}) : std::nullopt;
  }
  if (x.op() == kLiteral) {
    const double parts = x.literal().AsDouble() * kFinest;
    if (parts != std::round(parts) || std::abs(parts) > 0x1p24) return {};
    return Fraction{std::llround(parts), std::llround(kFinest)};
  }
  if (x.op() == kCast) return AsFraction(x.operands()[0]);
  if (x.op() == kFloor || x.op() == kCeil) {
    const std::optional<Fraction> a = AsQuotient(x.operands()[0]);
    if (!a) return std::nullopt;
    return Fraction{x.op() == kFloor ? FloorDiv(a->numerator, a->denominator)
                                     : CeilDiv(a->numerator, a->denominator)};
  }
  if (x.op() != kAdd && x.op() != kSub && x.op() != kMul) return std::nullopt;
  const std::optional<Fraction> a = AsFraction(x.operands()[0]);
  const std::optional<Fraction> b = AsFraction(x.operands()[1]);
  if (!a || !b) return std::nullopt;
  const SymInt denominator = a->denominator * b->denominator;
  if (x.op() == kMul) return Fraction{a->numerator * b->numerator, denominator};
  const SymInt added = x.op() == kAdd ? b->numerator : -b->numerator;
  return Fraction{a->numerator * b->denominator + added * a->denominator,
                  denominator};
}

// A quotient is not exact, but rounds to the right whole number.
std::optional<Fraction> AsQuotient(const Scalar& x) {
  if (x.op() != kDiv) return AsFraction(x);
  const std::optional<Fraction> a = AsFraction(x.operands()[0]);
  const std::optional<Fraction> b = AsFraction(x.operands()[1]);
  if (!a || !b || b->numerator.AsConstant().value_or(0) <= 0) return {};
  return Fraction{a->numerator * b->denominator, a->denominator * b->numerator};
}

std::optional<SymInt> CastAsSize(const Scalar& x, DType dtype) {
  if (IsFloat(x.dtype())) {
    const std::optional<Fraction> exact = AsQuotient(x);
    if (!exact || dtype == DType::kBool) return std::nullopt;
    return Combine(kDiv, {exact->numerator, exact->denominator}, false);
  }
  const std::optional<SymInt> size = AsSize(x);
  return size && dtype == DType::kBool ? IsNonZero(*size) : size;
}

std::optional<SymInt> OperationAsSize(const Scalar& formula) {
  if (formula.op() == kIndex) return formula.index();
  if (formula.op() == kCast) {
    return CastAsSize(formula.operands()[0], formula.dtype());
  }
  Shape operands;
  for (const Scalar& operand : formula.operands()) {
    const std::optional<SymInt> size = AsSize(operand);
    if (!size) return std::nullopt;
    operands.push_back(*size);
  }
  if (operands.empty()) return std::nullopt;
  return Combine(formula.op(), operands, formula.dtype() == DType::kBool);
}

// `node` has simplified operands.
Scalar Simplified(const Sdfg& sdfg, const Scalar& node) {
  if (node.op() == kLiteral || node.op() == kHolds) return node;
  if (node.op() == kRead) {
    const Memlet& read = node.memlet();
    const Array& array = sdfg.ArrayOf(read.container);
    const std::optional<int64_t> position =
        sdfg[read.container].Offset(read.subscripts).AsConstant();
    const bool is_known = read.predicate.always() && position &&
                          *position >= 0 && *position < array.size();
    return is_known ? Scalar::Of(array.At(*position)) : node;
  }
  if (const std::optional<SymInt> size = AsSize(node)) {
    const std::optional<int64_t> number = size->AsConstant();
    return number ? Scalar::Of(Literal::Int(node.dtype(), *number))
                  : Cast(Scalar::Index(*size), node.dtype());
  }
  const auto is_literal = [](const Scalar& x) { return x.op() == kLiteral; };
  return std::ranges::all_of(node.operands(), is_literal) ? Evaluated(node)
                                                          : node;
}

}  // namespace

bool ReadsOnlyConstants(const Sdfg& sdfg, const Scalar& formula) {
  return std::ranges::all_of(PostOrder(formula), [&](const Scalar& node) {
    return node.op() != kRead ||
           sdfg[node.memlet().container].role == Role::kConstant;
  });
}

std::optional<std::vector<Array>> FoldToConstants(
    const Sdfg& sdfg, const Body& body, size_t first_own,
    const std::vector<Tensor>& results) {
  const auto is_at_hand = [&](ContainerId id) {
    const Container& container = sdfg[id];
    if (container.role == Role::kFault) return true;
    if (container.role == Role::kInOut) return false;
    if (container.role == Role::kConstant) {
      return body.empty() || IsSmall(container.shape);
    }
    return static_cast<size_t>(id) >= first_own && IsSmall(container.shape);
  };
  for (const Node& node : body) {
    if (!std::ranges::all_of(ContainersOf(node), is_at_hand)) return {};
  }
  for (const Tensor& result : results) {
    if (!IsSmall(result.shape())) return std::nullopt;
    for (const Scalar& node : PostOrder(result.element())) {
      if (node.op() == kRead && !is_at_hand(node.memlet().container)) return {};
    }
  }
  Extract extract(sdfg);
  for (const Node& node : body) extract.Append(node);
  for (const Tensor& result : results) {
    if (!extract.Output(result).ok()) return std::nullopt;
  }
  // It fails on a symbol, and on a fault, which is for a call to report.
  absl::StatusOr<std::vector<Array>> arrays = Interpret(extract.part(), {});
  if (!arrays.ok()) return std::nullopt;
  return *std::move(arrays);
}

std::optional<Value::Symbolic> FoldToFormulas(const Tensor& x) {
  const Sdfg& sdfg = x.builder().sdfg();
  const std::optional<Ints> shape = StaticShape(x.shape());
  const int64_t count = Product(x.shape()).AsConstant().value_or(0);
  if (!shape || count < 1 || count > kMostFormulas ||
      !ReadsOnlyConstants(sdfg, x.element())) {
    return std::nullopt;
  }
  const Tensor flat = Reshape(x, {count});
  Value::Symbolic value{.shape = *shape};
  for (int64_t i = 0; i < count; ++i) {
    value.elements.push_back(Rewrite(
        flat({i}), [&](const Scalar& node) { return Simplified(sdfg, node); }));
    if (int64_t room = kLongestFormula; !Fits(value.elements.back(), room)) {
      return std::nullopt;
    }
  }
  return value;
}

std::optional<SymInt> AsSize(const Scalar& formula) {
  const DType dtype = formula.dtype();
  if (IsFloat(dtype) || dtype == DType::kUint64) return std::nullopt;
  if (formula.op() == kLiteral) return formula.literal().AsInt();
  // Narrower integers may well wrap around.
  if (dtype != DType::kInt64 && dtype != DType::kInt32 &&
      dtype != DType::kBool) {
    return std::nullopt;
  }
  std::optional<SymInt> size = OperationAsSize(formula);
  if (!size || !size->valid()) return std::nullopt;
  const std::optional<int64_t> number = size->AsConstant();
  return number ? Literal::Int(dtype, *number).AsInt() : *size;
}

Value ValueOfSizes(Ints shape, const Shape& sizes) {
  if (const std::optional<Ints> numbers = StaticShape(sizes)) {
    return {Value::Constant{Array::Of(std::move(shape), *numbers), "sizes"}};
  }
  Value::Symbolic value{.shape = std::move(shape)};
  for (const SymInt& size : sizes) {
    const std::optional<int64_t> number = size.AsConstant();
    value.elements.push_back(
        number ? Scalar::Of(Literal::Int(DType::kInt64, *number))
               : Scalar::Index(size));
  }
  return {std::move(value)};
}

Tensor ToTensor(Builder& builder, const Value::Symbolic& value) {
  const int64_t count = std::ssize(value.elements);
  const Tensor flat = builder.Compute({count}, [&](const Indices& position) {
    Scalar element = value.elements.back();
    for (int64_t i = count - 2; i >= 0; --i) {
      element = Guard(LessEqual(position[0], i), value.elements[i], element);
    }
    return element;
  });
  return Reshape(flat, {value.shape.begin(), value.shape.end()});
}

}  // namespace polyloom::onnx
