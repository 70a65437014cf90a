#include "passes/gpu/tile_products.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "passes/analysis/access_pattern.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/gpu/block_product.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/product_kernel.h"
#include "passes/gpu/product_tile.h"
#include "passes/gpu/terms.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/staging.h"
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

ProductTile ChooseTile(const Sdfg& sdfg, const BlockProduct& product,
                       const Options& options) {
  const Nest& nest = product.nest;
  const bool is_for_matrices =
      options.target.sm >= MatrixInstruction::kFirstSm &&
      MayReorder(nest, options.float_mode) && MultipliesHalves(product);
  return ChooseProductTile(
      {TypicalCount(product.batches), TypicalCount(product.rows),
       TypicalCount(product.columns), TypicalCount(product.depths),
       is_for_matrices
           ? 2
           : std::max({ByteSize(nest.tasklet.value.dtype()),
                       ByteSize(product.factors.of_row.dtype()),
                       ByteSize(product.factors.of_column.dtype())}),
       is_for_matrices},
      options.target, MaySplit(sdfg, nest, options));
}

Tasklet StoreOf(const Sdfg& sdfg, const Nest& reduction) {
  Memlet result = ResultOf(sdfg, reduction);
  result.reduction.reset();
  return {result, ReadOf(sdfg, result)};
}

Node Reported(Node kernel, const BlockProduct& product, const ProductTile& tile,
              const Remarks& remarks) {
  RemarkOnLaunch(kernel, tile.Threads(), remarks);
  remarks.Done(Topic::kTiled, product.nest.location, tile.thread_rows, "x",
               tile.thread_columns,
               " results stay in the registers of a thread, in blocks of ",
               tile.rows, "x", tile.columns, " with shared memory",
               tile.uses_matrix_instruction ? " and tensor cores" : "");
  return kernel;
}

// The kernel for the parts, and nests for what remains.
Body InParts(Sdfg& sdfg, BlockProduct product, const ProductTile& tile,
             const SymInt& parts, const Ends& ends, const Remarks& remarks) {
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
  Body body = {
      Reported(ProductKernel(sdfg, product, tile, clear.tasklet.value,
                             {{}, {part, ReadOf(sdfg, part)}, nest.location}),
               product, tile, remarks)};
  if (ends.first_value) {
    body.push_back(
        NestNode({merge.Kept(), {result, *ends.first_value}, merge.location}));
  }
  body.push_back(NestNode(merge));
  if (ends.epilogue) body.push_back(NestNode(*ends.epilogue));
  return body;
}

Body Tiled(Sdfg& sdfg, const BlockProduct& product, const Ends& ends,
           const Options& options) {
  const ProductTile tile = ChooseTile(sdfg, product, options);
  const SymInt terms = RoundedTerms(sdfg, product, options);
  const SymInt parts = Max(tile.parts, CeilDiv(terms, kLongestPart));
  const Predicate is_long = Less(kLongestWholeSum, terms);
  if (tile.parts > 1 || is_long.always()) {
    return InParts(sdfg, product, tile, parts, ends, options.remarks);
  }
  const Tasklet store = StoreOf(sdfg, product.nest);
  Body whole = {Reported(
      ProductKernel(
          sdfg, product, tile, ends.first_value.value_or(store.value),
          ends.epilogue.value_or(Nest{{}, store, product.nest.location})),
      product, tile, options.remarks)};
  if (is_long.never()) return whole;
  return {{Branch{Scalar::Holds(is_long),
                  InParts(sdfg, product, tile, parts, ends, options.remarks),
                  std::move(whole)},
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
      edits.Erase(*usage.Writers(result.container).begin());
      ends.epilogue = Epilogue(sdfg, usage, edits, *update, position);
    }
    const ProductTile tile = ChooseTile(sdfg, *product, options);
    if (ends.epilogue && tile.parts == 1)
      FollowStore(sdfg, ends.epilogue->tasklet.output, *product);
    Body body = PackConstants(sdfg, *product);
    Append(body, Tiled(sdfg, *product, ends, options));
    edits.Erase(position);
    edits.Replace(
        ends.epilogue ? *usage.Readers(result.container).begin() : position,
        std::move(body));
  }
  std::move(edits).Apply();
}

}  // namespace

void TileProducts(Sdfg& sdfg, const Options& options) {
  RewriteHostBodies(
      sdfg,
      [&](Body& body) {
        if (&body == &sdfg.body) return TileTopLevel(sdfg, options);
        for (Node& node : std::exchange(body, {})) {
          const std::optional<Nest> nest = AsNest(node);
          const std::optional<BlockProduct> product =
              nest ? MatchBlockProduct(sdfg, *nest, options.float_mode)
                   : std::nullopt;
          Append(body, product ? Tiled(sdfg, *product, {}, options)
                               : Body{std::move(node)});
        }
      },
      options.remarks);
}

}  // namespace polyloom::gpu
