#include "passes/contraction/contraction.h"

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/access_pattern.h"
#include "passes/append.h"
#include "sdfg/traverse.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

constexpr int64_t kModerateSize = 128;
// Transposing an operand at run time takes as long as this many rows.
constexpr double kRowsPerTransposition = 8;
constexpr int64_t kRowsThatPayForGathering = 4;
// The time of a dot product, against full vectors of a packed operand.
constexpr double kDotProductCost = 1.25;
// Layers that agree on their layout are worth this much.
constexpr double kTolerance = 1.3;

// Parts are shared, as in t = t * t, so the paths to one can be too many to
// follow.
bool Collect(const Scalar& value, const Dimensions& rows,
             const Dimensions& columns, Operands& operands,
             absl::flat_hash_set<const void*>& seen) {
  if (!seen.insert(value.identity()).second) return true;
  const bool uses_row = UsesAny(value, rows);
  if (uses_row != UsesAny(value, columns)) {
    auto& side = uses_row ? operands.of_row : operands.of_column;
    if (std::ranges::count(side, value) == 0) side.push_back(value);
    return true;
  }
  return !uses_row ||
         (!value.operands().empty() &&
          std::ranges::all_of(value.operands(), [&](const Scalar& operand) {
            return Collect(operand, rows, columns, operands, seen);
          }));
}

// In a matrix-vector product only the last operation tells the sides apart.
Operands SidesOf(const Scalar& term, const Dimensions& columns) {
  if (term.operands().size() == 1) return SidesOf(term.operands()[0], columns);
  Operands operands;
  for (const Scalar& side : term.operands()) {
    (UsesAny(side, columns) ? operands.of_column : operands.of_row)
        .push_back(side);
  }
  return operands;
}

// A group of codes is a longer formula, whose other operands use no column.
void CollectOfVector(const Scalar& value, const Dimensions& columns,
                     Operands& operands) {
  const auto is_of_column = [&](const Scalar& part) {
    return part.op() != ScalarOp::kRead || UsesAny(part, columns);
  };
  if (!UsesAny(value, columns)) {
    PositionAfterAdding(operands.of_row, value);
  } else if (std::ranges::all_of(PostOrder(value), is_of_column)) {
    PositionAfterAdding(operands.of_column, value);
  } else {
    for (const Scalar& operand : value.operands()) {
      CollectOfVector(operand, columns, operands);
    }
  }
}

bool AllAre(const std::vector<Scalar>& operands, const auto& holds) {
  return std::ranges::all_of(operands, holds);
}

// The time for one product against the best there is, or nothing if a plain
// reduction would do better.
std::optional<double> Cost(const Sdfg& sdfg, const Contraction& product,
                           int64_t lanes) {
  const Operands operands = product.FindOperands();
  const auto is_along = [&](const Dimension& dimension) {
    return [&](const Scalar& x) { return IsContiguous(sdfg, x, dimension); };
  };
  const int64_t columns = PlannedCount({product.column});
  const int64_t rows = PlannedCount(product.rows);
  const double padding = static_cast<double>(RoundUp(columns, lanes)) /
                         static_cast<double>(columns);
  if (AllAre(operands.of_column, [&](const Scalar& operand) {
        return IsConstant(sdfg, operand) || is_along(product.column)(operand);
      })) {
    return padding;
  }
  const double transposed =
      padding * (1 + kRowsPerTransposition / static_cast<double>(rows));
  for (const Dimension& term : product.terms) {
    if (PlannedCount({term}) >= lanes &&
        AllAre(operands.of_row, is_along(term)) &&
        AllAre(operands.of_column, is_along(term))) {
      return std::min(transposed, kDotProductCost);
    }
  }
  if (rows < kRowsThatPayForGathering) return std::nullopt;
  return transposed;
}

}  // namespace

std::optional<Operands> FindOperands(const Scalar& term, const Dimensions& rows,
                                     const Dimensions& columns,
                                     const Dimensions& terms) {
  Operands operands;
  absl::flat_hash_set<const void*> seen;
  if (!UsesAny(term, rows) && AddsDots(term)) {
    CollectOfVector(term, columns, operands);
  } else if (!UsesAny(term, rows)) {
    operands = SidesOf(term, columns);
  } else if (!Collect(term, rows, columns, operands, seen)) {
    return std::nullopt;
  }
  for (auto* side : {&operands.of_row, &operands.of_column}) {
    std::ranges::stable_sort(*side, std::greater{}, [](const Scalar& operand) {
      return PostOrder(operand).size();
    });
  }
  const auto varies = [&](const Scalar& part) { return UsesAny(part, terms); };
  if (std::ranges::none_of(operands.of_row, varies) ||
      std::ranges::none_of(operands.of_column, varies)) {
    return std::nullopt;
  }
  return operands;
}

Operands Contraction::FindOperands() const {
  const Scalar& term = update.tasklet.value;
  if (is_product) {
    if (auto operands = polyloom::FindOperands(term, rows, {column}, terms)) {
      return *std::move(operands);
    }
  }
  Operands operands;
  for (const Scalar& part : PostOrder(term)) {
    if (part.op() == ScalarOp::kRead && Uses(part.memlet(), column) &&
        std::ranges::count(operands.of_column, part) == 0) {
      operands.of_column.push_back(part);
    }
  }
  return operands;
}

bool Contraction::CanPack(const Scalar& operand) const {
  return UsesAny(operand, terms) && !ReadsOf(operand).empty();
}

std::optional<Contraction> ProductAlong(const Nest& nest,
                                        const Dimensions& loops,
                                        const Dimension& column) {
  const Memlet& output = nest.tasklet.output;
  if (!nest.IsReduction() || nest.condition || !output.predicate.always() ||
      !Uses(output, column)) {
    return std::nullopt;
  }
  std::vector<Scalar> leaves = PostOrder(nest.tasklet.value);
  std::erase_if(leaves, [&](const Scalar& part) {
    return !part.operands().empty() || !UsesAny(part, {column});
  });
  Contraction product{.update = nest, .column = column};
  for (const Dimension& loop : loops) {
    if (loop == column) continue;
    const bool is_row = AllAre(
        leaves, [&](const Scalar& leaf) { return !UsesAny(leaf, {loop}); });
    (!Uses(output, loop) ? product.terms
     : is_row            ? product.rows
                         : product.batches)
        .push_back(loop);
  }
  if (!FindOperands(nest.tasklet.value, product.rows, {column},
                    product.terms)) {
    return std::nullopt;
  }
  return product;
}

std::optional<Contraction> MatchProduct(const Sdfg& sdfg, const Nest& nest,
                                        const Target& target) {
  std::vector<std::pair<double, Contraction>> candidates;
  for (const Dimension& column : nest.Kept()) {
    auto product = ProductAlong(nest, nest.dimensions, column);
    if (!product) continue;
    if (const std::optional<double> cost =
            Cost(sdfg, *product, target.Lanes(nest.tasklet.value.dtype()))) {
      candidates.emplace_back(*cost, *std::move(product));
    }
  }
  if (candidates.empty()) return std::nullopt;
  const double least =
      std::ranges::min(candidates, {}, [](auto& c) { return c.first; }).first;
  // Weights make the columns: they are constant, or have few dimensions.
  const auto merit = [&](const std::pair<double, Contraction>& candidate) {
    const auto& [cost, product] = candidate;
    const bool is_constant = AllAre(
        product.FindOperands().of_column,
        [&](const Scalar& operand) { return IsConstant(sdfg, operand); });
    const Memlet& output = nest.tasklet.output;
    const bool is_in_order = Stride(sdfg, output, product.column) == 1;
    const bool has_its_layout = sdfg[output.container].role != Role::kTemporary;
    return std::tuple(cost <= kTolerance * least, is_constant,
                      is_in_order && has_its_layout, product.rows.size(),
                      is_in_order, -cost);
  };
  return std::ranges::max(candidates, {}, merit).second;
}

std::optional<Contraction> MatchContraction(const Sdfg& sdfg, const Nest& nest,
                                            const Target& target) {
  if (nest.Reduced().empty()) return std::nullopt;
  if (auto product = MatchProduct(sdfg, nest, target)) return product;
  const std::optional<Dimension> column =
      ChooseVectorDimension(sdfg, nest, target, /*can_pack=*/true);
  Dimensions others = nest.Kept();
  if (!column || std::erase(others, *column) == 0) return std::nullopt;
  if (BranchesOnLanes(sdfg, nest, *column)) return std::nullopt;
  return Contraction{nest, {}, others, *column, nest.Reduced(), false};
}

bool BranchesOnLanes(const Sdfg& sdfg, const Nest& nest,
                     const Dimension& column) {
  return std::ranges::any_of(nest.Reads(), [&](const Memlet& read) {
    return !Stride(sdfg, read, column) && !read.predicate.always();
  });
}

bool AddsDots(const Scalar& term) {
  return !IsDot(term.op()) &&
         std::ranges::any_of(PostOrder(term), IsDot, &Scalar::op);
}

Scalar Replaced(const Scalar& value, const Scalar& part, const Scalar& by) {
  return Rewrite(value,
                 [&](const Scalar& node) { return node == part ? by : node; });
}

bool UsesAny(const Scalar& value, const Dimensions& dimensions) {
  const std::vector<Symbol> used = FreeSymbols({While{value, {}}, {}});
  return std::ranges::any_of(dimensions, [&](const Dimension& dimension) {
    return std::ranges::count(used, dimension.iterator) > 0;
  });
}

bool IsConstant(const Sdfg& sdfg, const Scalar& operand) {
  const std::vector<Memlet> reads = ReadsOf(operand);
  return !reads.empty() && std::ranges::all_of(reads, [&](const Memlet& read) {
    return sdfg[read.container].role == Role::kConstant;
  });
}

bool IsContiguous(const Sdfg& sdfg, const Scalar& operand,
                  const Dimension& dimension) {
  const Scalar unmasked = Rewrite(operand, [](const Scalar& node) {
    if (node.op() != ScalarOp::kRead) return node;
    return Scalar::Read({node.memlet().container, node.memlet().subscripts},
                        node.dtype());
  });
  return std::ranges::all_of(
      PostOrder(WithWideReads(sdfg, unmasked)), [&](const Scalar& part) {
        if (part.op() != ScalarOp::kRead) return true;
        const auto stride = Stride(sdfg, part.memlet(), dimension);
        return stride == 0 || stride == ElementsInRead(sdfg, part);
      });
}

int64_t PlannedCount(const Dimensions& dimensions) {
  const SymInt count = Product(ExtentsOf(dimensions));
  return std::max<int64_t>(
      1, std::min(std::max(Typical(count), kModerateSize), count.Bounds().max));
}

}  // namespace polyloom
