#include "passes/contraction/code_factors.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <utility>

#include "passes/analysis/bounds.h"
#include "passes/analysis/integer_range.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/group_terms.h"
#include "passes/graph/inline_producers.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr DType kSum = DType::kInt32;
constexpr int kMostSteps = 64;

bool IsByte(DType dtype) { return IsInteger(dtype) && ByteSize(dtype) == 1; }

class FactorFinder {
 public:
  FactorFinder(const Sdfg& sdfg, const Usage& usage, const Nest& update,
               size_t position, const Dimensions& sharing, bool takes_formulas)
      : sdfg_(sdfg),
        usage_(usage),
        update_(update),
        position_(position),
        sharing_(sharing),
        takes_formulas_(takes_formulas) {}

  std::optional<CodeFactor> Find(const Scalar& value) {
    if (++steps_ > kMostSteps) return std::nullopt;
    if (value.op() == kRead) return InMemory(value);
    if (takes_formulas_ && IsByte(value.dtype()) && IsConstant(sdfg_, value)) {
      return CodeFactor{value};
    }
    if (value.op() == kCast) {
      return IsExactCast(value) ? Find(value.operands()[0]) : std::nullopt;
    }
    // Narrower arithmetic wraps around or rounds.
    if (ByteSize(value.dtype()) < 4) return std::nullopt;
    if (value.op() == kSub) return Shifted(value);
    return value.op() == kMul && IsFloat(value.dtype()) ? Scaled(value)
                                                        : std::nullopt;
  }

 private:
  // For the small integers that are left between a code and its scale.
  static bool IsExactCast(const Scalar& cast) {
    return IsInteger(cast.operands()[0].dtype()) &&
           (cast.dtype() == kSum || cast.dtype() == DType::kFloat32);
  }

  std::optional<Scalar> Definition(const Memlet& read) const {
    const Usage::Positions& writers = usage_.Writers(read.container);
    if (writers.size() != 1 || *writers.begin() >= position_) return {};
    const Node& node = sdfg_.body[*writers.begin()];
    const std::optional<Nest> producer = AsNest(node);
    if (!producer || producer->IsReduction() ||
        !CoversOutput(sdfg_, *producer) ||
        std::ranges::count(producer->Reads(), read.container,
                           &Memlet::container) > 0 ||
        !usage_.CanDelay(node, *writers.begin(), position_)) {
      return std::nullopt;
    }
    return Recompute(*producer, read);
  }

  std::optional<CodeFactor> InMemory(const Scalar& value) {
    Memlet read = value.memlet();
    const Predicate exists = std::exchange(read.predicate, {});
    std::optional<CodeFactor> factor;
    if (IsByte(value.dtype())) {
      factor = {Scalar::Read(read, value.dtype())};
    } else if (const std::optional<Scalar> definition = Definition(read)) {
      factor = Find(*definition);
    }
    if (!factor || exists.always()) return factor;
    // The zero takes the place of a code, and is read at all points.
    for (const Dimension& dimension : update_.dimensions) {
      const auto tests = [&](const SymInt& x) {
        return UsesAny(x, {dimension});
      };
      if (std::ranges::any_of(exists.conditions(), tests) &&
          (UsesAny(factor->zero, {dimension}) ||
           (factor->scale && UsesAny(*factor->scale, {dimension})))) {
        return std::nullopt;
      }
    }
    if (!RangeOf(factor->code.dtype()).Contains(RangeOf(sdfg_, factor->zero))) {
      return std::nullopt;
    }
    factor->exists = factor->exists && exists;
    return factor;
  }

  std::optional<CodeFactor> Shifted(const Scalar& difference) {
    std::optional<CodeFactor> factor = Find(difference.operands()[0]);
    const std::optional<Scalar> zero = AsZero(difference.operands()[1]);
    if (!factor || !zero || factor->scale || !factor->exists.always() ||
        factor->zero != Int32(0) || UsesAny(*zero, sharing_)) {
      return std::nullopt;
    }
    factor->zero = *zero;
    return factor;
  }

  std::optional<Scalar> AsZero(const Scalar& value) {
    if (++steps_ > kMostSteps) return std::nullopt;
    if (IsInteger(value.dtype())) {
      const Interval range = RangeOf(sdfg_, value);
      if (RangeOf(DType::kInt16).Contains(range)) {
        return range.min == range.max ? Int32(range.min) : Cast(value, kSum);
      }
    }
    if (value.op() == kLiteral) {
      const double number = value.literal().AsDouble();
      if (number != std::round(number) || std::abs(number) > 255) return {};
      return Int32(static_cast<int64_t>(number));
    }
    if (value.op() == kCast && IsExactCast(value)) {
      return AsZero(value.operands()[0]);
    }
    if (value.op() != kRead || !value.memlet().predicate.always()) return {};
    const std::optional<Scalar> definition = Definition(value.memlet());
    return definition ? AsZero(*definition) : std::nullopt;
  }

  std::optional<CodeFactor> Scaled(const Scalar& product) {
    for (const int side : {0, 1}) {
      const Scalar& scale = product.operands()[1 - side];
      if (UsesAny(scale, sharing_)) continue;
      if (std::optional<CodeFactor> factor = Find(product.operands()[side])) {
        factor->scale = factor->scale ? *factor->scale * scale : scale;
        return factor;
      }
    }
    return std::nullopt;
  }

  const Sdfg& sdfg_;
  const Usage& usage_;
  const Nest& update_;
  const size_t position_;
  const Dimensions& sharing_;
  const bool takes_formulas_;
  int steps_ = 0;
};

}  // namespace

void CodeFactor::Flip() {
  const int64_t shift = IsSigned(code.dtype()) ? 128 : -128;
  zero = zero.op() == kLiteral ? Int32(zero.literal().AsInt() + shift)
                               : zero + Int32(shift);
  code = Flipped(code);
}

Scalar CodeFactor::WideCode() const {
  const Scalar padding =
      zero.op() == kLiteral
          ? Scalar::Of(Literal::Int(code.dtype(), zero.literal().AsInt()))
          : Cast(zero, code.dtype());
  return Cast(Guard(exists, code, padding), kSum);
}

std::optional<CodeFactors> FindFactors(const Sdfg& sdfg, const Usage& usage,
                                       const Nest& update, size_t position,
                                       const Dimensions& sharing) {
  FactorFinder finder(sdfg, usage, update, position, sharing,
                      sharing != update.Reduced());
  const auto sides = update.tasklet.value.operands();
  const std::optional<CodeFactor> a = finder.Find(sides[0]);
  const std::optional<CodeFactor> b = a ? finder.Find(sides[1]) : std::nullopt;
  return b ? std::optional<CodeFactors>({*a, *b}) : std::nullopt;
}

}  // namespace polyloom
