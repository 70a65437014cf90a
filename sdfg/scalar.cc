#include "sdfg/scalar.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/log/check.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"

namespace polyloom {

struct Scalar::Data {
  ScalarOp op;
  DType dtype;
  std::vector<Scalar> operands;
  std::variant<std::monostate, Literal, SymInt, Predicate, Memlet> leaf;
};

namespace {

// The kinds of type that an operation takes, as a set.
enum Kinds : uint8_t {
  kBools = 1,
  kIntegers = 2,
  kFloats = 4,
  kBits = kBools | kIntegers,
  kNumbers = kIntegers | kFloats,
  kAll = kBools | kNumbers,
};

struct Signature {
  std::string_view name;
  int arity;
  Kinds takes;
};

// In the order of ScalarOp.
constexpr auto kSignatures = std::to_array<Signature>({
    {"literal", 0, kAll},
    {"index", 0, kAll},
    {"holds", 0, kAll},
    {"read", 0, kAll},
    {"cast", 1, kAll},
    {"bitcast", 1, kNumbers},
    {"neg", 1, kNumbers},
    {"abs", 1, kNumbers},
    {"add", 2, kNumbers},
    {"sub", 2, kNumbers},
    {"mul", 2, kNumbers},
    {"div", 2, kNumbers},
    {"rem", 2, kNumbers},
    {"min", 2, kAll},
    {"max", 2, kAll},
    {"sqrt", 1, kFloats},
    {"exp", 1, kFloats},
    {"log", 1, kFloats},
    {"tanh", 1, kFloats},
    {"erf", 1, kFloats},
    {"sin", 1, kFloats},
    {"cos", 1, kFloats},
    {"tan", 1, kFloats},
    {"asin", 1, kFloats},
    {"acos", 1, kFloats},
    {"atan", 1, kFloats},
    {"sinh", 1, kFloats},
    {"cosh", 1, kFloats},
    {"asinh", 1, kFloats},
    {"acosh", 1, kFloats},
    {"atanh", 1, kFloats},
    {"erfc", 1, kFloats},
    {"exp2", 1, kFloats},
    {"flushed_exp2", 1, kFloats},
    {"expm1", 1, kFloats},
    {"log2", 1, kFloats},
    {"log10", 1, kFloats},
    {"log1p", 1, kFloats},
    {"cbrt", 1, kFloats},
    {"floor", 1, kFloats},
    {"ceil", 1, kFloats},
    {"trunc", 1, kFloats},
    {"round", 1, kFloats},
    {"roundaway", 1, kFloats},
    {"atan2", 2, kFloats},
    {"hypot", 2, kFloats},
    {"copysign", 2, kFloats},
    {"nextafter", 2, kFloats},
    {"pow", 2, kFloats},
    {"not", 1, kBits},
    {"and", 2, kBits},
    {"or", 2, kBits},
    {"xor", 2, kBits},
    {"shl", 2, kIntegers},
    {"shr", 2, kIntegers},
    {"join", 2, kNumbers},
    {"dothalves", 2, kIntegers},
    {"dotbytes", 2, kIntegers},
    {"dotmixedbytes", 2, kIntegers},
    {"eq", 2, kAll},
    {"ne", 2, kAll},
    {"lt", 2, kAll},
    {"le", 2, kAll},
    {"select", 3, kAll},
});
static_assert(kSignatures.size() == static_cast<int>(ScalarOp::kSelect) + 1);

const Signature& SignatureOf(ScalarOp op) {
  return kSignatures[static_cast<int>(op)];
}

Kinds KindOf(DType dtype) {
  return IsFloat(dtype) ? kFloats : IsInteger(dtype) ? kIntegers : kBools;
}

absl::StatusOr<DType> ResultType(ScalarOp op, absl::Span<const Scalar> operands,
                                 std::optional<DType> target) {
  const auto [name, arity, takes] = SignatureOf(op);
  if (arity == 0 || std::ssize(operands) != arity) {
    return Invalid(name, " takes ", arity, " operands, not ", operands.size());
  }
  if (op == ScalarOp::kSelect) {
    if (operands[0].dtype() != DType::kBool) {
      return Invalid("select needs a bool, not a ", Name(operands[0].dtype()));
    }
    operands.remove_prefix(1);
  }
  const DType dtype = operands.front().dtype();
  if (operands.back().dtype() != dtype) {
    return Invalid(name, " cannot mix ", Name(dtype), " and ",
                   Name(operands.back().dtype()));
  }
  if ((takes & KindOf(dtype)) == 0) {
    return Invalid(name, " is not defined on ", Name(dtype));
  }
  if (op >= ScalarOp::kEq && op <= ScalarOp::kLe) return DType::kBool;
  if (op == ScalarOp::kJoin) {
    if (ByteSize(dtype) > 2) return Invalid("cannot join two ", Name(dtype));
    return ByteSize(dtype) == 1 ? DType::kUint16 : DType::kUint32;
  }
  if (op >= ScalarOp::kDotHalves && op <= ScalarOp::kDotMixedBytes) {
    if (dtype != DType::kUint32) return Invalid(name, " takes uint32");
    return op == ScalarOp::kDotHalves ? DType::kFloat32 : DType::kInt32;
  }
  if (op != ScalarOp::kCast && op != ScalarOp::kBitcast) return dtype;
  if (!target) return Invalid(name, " needs a result type");
  if (op == ScalarOp::kBitcast &&
      (*target == DType::kBool || ByteSize(*target) != ByteSize(dtype))) {
    return Invalid("cannot bitcast ", Name(dtype), " to ", Name(*target));
  }
  return *target;
}

bool IsPositiveZero(const Scalar& value) {
  return value.op() == ScalarOp::kLiteral &&
         value.literal() == Literal::Int(value.dtype(), 0);
}

// A read that is known not to happen is the zero that it gives.
Scalar ReadOrZero(Memlet memlet, DType dtype) {
  if (memlet.predicate.never()) return Scalar::Of(Literal::Int(dtype, 0));
  return Scalar::Read(std::move(memlet), dtype);
}

Scalar FoldKnownSelect(const Scalar& node) {
  if (node.op() != ScalarOp::kSelect) return node;
  const Scalar& condition = node.operands()[0];
  if (condition.op() != ScalarOp::kHolds) return node;
  if (condition.predicate().always()) return node.operands()[1];
  return condition.predicate().never() ? node.operands()[2] : node;
}

}  // namespace

std::string_view Name(ScalarOp op) { return SignatureOf(op).name; }

std::optional<ScalarOp> ScalarOpNamed(std::string_view name) {
  const auto* found = std::ranges::find(kSignatures, name, &Signature::name);
  if (found == kSignatures.end()) return std::nullopt;
  return static_cast<ScalarOp>(found - kSignatures.begin());
}

int Arity(ScalarOp op) { return SignatureOf(op).arity; }

ScalarOp OpOf(Combiner combiner, DType dtype) {
  if (combiner == Combiner::kMin) return ScalarOp::kMin;
  if (combiner == Combiner::kMax) return ScalarOp::kMax;
  const bool adds = combiner == Combiner::kAdd;
  if (dtype == DType::kBool) return adds ? ScalarOp::kOr : ScalarOp::kAnd;
  return adds ? ScalarOp::kAdd : ScalarOp::kMul;
}

Scalar::Scalar(Data data)
    : node_(std::make_shared<const Data>(std::move(data))) {}

Scalar Scalar::Of(Literal literal) {
  return Scalar({ScalarOp::kLiteral, literal.dtype(), {}, literal});
}

Scalar Scalar::Index(SymInt index) {
  return Scalar({ScalarOp::kIndex, DType::kInt64, {}, std::move(index)});
}

Scalar Scalar::Holds(Predicate predicate) {
  return Scalar({ScalarOp::kHolds, DType::kBool, {}, std::move(predicate)});
}

Scalar Scalar::Read(Memlet memlet, DType dtype) {
  return Scalar({ScalarOp::kRead, dtype, {}, std::move(memlet)});
}

absl::StatusOr<Scalar> Scalar::TryApply(ScalarOp op,
                                        std::vector<Scalar> operands,
                                        std::optional<DType> target) {
  ASSIGN_OR_RETURN(const DType dtype, ResultType(op, operands, target));
  const DType source = operands.back().dtype();
  const bool is_direct = op == ScalarOp::kSelect || op == ScalarOp::kBitcast ||
                         op == ScalarOp::kJoin ||
                         (op == ScalarOp::kCast && (source == DType::kFloat32 ||
                                                    dtype == DType::kFloat32));
  if (is_direct || (!IsHalf(source) && !IsHalf(dtype))) {
    return Scalar({op, dtype, std::move(operands), {}});
  }
  for (Scalar& operand : operands) operand = Cast(operand, DType::kFloat32);
  if (op == ScalarOp::kCast) return Cast(operands[0], dtype);
  return Cast(Apply(op, std::move(operands)), dtype);
}

Scalar Scalar::Apply(ScalarOp op, std::vector<Scalar> operands,
                     std::optional<DType> target) {
  absl::StatusOr<Scalar> result = TryApply(op, std::move(operands), target);
  CHECK_OK(result);
  return *std::move(result);
}

ScalarOp Scalar::op() const { return node_->op; }
DType Scalar::dtype() const { return node_->dtype; }
absl::Span<const Scalar> Scalar::operands() const { return node_->operands; }
const Literal& Scalar::literal() const {
  return std::get<Literal>(node_->leaf);
}
const SymInt& Scalar::index() const { return std::get<SymInt>(node_->leaf); }
const Predicate& Scalar::predicate() const {
  return std::get<Predicate>(node_->leaf);
}
const Memlet& Scalar::memlet() const { return std::get<Memlet>(node_->leaf); }

bool operator==(const Scalar& a, const Scalar& b) {
  using Pair = std::pair<const Scalar::Data*, const Scalar::Data*>;
  absl::flat_hash_set<Pair> seen;
  std::vector<Pair> pending = {{a.node_.get(), b.node_.get()}};
  while (!pending.empty()) {
    const auto [x, y] = pending.back();
    pending.pop_back();
    if (x == y || !seen.emplace(x, y).second) continue;
    if (x->op != y->op || x->dtype != y->dtype || x->leaf != y->leaf) {
      return false;
    }
    for (size_t i = 0; i < x->operands.size(); ++i) {
      pending.emplace_back(x->operands[i].node_.get(),
                           y->operands[i].node_.get());
    }
  }
  return true;
}

Scalar operator+(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(ScalarOp::kAdd, {a, b});
}
Scalar operator-(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(ScalarOp::kSub, {a, b});
}
Scalar operator*(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(ScalarOp::kMul, {a, b});
}
Scalar operator/(const Scalar& a, const Scalar& b) {
  return Scalar::Apply(ScalarOp::kDiv, {a, b});
}

Scalar Select(const Scalar& condition, const Scalar& if_true,
              const Scalar& if_false) {
  return Scalar::Apply(ScalarOp::kSelect, {condition, if_true, if_false});
}

Scalar Cast(const Scalar& value, DType dtype) {
  if (value.dtype() == dtype) return value;
  return Scalar::Apply(ScalarOp::kCast, {value}, dtype);
}

Scalar LiteralLike(const Scalar& like, double value) {
  return Scalar::Of(Literal::Float(like.dtype(), value));
}

std::vector<Scalar> PostOrder(const Scalar& root) {
  ThrowIfCancelled();  // No reader, pass or printer stays away for long.
  std::vector<Scalar> order;
  absl::flat_hash_set<const void*> seen;
  // Each entry is a node, and how many of its operands are done.
  std::vector<std::pair<const Scalar*, size_t>> path = {{&root, 0}};
  while (!path.empty()) {
    auto& [node, done] = path.back();
    if (done == node->operands().size()) {
      order.push_back(*node);
      path.pop_back();
    } else if (const Scalar& next = node->operands()[done++];
               seen.insert(next.identity()).second) {
      path.emplace_back(&next, 0);
    }
  }
  return order;
}

Scalar Rewrite(const Scalar& root,
               absl::FunctionRef<Scalar(const Scalar&)> replace) {
  absl::flat_hash_map<const void*, Scalar> replaced;
  for (const Scalar& node : PostOrder(root)) {
    std::vector<Scalar> operands;
    bool changed = false;
    for (const Scalar& operand : node.operands()) {
      operands.push_back(replaced.at(operand.identity()));
      changed = changed || operands.back().identity() != operand.identity();
    }
    Scalar rebuilt = node;
    if (changed)
      rebuilt = Scalar::Apply(node.op(), std::move(operands), node.dtype());
    replaced.emplace(node.identity(), replace(rebuilt));
  }
  return replaced.at(root.identity());
}

Scalar Substitute(const Scalar& root, const Bindings& bindings) {
  return Rewrite(root, [&](const Scalar& node) {
    switch (node.op()) {
      case ScalarOp::kIndex:
        return Scalar::Index(Substitute(node.index(), bindings));
      case ScalarOp::kHolds:
        return Scalar::Holds(Substitute(node.predicate(), bindings));
      case ScalarOp::kRead:
        return ReadOrZero(Substitute(node.memlet(), bindings), node.dtype());
      default:
        return FoldKnownSelect(node);
    }
  });
}

Scalar Guard(const Predicate& predicate, const Scalar& value,
             const Scalar& otherwise) {
  if (predicate.always()) return value;
  if (predicate.never()) return otherwise;
  Scalar guarded = Rewrite(value, [&](const Scalar& node) {
    if (node.op() != ScalarOp::kRead) return node;
    Memlet memlet = node.memlet();
    memlet.predicate = memlet.predicate && predicate;
    return ReadOrZero(std::move(memlet), node.dtype());
  });
  if (value.op() == ScalarOp::kRead && IsPositiveZero(otherwise)) {
    return guarded;
  }
  return Select(Scalar::Holds(predicate), guarded, otherwise);
}

}  // namespace polyloom
