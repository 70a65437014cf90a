#include "passes/analysis/access_pattern.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

namespace polyloom {
namespace {

// In cycles.
constexpr double kSimpleCycles = 0.5;
constexpr double kLaneCycles = 1;
constexpr double kAdditionLatency = 3;
constexpr double kDivisionCycles = 5;
constexpr double kCallCycles = 30;
// A condition on data is taken to hold half of the time, and to be mispredicted
// now and then. In a vector it holds for some lane.
constexpr double kBranchCycles = 3;
constexpr double kMaskCycles = 2;

double OperationCycles(const Scalar& node, double lanes) {
  using enum ScalarOp;
  const ScalarOp op = node.op();
  if (op == kLiteral || op == kRead) return 0;
  if (op == kHolds) return kSimpleCycles * lanes;
  if (op == kSqrt || (op == kDiv && IsFloat(node.dtype())))
    return kDivisionCycles;
  if (op == kDiv || op == kRem) return kDivisionCycles * lanes;
  const bool is_call = op > kSqrt && op < kNot;
  return is_call ? kCallCycles * lanes : kSimpleCycles;
}

bool IsConstant(const Sdfg& sdfg, const Memlet& memlet) {
  return sdfg[memlet.container].role == Role::kConstant;
}

}  // namespace

std::optional<int64_t> Stride(const Sdfg& sdfg, const Memlet& memlet,
                              const Dimension& dimension) {
  const Container& container = sdfg[memlet.container];
  Bindings typical;
  for (const auto& symbols : {sdfg.symbols, SymbolsOf(container.ByteCount())}) {
    for (const Symbol& symbol : symbols) {
      // At a size of 1, the next dimension would look contiguous.
      typical[symbol.name] =
          std::min(std::max<int64_t>(Typical(symbol), 2), symbol.range.max);
    }
  }
  const SymInt offset = container.Offset(memlet.subscripts);
  return Coefficient(Substitute(offset, typical), dimension.iterator.name);
}

void SortByStride(const Sdfg& sdfg, const Memlet& memlet,
                  Dimensions& dimensions) {
  std::ranges::stable_sort(dimensions, std::greater{}, [&](const Dimension& d) {
    const int64_t stride = Stride(sdfg, memlet, d).value_or(0);
    return stride == 0 ? std::numeric_limits<int64_t>::max() : std::abs(stride);
  });
}

int64_t ElementsTouched(const Nest& nest, const Memlet& memlet) {
  Dimensions used = nest.dimensions;
  std::erase_if(used, [&](const Dimension& dimension) {
    return !Uses(memlet, dimension);
  });
  return TypicalCount(used);
}

std::optional<Memlet> LargestRead(const Sdfg& sdfg, const Nest& nest) {
  std::vector<Memlet> reads = nest.Reads();
  std::erase_if(reads,
                [&](const Memlet& read) { return IsConstant(sdfg, read); });
  if (reads.empty()) return std::nullopt;
  return std::ranges::max(reads, {}, [&](const Memlet& read) {
    return ElementsTouched(nest, read);
  });
}

std::optional<Dimension> ChooseVectorDimension(const Sdfg& sdfg,
                                               const Nest& nest,
                                               const Target& target,
                                               bool can_pack) {
  std::vector<Memlet> reads = nest.Reads();
  std::erase_if(reads, [&](const Memlet& read) {
    return can_pack && IsConstant(sdfg, read);
  });
  const int64_t lanes = target.Lanes(nest.tasklet.value.dtype());

  // In instructions a point: a strided access takes one for each lane.
  const auto cost = [&](const Dimension& dimension) {
    const auto filled =
        static_cast<double>(std::min(lanes, dimension.extent().Bounds().max));
    const auto access_cost = [&](const Memlet& memlet) {
      const bool is_guarded = std::ranges::any_of(
          memlet.predicate.conditions(), [&](const SymInt& condition) {
            return Uses(condition, dimension.iterator.name);
          });
      const int64_t stride = Stride(sdfg, memlet, dimension).value_or(-1);
      return !is_guarded && (stride == 0 || stride == 1) ? 1 / filled : 1.0;
    };
    // A reduction's output stays in registers.
    double total =
        (nest.IsReduction() ? 0.01 : 1.01) * access_cost(nest.tasklet.output);
    for (const Memlet& read : reads) total += access_cost(read);
    // Between strided accesses, the shorter stride uses more of each line.
    const std::optional<int64_t> stride =
        Stride(sdfg, nest.tasklet.output, dimension);
    return std::pair(total, std::abs(stride.value_or(Interval::kNoMax)));
  };
  if (nest.dimensions.empty()) return std::nullopt;
  return *std::ranges::min_element(nest.dimensions.rbegin(),
                                   nest.dimensions.rend(), {}, cost);
}

double CyclesPerPoint(const Sdfg& sdfg, const Nest& nest,
                      const Dimension& inner, int64_t lanes) {
  const auto width = static_cast<double>(lanes);
  const auto access = [&](const Memlet& memlet) {
    const std::optional<int64_t> stride = Stride(sdfg, memlet, inner);
    if (stride == 0) return 0.0;
    return stride == 1 || lanes == 1 ? kSimpleCycles : kLaneCycles * width;
  };
  double cycles = kSimpleCycles + 2 * access(nest.tasklet.output);
  for (const Memlet& read : nest.Reads()) cycles += access(read);
  const auto operations = [&](const Scalar& value) {
    double total = 0;
    for (const Scalar& node : PostOrder(value)) {
      total += OperationCycles(node, width);
    }
    return total;
  };
  cycles += operations(nest.tasklet.value);
  if (nest.condition) {
    cycles = operations(*nest.condition) +
             (lanes == 1 ? (cycles / 2) + kBranchCycles : cycles + kMaskCycles);
  }
  if (lanes == 1 && nest.IsReduction() && IsFloat(nest.tasklet.value.dtype()) &&
      !Uses(nest.tasklet.output, inner)) {
    cycles = std::max(cycles, kAdditionLatency);
  }
  return cycles / width;
}

std::optional<Scalar> HalfBehind(const Scalar& value) {
  if (value.op() != ScalarOp::kCast || value.dtype() != DType::kFloat32 ||
      !IsHalf(value.operands()[0].dtype())) {
    return std::nullopt;
  }
  return value.operands()[0];
}

bool IsSumOfProducts(const Nest& nest) {
  const auto is_stored = [](Scalar factor) {
    if (factor.op() == ScalarOp::kCast &&
        ByteSize(factor.operands()[0].dtype()) < ByteSize(factor.dtype())) {
      factor = Scalar(factor.operands()[0]);
      if (factor.op() == ScalarOp::kSelect &&
          factor.operands()[0].op() == ScalarOp::kHolds) {
        factor = Scalar(factor.operands()[1]);
      }
    }
    return factor.op() == ScalarOp::kRead;
  };
  const Scalar& value = nest.tasklet.value;
  return nest.tasklet.output.reduction == Combiner::kAdd &&
         value.op() == ScalarOp::kMul &&
         std::ranges::all_of(value.operands(), is_stored);
}

}  // namespace polyloom
