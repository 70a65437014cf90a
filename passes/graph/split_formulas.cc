#include "passes/graph/split_formulas.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using enum ScalarOp;

// A part must serve this many points.
constexpr int64_t kLeastSharing = 8;

bool IsKnown(const Sdfg& sdfg, const Scalar& leaf) {
  return leaf.op() == kLiteral ||
         (leaf.op() == kRead && leaf.memlet().predicate.always() &&
          sdfg[leaf.memlet().container].role == Role::kConstant);
}

bool HasNormalReciprocals(const Sdfg& sdfg, const Scalar& divisor) {
  const auto is_fit = [](const Literal& x) {
    return std::isnormal(x.As<float>()) && std::isnormal(1 / x.As<float>());
  };
  if (divisor.dtype() != DType::kFloat32 || !IsKnown(sdfg, divisor)) {
    return false;
  }
  if (divisor.op() == kLiteral) return is_fit(divisor.literal());
  const Array& values = sdfg.ArrayOf(divisor.memlet().container);
  for (int64_t i = 0; i < values.size(); ++i) {
    if (!is_fit(values.At(i))) return false;
  }
  return true;
}

// The nest that writes `id` last, if it is a reduction.
std::optional<Nest> LastReduction(const Sdfg& sdfg, const Usage& usage,
                                  ContainerId id) {
  const Usage::Positions& writers = usage.Writers(id);
  if (writers.empty()) return std::nullopt;
  const std::optional<Nest> last = AsNest(sdfg.body[*writers.rbegin()]);
  return last && last->IsReduction() ? last : std::nullopt;
}

// Only what is computed from the sums, whose rounding has changed already.
Scalar WithoutDivisions(const Sdfg& sdfg, const Usage& usage,
                        const Scalar& value) {
  const auto is_of_sums = [&](const Memlet& read) {
    const auto sum = LastReduction(sdfg, usage, read.container);
    return sum && sum->tasklet.value.dtype() == DType::kInt32 &&
           sum->tasklet.value.op() == kMul;
  };
  return Rewrite(value, [&](const Scalar& node) {
    if (node.op() != kDiv || !HasNormalReciprocals(sdfg, node.operands()[1]) ||
        std::ranges::none_of(ReadsOf(node), is_of_sums)) {
      return node;
    }
    return node.operands()[0] * (LiteralLike(node, 1) / node.operands()[1]);
  });
}

// The largest parts of `value` that compute on constants alone.
std::vector<Scalar> ConstantParts(const Sdfg& sdfg, const Scalar& value) {
  absl::flat_hash_map<const void*, bool> is_known;
  const auto known = [&](const Scalar& x) { return is_known.at(x.identity()); };
  std::vector<Scalar> parts;
  for (const Scalar& node : PostOrder(value)) {
    is_known[node.identity()] =
        node.operands().empty() ? IsKnown(sdfg, node)
                                : std::ranges::all_of(node.operands(), known);
    if (known(node)) continue;
    for (const Scalar& operand : node.operands()) {
      if (known(operand) && !operand.operands().empty() &&
          operand.dtype() != DType::kBool && !ReadsOf(operand).empty() &&
          std::ranges::count(parts, operand) == 0) {
        parts.push_back(operand);
      }
    }
  }
  // Larger ones first, since they may hold the others.
  std::ranges::reverse(parts);
  return parts;
}

// The points of `nest` that the reads of `part` tell apart.
Dimensions PointsOf(const Nest& nest, const Scalar& part) {
  const std::vector<Memlet> reads = ReadsOf(part);
  Dimensions points = nest.dimensions;
  std::erase_if(points, [&](const Dimension& dimension) {
    return std::ranges::none_of(
        reads, [&](const Memlet& read) { return Uses(read, dimension); });
  });
  return points;
}

// Makes `nest` read `part` from a new temporary, and returns what stores it.
Node SplitOff(Sdfg& sdfg, Nest& nest, const Scalar& part) {
  const Dimensions points = PointsOf(nest, part);
  Memlet stored{AddTemporary(sdfg, ReadsOf(part).front().container, "part",
                             ExtentsOf(points))};
  sdfg[stored.container].dtype = part.dtype();
  for (const Dimension& x : points) stored.subscripts.emplace_back(x.iterator);
  nest.tasklet.value = Rewrite(nest.tasklet.value, [&](const Scalar& node) {
    return node == part ? Scalar::Read(stored, part.dtype()) : node;
  });
  return ToNode(sdfg, {points, {stored, part}, nest.location});
}

bool PaysToHoist(const Sdfg& sdfg, const Nest& nest, const Scalar& part) {
  const Dimensions points = PointsOf(nest, part);
  return StaticShape(ExtentsOf(points)) &&
         FreeSymbols(ToNode(sdfg, {points, {{}, part}})).empty() &&
         TypicalCount(points) <=
             Product(ExtentsOf(nest.dimensions)).Bounds().max / kLeastSharing;
}

// The largest narrow part of `value` that is made of `sums` and constants.
std::optional<Scalar> NarrowPart(const Sdfg& sdfg, const Scalar& value,
                                 const Memlet& sums) {
  const auto is_own = [&](const Scalar& x) {
    return !x.operands().empty() || IsKnown(sdfg, x) ||
           (x.op() == kRead && x.memlet() == sums);
  };
  std::optional<Scalar> found;
  for (const Scalar& part : PostOrder(value)) {
    if (part.dtype() != DType::kBool &&
        ByteSize(part.dtype()) < ByteSize(sdfg[sums.container].dtype) &&
        std::ranges::count(ReadsOf(part), sums) > 0 &&
        std::ranges::all_of(PostOrder(part), is_own)) {
      found = part;
    }
  }
  return found;
}

// Calls `edit` on each pointwise nest. It appends the nodes that have to run
// before that nest.
void SplitEach(Sdfg& sdfg, absl::FunctionRef<void(Nest&, Body&)> edit) {
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    std::optional<Nest> nest = AsNest(sdfg.body[position]);
    if (!nest || nest->IsReduction() ||
        !nest->tasklet.output.predicate.always()) {
      continue;
    }
    const Scalar before = nest->tasklet.value;
    Body nodes;
    edit(*nest, nodes);
    if (nest->tasklet.value == before) continue;
    nodes.push_back(ToNode(sdfg, *nest));
    edits.Replace(position, std::move(nodes));
  }
  std::move(edits).Apply();
}

}  // namespace

void HoistConstants(Sdfg& sdfg, FloatMode float_mode) {
  const Usage usage(sdfg);
  SplitEach(sdfg, [&](Nest& nest, Body& before) {
    if (float_mode == FloatMode::kRelaxed) {
      nest.tasklet.value = WithoutDivisions(sdfg, usage, nest.tasklet.value);
    }
    for (const Scalar& part : ConstantParts(sdfg, nest.tasklet.value)) {
      if (std::ranges::count(PostOrder(nest.tasklet.value), part) > 0 &&
          PaysToHoist(sdfg, nest, part)) {
        before.push_back(SplitOff(sdfg, nest, part));
      }
    }
  });
}

void SplitAtNarrowValues(Sdfg& sdfg) {
  const Usage usage(sdfg);
  SplitEach(sdfg, [&](Nest& nest, Body& before) {
    std::vector<Memlet> sums = nest.Reads();
    std::erase_if(sums, [&](const Memlet& read) {
      return !LastReduction(sdfg, usage, read.container) ||
             !read.predicate.always() ||
             usage.Readers(read.container).size() > 1 ||
             !std::ranges::all_of(nest.dimensions, [&](const Dimension& x) {
               return Uses(read, x);
             });
    });
    std::ranges::sort(sums, {}, [&](const Memlet& read) {
      return *usage.Writers(read.container).rbegin();
    });
    for (size_t i = 0; i + 1 < sums.size(); ++i) {
      if (const auto part = NarrowPart(sdfg, nest.tasklet.value, sums[i])) {
        before.push_back(SplitOff(sdfg, nest, *part));
      }
    }
  });
}

}  // namespace polyloom
