#include "passes/algorithms/winograd.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "passes/algorithms/window_product.h"
#include "passes/algorithms/winograd_bounds.h"
#include "passes/algorithms/winograd_matrices.h"
#include "passes/analysis/kernel_form.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/sources.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/loops/vectorize.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/staging.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Winograd costs memory and digits, so it has to win clearly.
constexpr double kRequiredGain = 1.25;
constexpr int64_t kFloatsPerLine = 16;
// Of a tile. Their direct sums fit the registers, and hide their latency.
constexpr int64_t kDirectRows = 2;

using Matrix = WinogradMatrices::Matrix;

Scalar Float(double value) {
  return Scalar::Of(Literal::Float(DType::kFloat32, value));
}

Scalar Read(const Memlet& memlet) {
  return Scalar::Read(memlet, DType::kFloat32);
}

Scalar AddProduct(const std::optional<Scalar>& sum, double weight,
                  const Scalar& value) {
  const Scalar term = weight == 1 ? value : Float(weight) * value;
  return sum ? *sum + term : term;
}

// The sum of weights[i] * value(i). Even and odd terms are summed apart, and up
// to their sign, so that the rows for opposite points share both sums.
Scalar Combine(const std::vector<double>& weights,
               absl::FunctionRef<Scalar(int64_t)> value) {
  std::optional<Scalar> total;
  for (const int64_t parity : {0, 1}) {
    std::optional<Scalar> sum;
    double sign = 1;
    for (int64_t i = std::ssize(weights); i-- > 0;) {
      if (i % 2 != parity || weights[i] == 0) continue;
      if (!sum) sign = std::copysign(1, weights[i]);
      sum = AddProduct(sum, weights[i] * sign, value(i));
    }
    if (sum) total = AddProduct(total, sign, *sum);
  }
  return *total;
}

class WinogradBuilder {
 public:
  WinogradBuilder(Sdfg& sdfg, const Nest& update, const WindowProduct& product,
                  int64_t size, const ScheduleOptions& options)
      : sdfg_(sdfg),
        update_(update),
        product_(product),
        size_(size),
        span_(size + kWinogradTaps - 1),
        matrices_(MakeWinogradMatrices(size)),
        options_(options) {}

  // `finish` is the nest that takes the results of the update.
  Body Run(Array bounds_of_weights, const Nest& finish) && {
    const Memlet weights = TransformWeights();
    AddBounds(weights, std::move(bounds_of_weights));
    const Memlet inputs = AddSpread("points", channel_);
    TransformInputs(inputs);

    const Dimensions kept = {point_, group_, tile_, filter_};
    Memlet sums = Stage("sums", kept);
    const Memlet products = AddSpread("products", filter_);
    AppendNest(kept, {sums, Float(0)});
    const Scalar sum = Read(sums);
    sums.reduction = Combiner::kAdd;
    AppendNest({point_, group_, tile_, filter_, channel_},
               {sums, Read(inputs) * Read(weights)});
    AppendNest(kept, {products, sum});

    TransformProducts(products, finish);
    return std::move(body_);
  }

 private:
  Dimension Fresh(std::string name, const SymInt& extent) const {
    return FreshDimension(sdfg_, std::move(name), extent);
  }
  ContainerId result() const { return update_.tasklet.output.container; }
  Memlet Stage(std::string_view suffix, const Dimensions& dimensions) {
    return AddStage(sdfg_, result(), suffix, CoordinatesOf(dimensions));
  }
  Node Store(const Memlet& output, const Scalar& value) const {
    return {Tasklet{output, value}, update_.location};
  }
  void AppendNest(const Dimensions& dimensions, const Tasklet& tasklet) {
    body_.push_back(ToNode(sdfg_, {dimensions, tasklet, update_.location}));
  }

  // A value for each point of each tile. Odd numbers of cache lines between
  // rows and between points spread them over the sets of the cache.
  Memlet AddSpread(std::string_view suffix, const Dimension& inner) {
    const auto odd = [](const SymInt& count) {
      return FloorDiv(count, 2) * 2 + 1;
    };
    const SymInt lines = odd(CeilDiv(inner.end, kFloatsPerLine));
    return AddStage(sdfg_, result(), suffix,
                    {{group_.iterator, group_.end},
                     {point_.iterator, point_.end},
                     {tile_.iterator, odd(tile_.end)},
                     {inner.iterator, lines * kFloatsPerLine}});
  }
  Memlet AtPoint(const Memlet& memlet, const SymInt& down,
                 int64_t across) const {
    return Substitute(memlet, {{point_.iterator.name, down * span_ + across}});
  }

  // The bounds follow the points, as further rows of the same products.
  Memlet AtBound(const Memlet& memlet, const SymInt& bound) const {
    return Substitute(memlet, {{point_.iterator.name, span_ * span_ + bound}});
  }

  // The first position of the current tile.
  SymInt Corner(int axis) const {
    const int64_t across = product_.TilesAlong(1, size_);
    return size_ * (axis == 1 ? Mod(tile_.iterator, across)
                              : Mod(FloorDiv(tile_.iterator, across),
                                    product_.TilesAlong(0, size_)));
  }

  // How many positions there are from there on.
  SymInt Room(int axis) const {
    return product_.position[axis].end - Corner(axis);
  }

  // The convolution's iterators at a place in the current tile.
  Bindings At(const Indices& place, const Indices& tap = {0, 0}) const {
    const int64_t per_image =
        product_.TilesAlong(0, size_) * product_.TilesAlong(1, size_);
    Bindings at = {
        {product_.image.iterator.name, FloorDiv(tile_.iterator, per_image)},
        {product_.group.iterator.name, group_.iterator},
        {product_.filter.iterator.name, filter_.iterator},
        {product_.channel.iterator.name, channel_.iterator}};
    for (const int axis : {0, 1}) {
      at[product_.position[axis].iterator.name] = Corner(axis) + place[axis];
      at[product_.tap[axis].iterator.name] = tap[axis];
    }
    return at;
  }

  // In the order in which weights are usually stored.
  Memlet TransformWeights() {
    const Dimension down = Fresh("down", span_);
    const Dimension tap = Fresh("tap", kWinogradTaps);
    const Memlet half =
        Stage("half_weights", {down, group_, filter_, channel_, tap});
    Memlet whole = Stage("weights", {point_, group_, filter_, channel_});
    for (int64_t i = 0; i < span_; ++i) {
      AppendNest({group_, filter_, channel_, tap},
                 {Substitute(half, {{down.iterator.name, i}}),
                  Combine(matrices_.filter[i], [&](int64_t k) {
                    return Read(Substitute(product_.weights,
                                           At({0, 0}, {k, tap.iterator})));
                  })});
    }
    for (int64_t j = 0; j < span_; ++j) {
      AppendNest({down, group_, filter_, channel_},
                 {AtPoint(whole, down.iterator, j),
                  Combine(matrices_.filter[j], [&](int64_t k) {
                    return Read(Substitute(half, {{tap.iterator.name, k}}));
                  })});
    }
    return whole;
  }

  void AddBounds(const Memlet& weights, Array bounds) {
    const Dimension bound = Fresh("bound", kWinogradBounds);
    const Memlet known{
        sdfg_.AddConstant(sdfg_[result()].name + "_bounds", std::move(bounds),
                          update_.location),
        {bound.iterator, group_.iterator, filter_.iterator, channel_.iterator}};
    AppendNest({bound, group_, filter_, channel_},
               {AtBound(weights, bound.iterator), Read(known)});
  }

  // The map over `lanes` that stores matrix * from * matrix' through `to`.
  Node Transform(const Matrix& matrix, const Dimension& lanes,
                 absl::FunctionRef<Memlet(int64_t, int64_t)> from,
                 absl::FunctionRef<Memlet(int64_t, int64_t)> to) {
    const int64_t rows = std::ssize(matrix);
    const ContainerId half = AddLocal(sdfg_, result(), "half", {rows, span_});
    Body body;
    for (int64_t j = 0; j < span_; ++j) {
      for (int64_t i = 0; i < rows; ++i) {
        body.push_back(Store({half, {i, j}}, Combine(matrix[i], [&](int64_t k) {
                               return Read(from(k, j));
                             })));
      }
    }
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < rows; ++j) {
        body.push_back(Store(to(i, j), Combine(matrix[j], [&](int64_t k) {
                               return Read({half, {i, k}});
                             })));
      }
    }
    return MapNode({lanes}, std::move(body), {half});
  }

  void AppendKernel(Body for_tile, std::vector<ContainerId> locals) {
    const Remarks remarks =
        options_.remarks.For(static_cast<double>(TypicalCount(update_.Kept())));
    VectorizeMaps(sdfg_, for_tile, options_.target, options_.float_mode,
                  remarks);
    Dimensions tiles = {group_, tile_};
    for (Dimension& dimension : tiles) {
      dimension.schedule = ParallelIfWorthwhile({update_});
    }
    body_.push_back(MapNode(tiles, std::move(for_tile), std::move(locals)));
    for (const SourceLocation& location : SourcesOf(body_.back())) {
      if (location == update_.location) continue;
      remarks.Done(Topic::kFused, location, "shares a loop with ",
                   update_.location);
      options_.remarks.Done(Topic::kFused, update_.location,
                            "shares a loop with ", location);
      if (!UsesThreads(body_.back())) continue;
      remarks.Done(Topic::kParallel, location, TypicalCount(tiles),
                   " tasks for the threads");
    }
  }

  void TransformInputs(const Memlet& inputs) {
    // The last tiles may hang over the edge.
    const auto pixel = [&](int64_t down, int64_t across) {
      const Indices place = {down, across};
      Memlet read = Substitute(product_.pixels, At(place));
      for (const int axis : {0, 1}) {
        read.predicate =
            read.predicate && Less(place[axis], Room(axis) + kWinogradTaps - 1);
      }
      return read;
    };
    Node transform =
        Transform(matrices_.input, channel_, pixel,
                  [&](int64_t i, int64_t j) { return AtPoint(inputs, i, j); });
    const auto bounds = BoundsOfInputs(
        size_, [&](int64_t i, int64_t j) { return Read(pixel(i, j)); },
        [&](int axis, int64_t place) { return Less(place, Room(axis)); });
    Body& body = transform.As<Map>()->body;
    for (int64_t i = 0; i < kWinogradBounds; ++i) {
      body.insert(body.begin(), Store(AtBound(inputs, i), bounds[i]));
    }
    AppendKernel({std::move(transform)}, {});
  }

  void TransformProducts(const Memlet& products, Nest finish) {
    const ContainerId tile = AddLocal(sdfg_, result(), "results",
                                      {size_, size_, vector_.end * lanes_});
    const auto in_tile = [&](const SymInt& i, const SymInt& j) {
      return Memlet{tile, {i, j, filter_.iterator}};
    };
    Body body = {
        Transform(
            matrices_.output, filter_,
            [&](int64_t i, int64_t j) { return AtPoint(products, i, j); },
            in_tile),
        Mend(tile, products)};

    const Dimensions places = {Fresh("down", Min(size_, Room(0))),
                               Fresh("across", Min(size_, Room(1)))};
    const Indices place = {places[0].iterator, places[1].iterator};
    Memlet replaced = update_.tasklet.output;
    replaced.reduction.reset();
    finish.tasklet = Substitute(finish.tasklet, At(place));
    ReplaceRead(finish, Substitute(replaced, At(place)),
                Read(in_tile(place[0], place[1])));
    body.push_back(MapNode(
        places, {MapNode({filter_}, {{finish.tasklet, finish.location}})}));
    AppendKernel(std::move(body), {tile});
  }

  // Computes again each vector of filters in which some result is in doubt.
  Node Mend(ContainerId tile, const Memlet& products) {
    const auto corner = [&](int64_t down, int64_t across) {
      return Read(
          {tile, {down * (size_ - 1), across * (size_ - 1), filter_.iterator}});
    };
    // Every point goes into a corner, so this is NaN unless all are finite.
    const Scalar excess =
        Read(AtBound(products, 0)) - Read(AtBound(products, 1)) +
        (corner(0, 0) + corner(0, 1) + corner(1, 0) + corner(1, 1)) * Float(0);
    const Scalar fails = Select(
        Scalar::Apply(ScalarOp::kLe, {excess, Float(0)}), Float(0), Float(1));

    const SymInt first = vector_.iterator * lanes_;
    const Dimension place = Fresh("place", Min(lanes_, filter_.end - first));
    Memlet failures{AddLocal(sdfg_, result(), "failures", {})};
    const Scalar has_failed =
        Scalar::Apply(ScalarOp::kNe, {Read(failures), Float(0)});
    Body body = {Store(failures, Float(0))};
    failures.reduction = Combiner::kAdd;
    body.push_back(MapNode(
        {place},
        {Store(failures, Substitute(fails, {{filter_.iterator.name,
                                             first + place.iterator}}))}));
    body.push_back({Branch{has_failed, {Directly(tile)}}, update_.location});
    return MapNode({vector_}, std::move(body), {failures.container});
  }

  // Computes one vector of filters of the tile as the update does.
  Node Directly(ContainerId tile) {
    const Dimensions terms = {Fresh("tap_down", kWinogradTaps),
                              Fresh("tap_across", kWinogradTaps), channel_};
    const Indices tap = {terms[0].iterator, terms[1].iterator};
    Dimension lane = Fresh("lane", lanes_);
    const SymInt filter = vector_.iterator * lanes_ + lane.iterator;

    Memlet plain = Substitute(product_.weights, At({0, 0}, tap));
    plain.predicate = Less(filter, filter_.end);
    const Dimensions of_weights = {group_,   vector_,  terms[0],
                                   terms[1], channel_, lane};
    const Memlet weights = Stage("direct_weights", of_weights);
    AppendNest(
        of_weights,
        {weights, Read(Substitute(plain, {{filter_.iterator.name, filter}}))});

    const Dimension rows = Fresh("rows", size_ / kDirectRows);
    lane.schedule = Schedule::kVector;
    const Dimensions held = {
        FreshDimension(sdfg_, "row", kDirectRows, Schedule::kUnrolled),
        FreshDimension(sdfg_, "column", size_, Schedule::kUnrolled), lane};
    const Indices place = {rows.iterator * kDirectRows + held[0].iterator,
                           held[1].iterator};
    // Places beyond the image repeat the last one.
    const Memlet pixel = Substitute(
        product_.pixels,
        At({Min(place[0], Room(0) - 1), Min(place[1], Room(1) - 1)}, tap));

    const Memlet sum{AddLocal(sdfg_, result(), "direct", ExtentsOf(held)),
                     {held[0].iterator, held[1].iterator, lane.iterator}};
    Memlet update = sum;
    update.reduction = Combiner::kAdd;
    return MapNode(
        {rows},
        {MapNode(held, {Store(sum, Float(0))}),
         MapNode(terms,
                 {MapNode(held, {Store(update, Read(pixel) * Read(weights))})}),
         MapNode(held,
                 {Store({tile, {place[0], place[1], filter}}, Read(sum))})},
        {sum.container});
  }

  Sdfg& sdfg_;
  const Nest& update_;
  const WindowProduct& product_;
  const int64_t size_;
  const int64_t span_;  // The inputs along one side of a tile.
  const WinogradMatrices matrices_;
  const ScheduleOptions& options_;

  const Dimension point_ = Fresh("point", span_* span_ + kWinogradBounds);
  const Dimension group_ = Fresh("group", product_.group.end);
  const Dimension tile_ = Fresh("tile", product_.Tiles(size_));
  const Dimension filter_ = Fresh("filter", product_.filter.end);
  const Dimension channel_ = Fresh("channel", product_.channel.end);
  const int64_t lanes_ = options_.target.Lanes(DType::kFloat32);
  const Dimension vector_ = Fresh("filters", CeilDiv(filter_.end, lanes_));
  Body body_;
};

// The side of a tile, or 1 for direct convolution.
int64_t ChooseTile(const Sdfg& sdfg, const Nest& update,
                   const WindowProduct& product,
                   const ScheduleOptions& options) {
  std::vector<Candidate<int64_t>> sizes = {
      {"direct", 1}, {"Winograd 2x2", 2}, {"Winograd 4x4", 4}};
  std::ranges::stable_sort(sizes, {}, [&](const Candidate<int64_t>& size) {
    return WindowProductCycles(sdfg, product, size.value, options.target) *
           (size.value == 1 ? 1 : kRequiredGain);
  });
  return Choose(options.chooser, "convolution", FormOf(sdfg, {update}),
                std::move(sizes));
}

}  // namespace

void ApplyWinograd(Sdfg& sdfg, const ScheduleOptions& options) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t position = sdfg.body.size(); position-- > 0;) {
    const std::optional<Nest> update = AsNest(sdfg.body[position]);
    if (!update) continue;
    const std::optional<WindowProduct> product =
        MatchWindowProduct(sdfg, *update, options.target);
    if (!product) continue;
    const std::optional<WholeReduction> whole =
        FindWholeReduction(sdfg, usage, edits, position);
    if (!whole || whole->nests.start.tasklet.value != Float(0)) continue;
    std::optional<Array> bounds = BoundsOfWeights(sdfg, *product);
    if (!bounds) continue;
    const int64_t size = ChooseTile(sdfg, *update, *product, options);
    if (size == 1) continue;
    options.remarks.Done(Topic::kNote, update->location,
                         "Winograd's algorithm, on tiles of ", size, "x", size,
                         " results");
    whole->Replace(edits,
                   WinogradBuilder(sdfg, *update, *product, size, options)
                       .Run(*std::move(bounds), whole->nests.finish));
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
