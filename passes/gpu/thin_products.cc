#include "passes/gpu/thin_products.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/integer_range.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/contraction/narrow_weights.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/gpu/host_level.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/staging.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

constexpr int64_t kMostRows = 7;
constexpr int64_t kFewestColumns = 16;
constexpr int64_t kFewestTerms = 256;
constexpr int64_t kMostTermsInVector = 32;
constexpr int64_t kMostWarps = 8;
constexpr int64_t kMostUnrolledTurns = 4;

struct ThinProduct {
  Dimensions rows, columns, terms;
  Memlet weights;
};

std::optional<ThinProduct> MatchThinProduct(const Sdfg& sdfg, const Nest& nest,
                                            FloatMode float_mode) {
  const std::vector<Memlet> reads = nest.Reads();
  const Memlet& sum = nest.tasklet.output;
  if (sum.reduction != Combiner::kAdd || !sum.predicate.always() ||
      !MayReorder(nest, float_mode) || reads.size() < 2) {
    return std::nullopt;
  }
  ThinProduct product = {
      .terms = nest.Reduced(),
      .weights = std::ranges::max(reads, {}, [&](const Memlet& read) {
        return ElementsTouched(nest, read);
      })};
  for (const Dimension& kept : nest.Kept()) {
    (Uses(product.weights, kept) ? product.columns : product.rows)
        .push_back(kept);
  }
  const auto is_of_rows = [&](const Memlet& read) {
    const Scalar value = ReadOf(sdfg, read);
    return UsesAny(value, product.terms) && !UsesAny(value, product.columns);
  };
  const bool is_thin =
      TypicalCount(product.rows) <= kMostRows &&
      TypicalCount(product.columns) >= kFewestColumns &&
      CountOf(product.terms).AsConstant().value_or(0) >= kFewestTerms &&
      product.weights.predicate.always() &&
      std::ranges::any_of(reads, is_of_rows);
  return is_thin ? std::optional(std::move(product)) : std::nullopt;
}

// Sixteen bytes of a column's weights.
struct Vector {
  int64_t elements;
  int64_t terms;
};

// Nothing unless each column is a run of whole, aligned vectors.
std::optional<Vector> VectorOf(const Sdfg& sdfg, const ThinProduct& product) {
  const Container& weights = sdfg[product.weights.container];
  const int64_t elements = kVectorBytes / ByteSize(weights.dtype);
  const SymInt count = CountOf(product.terms);
  for (int64_t terms = elements;
       terms <= kMostTermsInVector && Mod(count, terms) == 0; terms *= 2) {
    const Dimension vector = NewDimension("vector", FloorDiv(count, terms));
    const Dimension lane = LaneDimension(elements);
    const Dimension within = NewDimension("within", terms / elements);
    const Memlet read =
        Substitute(product.weights,
                   Unflatten(product.terms, vector.iterator * terms +
                                                lane.iterator * within.end +
                                                within.iterator));
    if (!Uses(read, within) && IsWide(sdfg, read, lane)) {
      return Vector{elements, terms};
    }
  }
  return std::nullopt;
}

// A float that is `biased - bias`, exactly.
struct Biased {
  Scalar biased;
  Scalar bias;
};

// Of a small integer's conversion. The float 2^23 + n has n as its fraction.
std::optional<Biased> AsBiased(const Sdfg& sdfg, const Scalar& value) {
  constexpr int64_t kBitsOfBase = 0x4B000000;
  constexpr int64_t kBase = 1 << 23;
  if (value.op() != ScalarOp::kCast || value.dtype() != DType::kFloat32 ||
      !IsInteger(value.operands()[0].dtype())) {
    return std::nullopt;
  }
  const Interval range = RangeOf(sdfg, value.operands()[0]);
  if (!RangeOf(DType::kInt16).Contains(range)) return std::nullopt;
  const Scalar bits =
      Cast(value.operands()[0], DType::kInt32) +
      Scalar::Of(Literal::Int(DType::kInt32, kBitsOfBase - range.min));
  return Biased{Scalar::Apply(ScalarOp::kBitcast, {bits}, DType::kFloat32),
                LiteralLike(value, static_cast<double>(kBase - range.min))};
}

// A GPU adds several times faster than it converts. One subtraction also takes
// away a code's zero, which many codes share.
Scalar WithoutConversions(const Sdfg& sdfg, const Scalar& term) {
  const auto with_zero = [&](const Scalar& node) {
    if (node.op() != ScalarOp::kSub) return node;
    const Scalar& zero = node.operands()[1];
    const std::optional<Biased> code = AsBiased(sdfg, node.operands()[0]);
    return code && AsBiased(sdfg, zero) ? code->biased - (code->bias + zero)
                                        : node;
  };
  const auto alone = [&](const Scalar& node) {
    const std::optional<Biased> code = AsBiased(sdfg, node);
    return code ? code->biased - code->bias : node;
  };
  return Rewrite(Rewrite(WithoutIdleRounding(sdfg, term), with_zero), alone);
}

// A thin product, from its first value to its use.
struct Sum {
  WholeReduction whole;
  ThinProduct product;
  Vector vector;

  const Reduction& nests() const { return whole.nests; }
  ContainerId result() const { return nests().update.tasklet.output.container; }
  Bindings Point(const SymInt& row, const SymInt& column) const {
    Bindings point = Unflatten(product.rows, row);
    point.merge(Unflatten(product.columns, column));
    return point;
  }
};

// A block's share of `count` points. The last block repeats the last point.
struct Tile {
  Tile(const SymInt& count, std::string_view name, int64_t size)
      : count(count),
        block(NewDimension(absl::StrCat(name, "s"), CeilDiv(count, size))),
        place(NewDimension(name, size, Schedule::kUnrolled)) {}

  SymInt Index(const SymInt& at) const {
    return block.iterator * place.end + at;
  }
  bool IsWhole() const { return Mod(count, place.end) == 0; }
  Predicate Has(const SymInt& at) const {
    return IsWhole() ? Predicate() : Less(Index(at), count);
  }
  SymInt Clamped(const SymInt& at) const {
    return IsWhole() ? Index(at) : Min(Index(at), count - 1);
  }

  SymInt count;
  Dimension block;
  Dimension place;
};

// Each further column saves loads of the rows, and costs blocks.
int64_t ColumnsOfBlock(const Sdfg& sdfg, const Nest& update,
                       const ThinProduct& product, const Options& options) {
  const bool has_many =
      TypicalCount(product.columns) >= 8 * options.target.multiprocessors;
  return ChooseSize(
      options.chooser, "columns of a block", FormOf(sdfg, {update}),
      has_many ? std::vector<int64_t>{4, 2, 1} : std::vector<int64_t>{2, 4, 1});
}

// Enough to keep half of the device's threads loading. Each one more adds to
// the shuffles at the end.
int64_t WarpsOfBlock(int64_t blocks, int64_t vectors, const GpuTarget& target) {
  const int64_t threads = std::min(target.Capacity() / 2 / blocks, vectors);
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(
      std::clamp<int64_t>(threads / kWarpSize, 1, kMostWarps))));
}

// Its sums have one shape, and end in one nest.
class ThinKernel {
 public:
  ThinKernel(Sdfg& sdfg, const std::vector<Sum>& sums, const Options& options)
      : sdfg_(sdfg),
        sums_(sums),
        first_(sums.front()),
        options_(options),
        vectors_(TypicalCount(first_.product.terms) / first_.vector.terms),
        rows_(CountOf(first_.product.rows), "row",
              std::max<int64_t>(TypicalCount(first_.product.rows), 1)),
        columns_(CountOf(first_.product.columns), "column",
                 ColumnsOfBlock(sdfg, first_.nests().update, first_.product,
                                options)),
        warp_(NewDimension(
            "w",
            WarpsOfBlock(Typical(columns_.block.end), vectors_, options.target),
            Schedule::kWarp)),
        lane_(NewDimension("l", kWarpSize, Schedule::kThread)),
        threads_(Typical(warp_.end) * kWarpSize),
        thread_(warp_.iterator * kWarpSize + lane_.iterator) {}

  Node Build() && {
    Body multiply;
    Body gather;
    std::vector<ContainerId> locals;
    std::vector<ContainerId> parts;
    for (const Sum& sum : sums_) {
      const Memlet of_thread =
          AddSums(sum, "sums", thread_, threads_, Storage::kPerThread);
      const Memlet of_warp =
          AddSums(sum, "parts", warp_.iterator, warp_.end, Storage::kShared);
      const Scalar zero =
          Scalar::Of(Neutral(Combiner::kAdd, sdfg_[sum.result()].dtype));
      Append(multiply, ForEachSum({of_thread, zero}));
      Append(multiply, Turns(sum, of_thread));
      Append(multiply,
             If(LessEqual(lane_.iterator, 0), ForEachSum({of_warp, zero})));
      Append(gather, ForEachSum(Adding(of_warp, ReadOf(sdfg_, of_thread))));
      Append(locals, {of_thread.container, of_warp.container});
      parts.push_back(of_warp.container);
    }
    Node kernel = KernelNode(
        {columns_.block, rows_.block},
        {ThreadMap({warp_, lane_}, std::move(multiply)),
         ThreadMap({warp_, lane_}, std::move(gather)), Finish(parts)},
        std::move(locals));
    kernel.location = first_.nests().update.location;
    RemarkOnLaunch(kernel, threads_, options_.remarks);
    options_.remarks.Done(Topic::kTiled, kernel.location,
                          Typical(rows_.place.end), "x",
                          Typical(columns_.place.end),
                          " results stay in the registers of a thread, which "
                          "loads ",
                          first_.vector.terms, " weights at once");
    return kernel;
  }

 private:
  static Tasklet Adding(Memlet sum, const Scalar& term) {
    sum.reduction = Combiner::kAdd;
    return {sum, term};
  }

  Body Run(const Tasklet& tasklet) const {
    return {{tasklet, first_.nests().update.location}};
  }
  Body ForEachSum(const Tasklet& tasklet) const {
    return Over({rows_.place, columns_.place}, Run(tasklet));
  }

  Memlet AddSums(const Sum& sum, std::string_view suffix, const SymInt& owner,
                 const SymInt& owners, Storage storage) {
    return {AddKernelLocal(sdfg_, sum.result(), suffix,
                           {owners, rows_.place.end, columns_.place.end},
                           sdfg_[sum.result()].dtype, storage),
            {owner, rows_.place.iterator, columns_.place.iterator}};
  }

  Bindings Point(const Sum& sum, const SymInt& row,
                 const SymInt& column) const {
    return sum.Point(rows_.Clamped(row), columns_.Clamped(column));
  }

  // In each turn, neighbouring threads take neighbouring vectors.
  Body Turns(const Sum& sum, const Memlet& of_thread) {
    const bool is_even = vectors_ % threads_ == 0;
    const Dimension turn = NewDimension(
        "turn",
        is_even ? vectors_ / threads_ : CeilDiv(vectors_ - thread_, threads_),
        is_even && vectors_ <= kMostUnrolledTurns * threads_
            ? Schedule::kUnrolled
            : Schedule::kSequential);
    const SymInt vector = turn.iterator * threads_ + thread_;
    return Over({turn}, {Turn(sum, of_thread, vector * sum.vector.terms)});
  }

  // Multiplies the terms of one vector, from `first` on.
  Node Turn(const Sum& sum, const Memlet& of_thread, const SymInt& first) {
    const Memlet& weights = sum.product.weights;
    const auto [elements, terms] = sum.vector;
    const SymInt column = columns_.place.iterator;
    const auto at = [&](const SymInt& term) {
      Bindings point = Point(sum, rows_.place.iterator, column);
      point.merge(Unflatten(sum.product.terms, first + term));
      return point;
    };
    const int64_t in_element = terms / elements;
    const ContainerId held = AddLocal(sdfg_, weights.container, "held",
                                      {columns_.place.end, elements});
    const Dimension element = LaneDimension(elements);
    Body body = Over(
        {columns_.place, element},
        Run({{held, {column, element.iterator}},
             ReadOf(sdfg_,
                    Substitute(weights, at(element.iterator * in_element)))}));

    // A few terms at a time, so that few widened values need registers.
    const Dimension lane = LaneDimension(std::min(terms, kMaxLanes));
    const Dimension part =
        NewDimension("part", FloorDiv(terms, lane.end), Schedule::kUnrolled);
    const SymInt term = part.iterator * lane.end + lane.iterator;
    Nest update = sum.nests().update;
    update.tasklet.value = WithoutConversions(sdfg_, update.tasklet.value);
    ReplaceRead(update, weights,
                ReadOf(sdfg_, {held, {column, FloorDiv(term, in_element)}}));
    Append(body, Over({part, rows_.place, columns_.place, lane},
                      Run(Adding(of_thread,
                                 Substitute(update.tasklet.value, at(term))))));
    return MapNode({}, std::move(body), {held});
  }

  // A thread for each result adds the warps' `parts`, and runs the epilogue.
  Node Finish(const std::vector<ContainerId>& parts) {
    const Dimension own = NewDimension(
        "t", rows_.place.end * columns_.place.end, Schedule::kThread);
    const SymInt row = FloorDiv(own.iterator, columns_.place.end);
    const SymInt column = Mod(own.iterator, columns_.place.end);
    Nest finish = first_.nests().finish;
    Body body;
    std::vector<ContainerId> totals;
    for (const Sum& sum : sums_) {
      const Dimension other =
          NewDimension("other", warp_.end, Schedule::kUnrolled);
      const Memlet part = {parts[totals.size()], {other.iterator, row, column}};
      const Memlet total = {
          totals.emplace_back(AddLocal(sdfg_, sum.result(), "total", {}))};
      for (const Memlet& read : finish.Reads()) {
        if (read.container == sum.result()) {
          ReplaceRead(finish, read, ReadOf(sdfg_, total));
        }
      }
      Append(body, Run({total, sum.nests().start.tasklet.value}));
      Append(body, Over({other}, Run(Adding(total, ReadOf(sdfg_, part)))));
    }
    body.push_back({Substitute(finish.tasklet, Point(first_, row, column)),
                    finish.location});
    return ThreadMap(
        {own}, If(rows_.Has(row) && columns_.Has(column), std::move(body)),
        std::move(totals));
  }

  Sdfg& sdfg_;
  const std::vector<Sum>& sums_;
  const Sum& first_;
  const Options& options_;
  const int64_t vectors_;  // Of a column.
  const Tile rows_;
  const Tile columns_;
  const Dimension warp_;
  const Dimension lane_;
  const int64_t threads_;
  const SymInt thread_;
};

// Wide weights that change, such as the matrices of C loops, gain more from
// sharing a kernel with their other readers.
bool AreWeights(const Sdfg& sdfg, const Memlet& read, Vector vector) {
  return sdfg[read.container].role == Role::kConstant ||
         vector.terms > LanesOf(DType::kFloat32);
}

std::optional<Sum> FindSum(const Sdfg& sdfg, const Usage& usage,
                           const BodyEdits& edits, size_t position,
                           FloatMode float_mode) {
  const std::optional<Nest> nest = AsNest(sdfg.body[position]);
  if (!nest || edits.IsErased(position)) return std::nullopt;
  const auto product = MatchThinProduct(sdfg, *nest, float_mode);
  const auto vector = product ? VectorOf(sdfg, *product) : std::nullopt;
  if (!vector || !AreWeights(sdfg, product->weights, *vector)) {
    return std::nullopt;
  }
  const auto whole = FindWholeReduction(sdfg, usage, edits, position);
  if (!whole) return std::nullopt;
  return Sum{*whole, *product, *vector};
}

// Whether they meet point by point in one epilogue, as a gate and what it gates
// do.
bool EndTogether(const Sum& a, const Sum& b) {
  const auto sizes = [](const Sum& x) {
    return Shape{CountOf(x.product.rows), CountOf(x.product.columns),
                 CountOf(x.product.terms), x.vector.terms};
  };
  const Dimension row = NewDimension("row", CountOf(a.product.rows));
  const Dimension column = NewDimension("column", CountOf(a.product.columns));
  const auto store = [&](const Sum& x) {
    return Substitute(x.nests().finish.tasklet.output,
                      x.Point(row.iterator, column.iterator));
  };
  return a.whole.finish == b.whole.finish && sizes(a) == sizes(b) &&
         store(a) == store(b);
}

}  // namespace

void TurnThinWeights(Sdfg& sdfg, const Options& options) {
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    std::optional<Nest> nest = AsNest(sdfg.body[position]);
    const std::optional<ThinProduct> product =
        nest ? MatchThinProduct(sdfg, *nest, options.float_mode) : std::nullopt;
    if (!product || sdfg[product->weights.container].role != Role::kConstant ||
        VectorOf(sdfg, *product)) {
      continue;
    }
    Dimensions order = product->columns;
    Append(order, product->terms);
    std::erase_if(
        order, [&](const Dimension& x) { return !Uses(product->weights, x); });
    if (!StaticShape(ExtentsOf(order))) continue;
    const Nest copy =
        PackOperand(sdfg, *nest, product->weights, CoordinatesOf(order));
    edits.Replace(position, {ToNode(sdfg, copy), ToNode(sdfg, *nest)});
  }
  std::move(edits).Apply();
}

void TileThinProducts(Sdfg& sdfg, const Options& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  // Backwards, so that a nest that reads two products goes to the later one.
  for (size_t position = sdfg.body.size(); position-- > 0;) {
    const auto find = [&](size_t at) {
      return FindSum(sdfg, usage, edits, at, options.float_mode);
    };
    const std::optional<Sum> last = find(position);
    if (!last) continue;
    std::vector<Sum> sums = {*last};
    for (const Memlet& read : last->nests().finish.Reads()) {
      for (const size_t writer : usage.Writers(read.container)) {
        const auto other = writer < position ? find(writer) : std::nullopt;
        if (!other || !EndTogether(*last, *other)) continue;
        sums.push_back(*other);
        edits.Erase(other->whole.start);
        edits.Erase(other->whole.update);
      }
    }
    last->whole.Replace(edits, {ThinKernel(sdfg, sums, options).Build()});
  }
  std::move(edits).Apply();
  NameIterators(sdfg);
}

}  // namespace polyloom::gpu
