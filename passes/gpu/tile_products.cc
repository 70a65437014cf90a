#include "passes/gpu/tile_products.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/gpu/block_product.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/product_tasks.h"
#include "passes/gpu/product_tile.h"
#include "passes/gpu/terms.h"
#include "passes/polyhedral/check_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/staging.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/measured_sizes.h"

namespace polyloom::gpu {
namespace {

// A thread has no registers for a second level of sums. So a product with more
// terms than the first is divided into parts of the second, for its accuracy.
constexpr int64_t kLongestWholeSum = 8192;
constexpr int64_t kLongestPart = 4096;

// What is known to come before and after a reduction.
struct Ends {
  std::optional<Scalar> first_value;
  std::optional<Nest> epilogue;
};

// Makes `product` read its constants as [batch, term, row or column].
Body PackConstants(Sdfg& sdfg, BlockProduct& product) {
  Body copies;
  if (!product.nest.tasklet.output.predicate.always()) return copies;
  for (const auto& [factor, side] :
       {std::pair(&product.factors.of_row, &product.rows),
        std::pair(&product.factors.of_column, &product.columns)}) {
    const Memlet read = MainRead(product, *factor);
    if (sdfg[read.container].role != Role::kConstant ||
        Stride(sdfg, read, side->back()) == 1 ||
        Stride(sdfg, read, product.depths.back()) == 1) {
      continue;
    }
    Dimensions order = product.batches;
    order.insert(order.end(), product.depths.begin(), product.depths.end());
    order.insert(order.end(), side->begin(), side->end());
    std::erase_if(order, [&](const Dimension& d) { return !Uses(read, d); });
    if (!StaticShape(ExtentsOf(order))) continue;
    const Nest copy =
        PackOperand(sdfg, product.nest, read, CoordinatesOf(order));
    copies.push_back(ToNode(sdfg, copy));
    product.factors = *Factorize(product.nest.tasklet.value, product.rows,
                                 product.columns, product.depths);
  }
  return copies;
}

bool MaySplit(const Sdfg& sdfg, const Nest& nest, const Options& options) {
  return MayReorder(nest, options.float_mode) &&
         nest.tasklet.output.predicate.always() &&
         CanSizeTemporary(sdfg, nest.Kept());
}

// The most terms that a result may have in a call, if it matters for their sum.
SymInt RoundedTerms(const Sdfg& sdfg, const BlockProduct& product,
                    const Options& options) {
  const Tasklet& update = product.nest.tasklet;
  const SymInt count = MeasuredSizes(sdfg).Most(CountOf(product.depths));
  const bool matters = update.output.reduction == Combiner::kAdd &&
                       IsFloat(update.value.dtype()) &&
                       MaySplit(sdfg, product.nest, options) &&
                       CanSizeTemporary(sdfg, {MakeDimension("term", count)});
  return matters ? count : 0;
}

Tasklet StoreOf(const Sdfg& sdfg, const Nest& reduction) {
  Memlet result = ResultOf(sdfg, reduction);
  result.reduction.reset();
  return {result, ReadOf(sdfg, result)};
}

// Nothing unless a matrix instruction may take the product.
std::optional<DType> AllowedOperandType(const BlockProduct& product,
                                        const Options& options) {
  const std::optional<DType> dtype = OperandType(product);
  if (!MayReorder(product.nest, options.float_mode) ||
      (dtype == DType::kFloat32 &&
       !options.allows_tf32(product.nest.location))) {
    return std::nullopt;
  }
  return dtype;
}

ProductTile TileFor(Sdfg& sdfg, const BlockProduct& product, const Ends& ends,
                    const Options& options) {
  const Nest& nest = product.nest;
  ProductSize size = {
      .batches = TypicalCount(product.batches),
      .rows = TypicalCount(product.rows),
      .columns = TypicalCount(product.columns),
      .depth = TypicalCount(product.depths),
      .element_bytes = std::max({ByteSize(nest.tasklet.value.dtype()),
                                 ByteSize(product.factors.of_row.dtype()),
                                 ByteSize(product.factors.of_column.dtype())}),
      .operand = AllowedOperandType(product, options),
      // A block with a loading warp has no barrier for sums that it reads.
      .suits_copy_engine = ends.first_value.has_value(),
      .may_split = MaySplit(sdfg, nest, options)};
  RankedTiles ranked = RankProductTiles(size, options.target);
  const auto is_refused = [&](const ProductTile& tile) {
    return tile.block.uses_copy_engine &&
           !ProductInTiles(sdfg, product, tile, *ends.first_value,
                           {{}, StoreOf(sdfg, nest), nest.location})
                .ok();
  };
  if (std::ranges::any_of(ranked.others, is_refused)) {
    size.suits_copy_engine = false;
    ranked = RankProductTiles(size, options.target);
  }
  return ChooseTile(options, "block tile", FormOf(sdfg, {nest}), ranked.plain,
                    ranked.others);
}

absl::StatusOr<Node> Kernel(Sdfg& sdfg, const BlockProduct& product,
                            ProductTile tile, const Scalar& start,
                            const Nest& finish, const Remarks& remarks) {
  absl::StatusOr<Node> kernel =
      ProductInTiles(sdfg, product, tile, start, finish);
  // A part may be too short for a ring.
  if (!kernel.ok() && std::exchange(tile.block.uses_copy_engine, false)) {
    kernel = ProductInTiles(sdfg, product, tile, start, finish);
  }
  RETURN_IF_ERROR(kernel.status());
  RemarkOnLaunch(*kernel, tile.block.Threads(), remarks);
  remarks.Done(Topic::kTiled, product.nest.location, tile.ToString(),
               ", with shared memory; the results stay in registers");
  return kernel;
}

// The kernel for the parts, and nests for what remains.
absl::StatusOr<Body> InParts(Sdfg& sdfg, BlockProduct product,
                             const ProductTile& tile, const SymInt& parts,
                             const Ends& ends, const Remarks& remarks) {
  Nest& nest = product.nest;
  const Memlet result = StoreOf(sdfg, nest).output;
  const auto [clear, merge] = SplitTerms(sdfg, nest, product.depths, parts,
                                         tile.depth, PartsLie::kApart);
  // SplitTerms() has put the part and its terms last.
  product.batches.push_back(nest.dimensions.end()[-2]);
  product.depths = {nest.dimensions.back()};
  product.factors = *Factorize(nest.tasklet.value, product.rows,
                               product.columns, product.depths);
  const Memlet& part = clear.tasklet.output;
  std::ranges::stable_partition(
      sdfg[part.container].layout.order, [&](int axis) {
        return !UsesAny(part.subscripts[axis], product.columns);
      });
  ASSIGN_OR_RETURN(
      Node kernel,
      Kernel(sdfg, product, tile, clear.tasklet.value,
             {{}, {part, ReadOf(sdfg, part)}, nest.location}, remarks));
  Body body = {std::move(kernel)};
  if (ends.first_value) {
    body.push_back(
        NestNode({merge.Kept(), {result, *ends.first_value}, merge.location}));
  }
  body.push_back(NestNode(merge));
  if (ends.epilogue) body.push_back(NestNode(*ends.epilogue));
  return body;
}

// Whatever the tile, each result is one thread's, which takes its terms in
// order.
absl::Status CheckOrder(const Sdfg& sdfg, const BlockProduct& product,
                        const Options& options) {
  const Nest& nest = product.nest;
  return CheckPlan(
      sdfg, {nest},
      LoopPlan::Run(0)
          .In(LoopsOver(product.depths, "term", Schedule::kSequential))
          .In(LoopsOver(nest.Kept(), "result", Schedule::kThread)),
      options.float_mode);
}

absl::StatusOr<Body> Tiled(Sdfg& sdfg, const BlockProduct& product,
                           const Ends& ends, const Options& options) {
  RETURN_IF_ERROR(CheckOrder(sdfg, product, options));
  const ProductTile tile = TileFor(sdfg, product, ends, options);
  const SymInt terms = RoundedTerms(sdfg, product, options);
  const SymInt parts = Max(tile.parts, CeilDiv(terms, kLongestPart));
  const Predicate is_long = Less(kLongestWholeSum, terms);
  if (tile.parts > 1 || is_long.always()) {
    return InParts(sdfg, product, tile, parts, ends, options.remarks);
  }
  const Tasklet store = StoreOf(sdfg, product.nest);
  ASSIGN_OR_RETURN(
      Node whole,
      Kernel(sdfg, product, tile, ends.first_value.value_or(store.value),
             ends.epilogue.value_or(Nest{{}, store, product.nest.location}),
             options.remarks));
  if (is_long.never()) return Body{std::move(whole)};
  ASSIGN_OR_RETURN(Body in_parts,
                   InParts(sdfg, product, tile, parts, ends, options.remarks));
  return Body{
      {Branch{Scalar::Holds(is_long), std::move(in_parts), {std::move(whole)}},
       product.nest.location}};
}

// Backwards, so that a nest that reads two products goes to the later one.
void TileTopLevel(Sdfg& sdfg, const Options& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t position = sdfg.body.size(); position-- > 0;) {
    const std::optional<Nest> update = AsNest(sdfg.body[position]);
    if (!update) continue;
    const Memlet& result = update->tasklet.output;
    std::optional<BlockProduct> product =
        MatchBlockProduct(sdfg, *update, options.float_mode);
    if (!product) continue;
    Ends ends;
    if (CoversOutput(sdfg, *update)) {
      ends.first_value = FirstValue(sdfg, usage, *update, position);
    }
    if (ends.first_value) {
      ends.epilogue = Epilogue(sdfg, usage, edits, *update, position);
    }
    if (ends.epilogue) {
      FollowStore(sdfg, ends.epilogue->tasklet.output, *product);
    }
    Body body = PackConstants(sdfg, *product);
    absl::StatusOr<Body> kernels = Tiled(sdfg, *product, ends, options);
    if (!kernels.ok()) {
      options.remarks.Refused(update->location, kernels.status());
      continue;
    }
    Append(body, *std::move(kernels));
    if (ends.first_value) edits.Erase(*usage.Writers(result.container).begin());
    edits.Erase(position);
    edits.Replace(
        ends.epilogue ? *usage.Readers(result.container).begin() : position,
        std::move(body));
  }
  std::move(edits).Apply();
}

Body TileInBody(Sdfg& sdfg, Node node, const Options& options) {
  const std::optional<Nest> nest = AsNest(node);
  if (const std::optional<BlockProduct> product =
          nest ? MatchBlockProduct(sdfg, *nest, options.float_mode)
               : std::nullopt) {
    absl::StatusOr<Body> kernels = Tiled(sdfg, *product, {}, options);
    if (kernels.ok()) return *std::move(kernels);
    options.remarks.Refused(node.location, kernels.status());
  }
  return {std::move(node)};
}

}  // namespace

void TileProducts(Sdfg& sdfg, const Options& options) {
  RewriteHostBodies(
      sdfg,
      [&](Body& body) {
        if (&body == &sdfg.body) return TileTopLevel(sdfg, options);
        for (Node& node : std::exchange(body, {})) {
          Append(body, TileInBody(sdfg, std::move(node), options));
        }
      },
      options.remarks);
}

}  // namespace polyloom::gpu
