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

// A block's points of some dimensions. The last block repeats the last point.
struct Tile {
  Tile(const Dimensions& box, std::string_view name, int64_t size)
      : box(box),
        block(
            NewDimension(absl::StrCat(name, "s"), CeilDiv(CountOf(box), size))),
        place(NewDimension(name, size, Schedule::kUnrolled)) {}

  SymInt Index(const SymInt& at) const {
    return block.iterator * place.end + at;
  }
  bool IsWhole() const { return Mod(CountOf(box), place.end) == 0; }
  Predicate Has(const SymInt& at) const {
    return IsWhole() ? Predicate() : Less(Index(at), CountOf(box));
  }
  Bindings Point(const SymInt& at) const {
    return Unflatten(box,
                     IsWhole() ? Index(at) : Min(Index(at), CountOf(box) - 1));
  }

  Dimensions box;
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

class ThinKernel {
 public:
  ThinKernel(Sdfg& sdfg, const Reduction& nests, const ThinProduct& product,
             Vector vector, const Options& options)
      : sdfg_(sdfg),
        nests_(nests),
        product_(product),
        vector_(vector),
        options_(options),
        vectors_(TypicalCount(product.terms) / vector.terms),
        rows_(product.rows, "row",
              std::max<int64_t>(TypicalCount(product.rows), 1)),
        columns_(product.columns, "column",
                 ColumnsOfBlock(sdfg, nests.update, product, options)),
        warp_(NewDimension(
            "w",
            WarpsOfBlock(Typical(columns_.block.end), vectors_, options.target),
            Schedule::kWarp)),
        lane_(NewDimension("l", kWarpSize, Schedule::kThread)),
        threads_(Typical(warp_.end) * kWarpSize),
        thread_(warp_.iterator * kWarpSize + lane_.iterator),
        of_thread_(AddSums("sums", thread_, threads_, Storage::kPerThread)),
        of_warp_(
            AddSums("parts", warp_.iterator, warp_.end, Storage::kShared)) {}

  Node Build() && {
    const Scalar zero =
        Scalar::Of(Neutral(Combiner::kAdd, sdfg_[of_warp_.container].dtype));
    Body multiply = ForEachSum({of_thread_, zero});
    Append(multiply, Turns());
    Append(multiply,
           If(LessEqual(lane_.iterator, 0), ForEachSum({of_warp_, zero})));
    Node kernel = KernelNode(
        {columns_.block, rows_.block},
        {ThreadMap({warp_, lane_}, std::move(multiply)),
         ThreadMap({warp_, lane_},
                   ForEachSum(Adding(of_warp_, ReadOf(sdfg_, of_thread_)))),
         Finish()},
        {of_thread_.container, of_warp_.container});
    kernel.location = nests_.update.location;
    RemarkOnLaunch(kernel, threads_, options_.remarks);
    options_.remarks.Done(Topic::kTiled, kernel.location,
                          Typical(rows_.place.end), "x",
                          Typical(columns_.place.end),
                          " results stay in the registers of a thread, which "
                          "loads ",
                          vector_.terms, " weights at once");
    return kernel;
  }

 private:
  static Tasklet Adding(Memlet sum, const Scalar& term) {
    sum.reduction = Combiner::kAdd;
    return {sum, term};
  }

  ContainerId result() const { return nests_.update.tasklet.output.container; }
  Body Run(const Tasklet& tasklet) const {
    return {{tasklet, nests_.update.location}};
  }
  Body ForEachSum(const Tasklet& tasklet) const {
    return Over({rows_.place, columns_.place}, Run(tasklet));
  }

  Memlet AddSums(std::string_view suffix, const SymInt& owner,
                 const SymInt& owners, Storage storage) {
    return {AddKernelLocal(sdfg_, result(), suffix,
                           {owners, rows_.place.end, columns_.place.end},
                           sdfg_[result()].dtype, storage),
            {owner, rows_.place.iterator, columns_.place.iterator}};
  }

  Bindings Point(const SymInt& row, const SymInt& column) const {
    Bindings point = rows_.Point(row);
    point.merge(columns_.Point(column));
    return point;
  }

  // In each turn, neighbouring threads take neighbouring vectors.
  Body Turns() {
    const bool is_even = vectors_ % threads_ == 0;
    const Dimension turn = NewDimension(
        "turn",
        is_even ? vectors_ / threads_ : CeilDiv(vectors_ - thread_, threads_),
        is_even && vectors_ <= kMostUnrolledTurns * threads_
            ? Schedule::kUnrolled
            : Schedule::kSequential);
    return Over({turn},
                {Turn((turn.iterator * threads_ + thread_) * vector_.terms)});
  }

  // Multiplies the terms of one vector, from `first` on.
  Node Turn(const SymInt& first) {
    const SymInt column = columns_.place.iterator;
    const auto at = [&](const SymInt& term) {
      Bindings point = Point(rows_.place.iterator, column);
      point.merge(Unflatten(product_.terms, first + term));
      return point;
    };
    const int64_t in_element = vector_.terms / vector_.elements;
    const ContainerId held = AddLocal(sdfg_, product_.weights.container, "held",
                                      {columns_.place.end, vector_.elements});
    const Dimension element = LaneDimension(vector_.elements);
    Body body = Over(
        {columns_.place, element},
        Run({{held, {column, element.iterator}},
             ReadOf(sdfg_, Substitute(product_.weights,
                                      at(element.iterator * in_element)))}));

    // A few terms at a time, so that few widened values need registers.
    const Dimension lane = LaneDimension(std::min(vector_.terms, kMaxLanes));
    const Dimension part = NewDimension(
        "part", FloorDiv(vector_.terms, lane.end), Schedule::kUnrolled);
    const SymInt term = part.iterator * lane.end + lane.iterator;
    Nest update = nests_.update;
    update.tasklet.value = WithoutConversions(sdfg_, update.tasklet.value);
    ReplaceRead(update, product_.weights,
                ReadOf(sdfg_, {held, {column, FloorDiv(term, in_element)}}));
    Append(body, Over({part, rows_.place, columns_.place, lane},
                      Run(Adding(of_thread_,
                                 Substitute(update.tasklet.value, at(term))))));
    return MapNode({}, std::move(body), {held});
  }

  // A thread for each result adds the warps' parts, and runs the epilogue.
  Node Finish() {
    const Dimension own = NewDimension(
        "t", rows_.place.end * columns_.place.end, Schedule::kThread);
    const SymInt row = FloorDiv(own.iterator, columns_.place.end);
    const SymInt column = Mod(own.iterator, columns_.place.end);
    const Dimension other =
        NewDimension("other", warp_.end, Schedule::kUnrolled);
    const Memlet total = {AddLocal(sdfg_, result(), "total", {})};
    Nest finish = nests_.finish;
    for (const Memlet& read : finish.Reads()) {
      if (read.container == result()) {
        ReplaceRead(finish, read, ReadOf(sdfg_, total));
      }
    }
    Body body = Run({total, nests_.start.tasklet.value});
    Append(body,
           Over({other}, Run(Adding(total, ReadOf(sdfg_, {of_warp_.container,
                                                          {other.iterator, row,
                                                           column}})))));
    body.push_back(
        {Substitute(finish.tasklet, Point(row, column)), finish.location});
    return ThreadMap(
        {own}, If(rows_.Has(row) && columns_.Has(column), std::move(body)),
        {total.container});
  }

  Sdfg& sdfg_;
  const Reduction& nests_;
  const ThinProduct& product_;
  const Vector vector_;
  const Options& options_;
  const int64_t vectors_;  // Of a column.
  const Tile rows_;
  const Tile columns_;
  const Dimension warp_;
  const Dimension lane_;
  const int64_t threads_;
  const SymInt thread_;
  const Memlet of_thread_;
  const Memlet of_warp_;
};

// Wide weights that change, such as the matrices of C loops, gain more from
// sharing a kernel with their other readers.
bool AreWeights(const Sdfg& sdfg, const Memlet& read, Vector vector) {
  return sdfg[read.container].role == Role::kConstant ||
         vector.terms > LanesOf(DType::kFloat32);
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
    const std::optional<Nest> nest = AsNest(sdfg.body[position]);
    const std::optional<ThinProduct> product =
        nest ? MatchThinProduct(sdfg, *nest, options.float_mode) : std::nullopt;
    const std::optional<Vector> vector =
        product ? VectorOf(sdfg, *product) : std::nullopt;
    if (!vector || !AreWeights(sdfg, product->weights, *vector)) continue;
    if (const auto whole = FindWholeReduction(sdfg, usage, edits, position)) {
      whole->Replace(
          edits,
          {ThinKernel(sdfg, whole->nests, *product, *vector, options).Build()});
    }
  }
  std::move(edits).Apply();
  NameIterators(sdfg);
}

}  // namespace polyloom::gpu
