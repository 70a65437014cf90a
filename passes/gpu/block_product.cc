#include "passes/gpu/block_product.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/gpu/band.h"
#include "passes/gpu/terms.h"
#include "passes/polyhedral/footprint.h"
#include "passes/polyhedral/plan_parts.h"

namespace polyloom::gpu {
namespace {

// With fewer, most of the smallest tile would be padding.
constexpr int64_t kFewestRows = 8;
constexpr int64_t kFewestTerms = 8;

// Replaces the conditions that each read has from the guard by its bounds, so
// that it no longer depends on the other factor's dimensions.
void DetachReadsFromGuard(const Sdfg& sdfg, Nest& nest) {
  const Predicate& guard = nest.tasklet.output.predicate;
  for (const Memlet& read : nest.Reads()) {
    Memlet detached = read;
    detached.predicate = Conditions(read.predicate, [&](const SymInt& test) {
      return std::ranges::count(guard.conditions(), test) == 0;
    });
    if (detached == read) continue;
    detached.predicate = detached.predicate && InBounds(sdfg, read);
    ReplaceRead(nest, read, ReadOf(sdfg, detached));
  }
}

// Takes the rows and columns from the first two reads that are each reused
// along dimensions of their own.
std::optional<BlockProduct> AssignRoles(const Nest& nest) {
  const Dimensions kept = nest.Kept();
  const Dimensions depths = nest.Reduced();
  std::vector<Dimensions> reuses;
  for (const Memlet& read : nest.Reads()) {
    const Dimensions reuse = ReusedAlong(nest, read);
    if (!Without(depths, reuse).empty())
      reuses.push_back(Without(reuse, depths));
  }
  for (size_t a = 0; a < reuses.size(); ++a) {
    for (size_t b = a + 1; b < reuses.size(); ++b) {
      const Dimensions rows = Without(reuses[b], reuses[a]);
      const Dimensions columns = Without(reuses[a], reuses[b]);
      if (TypicalCount(rows) < kFewestRows ||
          TypicalCount(columns) < kFewestRows) {
        continue;
      }
      if (auto factors = Factorize(nest.tasklet.value, rows, columns, depths)) {
        return BlockProduct{nest,   Without(Without(kept, rows), columns),
                            rows,   columns,
                            depths, *std::move(factors)};
      }
    }
  }
  return std::nullopt;
}

// Whether the term gets all that varies with the depth from its factors.
bool IsStagedInFull(const BlockProduct& product) {
  const Factors& factors = product.factors;
  const Scalar rest =
      Rewrite(product.nest.tasklet.value, [&](const Scalar& part) {
        return part == factors.of_row || part == factors.of_column
                   ? LiteralLike(part, 0)
                   : part;
      });
  return !UsesAny(rest, product.depths) && !ReadsOf(factors.of_row).empty() &&
         !ReadsOf(factors.of_column).empty();
}

// Follows an operand that is contiguous along the depth and cannot be packed.
void OrderDepths(const Sdfg& sdfg, BlockProduct& product) {
  for (const Scalar& factor :
       {product.factors.of_row, product.factors.of_column}) {
    const Memlet read = MainRead(product, factor);
    Dimensions depths = product.depths;
    SortByStride(sdfg, read, depths);
    if (sdfg[read.container].role != Role::kConstant &&
        Stride(sdfg, read, depths.back()) == 1) {
      product.depths = std::move(depths);
      return;
    }
  }
}

}  // namespace

std::optional<Factors> Factorize(const Scalar& term, const Dimensions& rows,
                                 const Dimensions& columns,
                                 const Dimensions& depths) {
  const std::optional<Operands> operands =
      FindOperands(term, rows, columns, depths);
  if (!operands || !UsesAny(term, rows) || operands->of_row.size() != 1 ||
      operands->of_column.size() != 1) {
    return std::nullopt;
  }
  return Factors{operands->of_row[0], operands->of_column[0]};
}

std::optional<BlockProduct> MatchBlockProduct(const Sdfg& sdfg, Nest nest,
                                              FloatMode float_mode) {
  const Memlet output = nest.tasklet.output;
  if (!nest.IsReduction() || nest.Kept().size() < 2 ||
      nest.Reads().size() < 2 || TypicalCount(nest.Reduced()) < kFewestTerms ||
      !HasDistinctResults(nest)) {
    return std::nullopt;
  }
  DetachReadsFromGuard(sdfg, nest);
  if (!output.predicate.always() && MayReadResults(sdfg, nest)) {
    return std::nullopt;
  }
  std::optional<BlockProduct> product = AssignRoles(nest);
  if (!product || !IsStagedInFull(*product)) return std::nullopt;

  FollowStore(sdfg, output, *product);
  if (MayReorder(nest, float_mode)) OrderDepths(sdfg, *product);
  return product;
}

bool IsPlainSum(const Tasklet& update, const Factors& factors) {
  const auto& [output, term] = update;
  const auto is_factor = [&](const Scalar& operand) {
    return operand == factors.of_row || operand == factors.of_column;
  };
  return output.reduction == Combiner::kAdd && term.op() == ScalarOp::kMul &&
         std::ranges::all_of(term.operands(), is_factor);
}

std::optional<DType> OperandType(const BlockProduct& product) {
  const Tasklet& update = product.nest.tasklet;
  const auto tells_results_apart = [&](const SymInt& condition) {
    return UsesAny(condition, product.depths) &&
           (UsesAny(condition, product.rows) ||
            UsesAny(condition, product.columns));
  };
  if (!IsPlainSum(update, product.factors) ||
      std::ranges::any_of(update.output.predicate.conditions(),
                          tells_results_apart)) {
    return std::nullopt;
  }
  const auto are_widened_from = [&](DType dtype) {
    return std::ranges::all_of(update.value.operands(), [&](const Scalar& x) {
      return x.op() == ScalarOp::kCast && x.operands()[0].dtype() == dtype;
    });
  };
  using enum DType;
  if (update.value.dtype() == kInt32 && are_widened_from(kInt8)) return kInt8;
  if (update.value.dtype() != kFloat32) return std::nullopt;
  for (const DType half : {kFloat16, kBfloat16}) {
    if (are_widened_from(half)) return half;
  }
  return kFloat32;
}

void FollowStore(const Sdfg& sdfg, const Memlet& store, BlockProduct& product) {
  // A store that splits the features into heads has no even stride along them.
  const auto sort = [&](Dimensions& dimensions) {
    std::ranges::stable_sort(
        dimensions, std::greater{},
        [&](const Dimension& x) { return Distance(sdfg, store, x); });
  };
  Dimensions sides = Without(product.nest.Kept(), product.batches);
  sort(sides);
  if (Contains(product.rows, sides.back())) {
    std::swap(product.rows, product.columns);
    std::swap(product.factors.of_row, product.factors.of_column);
  }
  sort(product.rows);
  sort(product.columns);
}

Memlet MainRead(const BlockProduct& product, const Scalar& factor) {
  return std::ranges::max(ReadsOf(factor), {}, [&](const Memlet& read) {
    return ElementsTouched(product.nest, read);
  });
}

}  // namespace polyloom::gpu
