#include "sdfg/masked.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <initializer_list>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using enum ScalarOp;

bool IsOneOf(const Scalar& node, std::initializer_list<ScalarOp> ops) {
  return std::ranges::count(ops, node.op()) > 0;
}

bool MayRaiseException(const Scalar& node) {
  if (node.operands().empty()) return false;
  const DType source = node.operands().front().dtype();
  if (node.op() == kCast) {
    return IsFloat(source) && node.dtype() != source &&
           node.dtype() != DType::kBool;
  }
  return IsFloat(source) &&
         !IsOneOf(node, {kBitcast, kNeg, kAbs, kCopysign, kEq, kNe});
}

// A value of an operand for which the operation is exact.
double HarmlessOperand(const Scalar& node, size_t position) {
  if (IsOneOf(node, {kDiv, kRem})) return position == 0 ? 0 : 1;
  return IsOneOf(node, {kLog, kLog2, kLog10, kAcos, kAcosh, kPow}) ? 1 : 0;
}

// Whether arithmetic on it and a harmless operand is exact too.
bool IsPlainLiteral(const Scalar& node) {
  return node.op() == kLiteral && std::isnormal(node.literal().AsDouble());
}

class Masker {
 public:
  explicit Masker(const Scalar& mask)
      : mask_(mask), computed_(PostOrder(mask)) {}

  Scalar operator()(const Scalar& node) {
    if (!MayRaiseException(node)) {
      if (IsOneOf(node, {kNeg, kAbs, kCast}) && IsZero(node.operands()[0])) {
        NoteZero(node);
      }
      return node;
    }
    if (std::ranges::count(computed_, node) > 0) return node;

    std::vector<Scalar> operands;
    bool may_keep_literal =
        IsOneOf(node, {kAdd, kSub, kMul, kDiv, kPow, kLt, kLe});
    for (const Scalar& operand : node.operands()) {
      const double harmless = HarmlessOperand(node, operands.size());
      if ((harmless == 0 && IsZero(operand)) ||
          (IsPlainLiteral(operand) && std::exchange(may_keep_literal, false))) {
        operands.push_back(operand);
        continue;
      }
      operands.push_back(
          Select(mask_, operand, LiteralLike(operand, harmless)));
      if (harmless == 0) NoteZero(operands.back());
    }
    const bool first = IsZero(operands.front());
    const bool last = IsZero(operands.back());
    Scalar masked = Scalar::Apply(node.op(), std::move(operands), node.dtype());
    if (node.op() == kMul ? first || last
        : node.op() == kDiv
            ? first
            : first && last && IsOneOf(node, {kAdd, kSub, kSqrt, kCast})) {
      NoteZero(masked);
    }
    return masked;
  }

 private:
  // Whether it is known to be zero where the mask does not hold.
  bool IsZero(const Scalar& node) const {
    return zeros_.contains(node.identity()) ||
           (node.op() == kLiteral && node.literal().AsDouble() == 0);
  }
  void NoteZero(const Scalar& node) { zeros_.insert(node.identity()); }

  const Scalar& mask_;
  const std::vector<Scalar> computed_;
  absl::flat_hash_set<const void*> zeros_;
};

}  // namespace

bool RunsInLanes(const Body& body) {
  return std::ranges::all_of(body, [](const Node& node) {
    const auto* branch = node.As<Branch>();
    return branch == nullptr ? node.As<Tasklet>() != nullptr
                             : RunsInLanes(branch->then_body) &&
                                   RunsInLanes(branch->else_body);
  });
}

Body SubstituteInLanes(Body body, const Bindings& bindings) {
  for (Node& node : body) {
    EditEachNode(node, [&](Node& inner) {
      if (auto* branch = inner.As<Branch>()) {
        branch->condition = Substitute(branch->condition, bindings);
      } else {
        inner.content = Substitute(*inner.As<Tasklet>(), bindings);
      }
    });
  }
  return body;
}

bool MayReportDomainError(const Scalar& node) {
  if (node.op() != kPow) {
    return IsFloat(node.dtype()) &&
           IsOneOf(node, {kRem, kSqrt, kLog, kLog2, kLog10, kLog1p, kSin, kCos,
                          kTan, kAsin, kAcos, kAcosh, kAtanh});
  }
  // It takes a negative base and a fraction.
  const Scalar& base = node.operands()[0];
  const Scalar& power = node.operands()[1];
  const bool is_whole =
      power.op() == kLiteral
          ? std::trunc(power.literal().AsDouble()) == power.literal().AsDouble()
          : power.op() == kCast && IsInteger(power.operands()[0].dtype());
  return !is_whole && (base.op() != kLiteral || base.literal().AsDouble() < 0);
}

bool MayReportRangeError(const Scalar& node) {
  return IsOneOf(
      node, {kExp, kExp2, kExpm1, kLog, kLog2, kLog10, kLog1p, kSinh, kCosh,
             kAtanh, kErfc, kAtan2, kHypot, kNextafter, kPow});
}

bool MaySetErrno(const Scalar& value) {
  return std::ranges::any_of(PostOrder(value), [](const Scalar& node) {
    return MayReportDomainError(node) || MayReportRangeError(node);
  });
}

Scalar Masked(const Scalar& mask, const Scalar& value) {
  Masker masker(mask);
  return Rewrite(value, [&](const Scalar& node) { return masker(node); });
}

}  // namespace polyloom
