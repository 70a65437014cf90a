#include "passes/graph/hoist_constants.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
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

// Only what is computed from the sums, whose rounding has changed already.
Scalar WithoutDivisions(const Sdfg& sdfg, const Usage& usage,
                        const Scalar& value) {
  const auto is_of_sums = [&](const Memlet& read) {
    const Usage::Positions& writers = usage.Writers(read.container);
    if (sdfg[read.container].dtype != DType::kInt32 || writers.empty()) {
      return false;
    }
    const std::optional<Nest> last = AsNest(sdfg.body[*writers.rbegin()]);
    return last && last->IsReduction() && last->tasklet.value.op() == kMul;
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

// The nest that stores `part`, if that pays.
std::optional<Nest> Hoist(Sdfg& sdfg, const Nest& nest, const Scalar& part) {
  Nest hoisted{{}, {{}, part}, nest.location};
  for (const Dimension& dimension : nest.dimensions) {
    const auto uses = [&](const Memlet& x) { return Uses(x, dimension); };
    if (std::ranges::none_of(hoisted.Reads(), uses)) continue;
    hoisted.dimensions.push_back(dimension);
    hoisted.tasklet.output.subscripts.emplace_back(dimension.iterator);
  }
  const Shape shape = ExtentsOf(hoisted.dimensions);
  const int64_t points = Product(ExtentsOf(nest.dimensions)).Bounds().max;
  if (!StaticShape(shape) || !FreeSymbols(ToNode(sdfg, hoisted)).empty() ||
      TypicalCount(hoisted.dimensions) > points / kLeastSharing) {
    return std::nullopt;
  }
  ContainerId& id = hoisted.tasklet.output.container;
  id = AddTemporary(sdfg, ReadsOf(part).front().container, "folded", shape);
  sdfg[id].dtype = part.dtype();
  return hoisted;
}

}  // namespace

void HoistConstants(Sdfg& sdfg, FloatMode float_mode) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    std::optional<Nest> nest = AsNest(sdfg.body[position]);
    if (!nest || nest->IsReduction() ||
        !nest->tasklet.output.predicate.always()) {
      continue;
    }
    Scalar& value = nest->tasklet.value;
    const Scalar before = value;
    if (float_mode == FloatMode::kRelaxed) {
      value = WithoutDivisions(sdfg, usage, value);
    }
    for (const Scalar& part : ConstantParts(sdfg, value)) {
      const std::optional<Nest> hoisted = Hoist(sdfg, *nest, part);
      if (!hoisted) continue;
      const Scalar read = Scalar::Read(hoisted->tasklet.output, part.dtype());
      value =
          Rewrite(value, [&](const Scalar& x) { return x == part ? read : x; });
      // Schedules look for a reduction's epilogue right behind it.
      edits.InsertBefore(0, ToNode(sdfg, *hoisted));
    }
    if (value != before) sdfg.body[position] = ToNode(sdfg, *nest);
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
