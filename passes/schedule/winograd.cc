#include "passes/schedule/winograd.h"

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
#include "passes/append.h"
#include "passes/kernel_form.h"
#include "passes/nest.h"
#include "passes/schedule/loops.h"
#include "passes/schedule/reduction_ends.h"
#include "passes/schedule/window_product.h"
#include "passes/schedule/winograd_matrices.h"
#include "passes/transforms/staging.h"
#include "passes/transforms/vectorize.h"
#include "passes/usage.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Winograd costs memory and digits, so it has to win clearly.
constexpr double kRequiredGain = 1.25;
constexpr int64_t kFloatsPerLine = 16;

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
  Body Run(const Nest& finish) && {
    const Memlet weights = TransformWeights();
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

  // The first position of the current tile.
  SymInt Corner(int axis) const {
    const int64_t across = product_.TilesAlong(1, size_);
    return size_ * (axis == 1 ? Mod(tile_.iterator, across)
                              : Mod(FloorDiv(tile_.iterator, across),
                                    product_.TilesAlong(0, size_)));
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
    VectorizeMaps(sdfg_, for_tile, options_.target, options_.float_mode);
    Dimensions tiles = {group_, tile_};
    for (Dimension& dimension : tiles) {
      dimension.schedule = ParallelIfWorthwhile({update_});
    }
    body_.push_back(MapNode(tiles, std::move(for_tile), std::move(locals)));
  }

  void TransformInputs(const Memlet& inputs) {
    // The last tiles may hang over the edge.
    const auto pixel = [&](int64_t down, int64_t across) {
      const Indices place = {down, across};
      Memlet read = Substitute(product_.pixels, At(place));
      for (const int axis : {0, 1}) {
        read.predicate = read.predicate &&
                         Less(Corner(axis) + place[axis],
                              product_.position[axis].end + kWinogradTaps - 1);
      }
      return read;
    };
    AppendKernel({Transform(matrices_.input, channel_, pixel,
                            [&](int64_t i, int64_t j) {
                              return AtPoint(inputs, i, j);
                            })},
                 {});
  }

  void TransformProducts(const Memlet& products, Nest finish) {
    const ContainerId tile =
        AddLocal(sdfg_, result(), "results", {size_, size_, filter_.end});
    const auto in_tile = [&](const SymInt& i, const SymInt& j) {
      return Memlet{tile, {i, j, filter_.iterator}};
    };
    Body body = {Transform(
        matrices_.output, filter_,
        [&](int64_t i, int64_t j) { return AtPoint(products, i, j); },
        in_tile)};

    // Every point of a tile goes into one of its corners.
    const int64_t last = size_ - 1;
    Memlet check{AddLocal(sdfg_, result(), "check", {})};
    const Scalar checked = Read(check);
    body.push_back(Store(check, Float(0)));
    check.reduction = Combiner::kAdd;
    body.push_back(MapNode(
        {filter_}, {Store(check, Read(in_tile(0, 0)) + Read(in_tile(0, last)) +
                                     Read(in_tile(last, 0)) +
                                     Read(in_tile(last, last)))}));

    const Dimensions places = {
        Fresh("down", Min(size_, product_.position[0].end - Corner(0))),
        Fresh("across", Min(size_, product_.position[1].end - Corner(1)))};
    const Indices place = {places[0].iterator, places[1].iterator};
    const Memlet value = in_tile(place[0], place[1]);
    const Scalar is_not_finite =
        Scalar::Apply(ScalarOp::kNe, {checked * Float(0), Float(0)});
    body.push_back(
        {Branch{is_not_finite, {MapNode(places, Directly(value, place))}},
         update_.location});

    Memlet replaced = update_.tasklet.output;
    replaced.reduction.reset();
    finish.tasklet = Substitute(finish.tasklet, At(place));
    ReplaceRead(finish, Substitute(replaced, At(place)), Read(value));
    body.push_back(MapNode(
        places, {MapNode({filter_}, {{finish.tasklet, finish.location}})}));
    AppendKernel(std::move(body), {tile, check.container});
  }

  // Computes `value` for all filters as the update does.
  Body Directly(Memlet value, const Indices& place) {
    const Dimensions terms = {Fresh("tap_down", kWinogradTaps),
                              Fresh("tap_across", kWinogradTaps), channel_};
    const Bindings at = At(place, {terms[0].iterator, terms[1].iterator});
    const Dimensions of_weights = {group_, terms[0], terms[1], channel_,
                                   filter_};
    const Memlet weights = Stage("direct_weights", of_weights);
    AppendNest(of_weights, {weights, Read(Substitute(product_.weights, at))});

    const Node clear = MapNode({filter_}, {Store(value, Float(0))});
    value.reduction = Combiner::kAdd;
    const Scalar term = Read(Substitute(product_.pixels, at)) * Read(weights);
    return {clear, MapNode(terms, {MapNode({filter_}, {Store(value, term)})})};
  }

  Sdfg& sdfg_;
  const Nest& update_;
  const WindowProduct& product_;
  const int64_t size_;
  const int64_t span_;  // The inputs along one side of a tile.
  const WinogradMatrices matrices_;
  const ScheduleOptions& options_;

  const Dimension point_ = Fresh("point", span_* span_);
  const Dimension group_ = Fresh("group", product_.group.end);
  const Dimension tile_ = Fresh("tile", product_.Tiles(size_));
  const Dimension filter_ = Fresh("filter", product_.filter.end);
  const Dimension channel_ = Fresh("channel", product_.channel.end);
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
    const int64_t size = ChooseTile(sdfg, *update, *product, options);
    if (size == 1) continue;
    whole->Replace(edits,
                   WinogradBuilder(sdfg, *update, *product, size, options)
                       .Run(whole->nests.finish));
  }
  std::move(edits).Apply();
}

}  // namespace polyloom
