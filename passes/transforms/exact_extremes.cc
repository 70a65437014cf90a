#include "passes/transforms/exact_extremes.h"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>

#include "passes/analysis/nest.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using enum ScalarOp;

// A shorter loop fills no vector.
constexpr int64_t kFewestSteps = 16;
constexpr int64_t kMostSteps = std::numeric_limits<int32_t>::max();

struct Extreme {
  Combiner combiner;
  Scalar best;
  Scalar term;

  Scalar Beats(const Scalar& a, const Scalar& b) const {
    return combiner == Combiner::kMax ? Scalar::Apply(kLt, {b, a})
                                      : Scalar::Apply(kLt, {a, b});
  }
};

std::optional<Extreme> AsExtreme(const Node& node) {
  const auto* branch = node.As<Branch>();
  const auto* store = branch != nullptr && branch->then_body.size() == 1 &&
                              branch->else_body.empty()
                          ? branch->then_body[0].As<Tasklet>()
                          : node.As<Tasklet>();
  if (store == nullptr || store->output != Memlet{store->output.container} ||
      !IsFloat(store->value.dtype()) || IsHalf(store->value.dtype())) {
    return std::nullopt;
  }
  const Scalar best = Scalar::Read(store->output, store->value.dtype());
  const Scalar update = branch != nullptr
                            ? Select(branch->condition, store->value, best)
                            : store->value;
  if (update.op() != kSelect || update.operands()[2] != best)
    return std::nullopt;
  const Scalar& term = update.operands()[1];
  if (std::ranges::count(ReadsOf(term), store->output.container,
                         &Memlet::container) > 0) {
    return std::nullopt;
  }
  for (const Combiner combiner : {Combiner::kMax, Combiner::kMin}) {
    const Extreme extreme = {combiner, best, term};
    if (update.operands()[0] == extreme.Beats(term, best)) return extreme;
  }
  return std::nullopt;
}

Scalar Integer(DType dtype, int64_t value) {
  return Scalar::Of(Literal::Int(dtype, value));
}

Scalar BitsOf(const Scalar& number) {
  return Scalar::Apply(
      kBitcast, {number},
      ByteSize(number.dtype()) == 4 ? DType::kInt32 : DType::kInt64);
}

Scalar IsNegative(const Scalar& bits) {
  return Scalar::Apply(kLt, {bits, Integer(bits.dtype(), 0)});
}

// Turns the bits of floats into integers in the same order, and back.
Scalar InOrder(const Scalar& bits) {
  const Scalar magnitude = Scalar::Of(Identity(Combiner::kMin, bits.dtype()));
  return Select(IsNegative(bits), Scalar::Apply(kXor, {bits, magnitude}), bits);
}

class Rewriter {
 public:
  Rewriter(Sdfg& sdfg, const Loop& loop, Body& before, Body& body, Body& after)
      : sdfg_(sdfg), loop_(loop), before_(before), body_(body), after_(after) {}

  void Replace(const Extreme& extreme, const SourceLocation& location) {
    const auto& [combiner, best, term] = extreme;
    // The comparison raises the exception that the source's does.
    const Scalar worst = Scalar::Of(Identity(combiner, term.dtype()));
    const Scalar key =
        Reduce(combiner, InOrder(BitsOf(worst)),
               InOrder(BitsOf(Select(extreme.Beats(term, worst), term, worst))),
               location);
    Scalar found = Scalar::Apply(kBitcast, {InOrder(key)}, term.dtype());
    if (term.op() != kAbs) {
      const Scalar zero = LiteralLike(term, 0);
      found = Select(Scalar::Apply(kEq, {found, zero}),
                     FirstZero(term, location), found);
    }
    const Tasklet merge = {best.memlet(),
                           Select(extreme.Beats(found, best), found, best)};
    const Predicate runs = loop_.step > 0 ? Less(loop_.begin, loop_.end)
                                          : Less(loop_.end, loop_.begin);
    after_.push_back(
        {Branch{Scalar::Holds(runs), {{merge, location}}}, location});
  }

 private:
  // Returns the result, for use after the loop.
  Scalar Reduce(Combiner combiner, const Scalar& start, const Scalar& term,
                const SourceLocation& location) {
    const DType dtype = term.dtype();
    const Memlet key{
        sdfg_.Add({.name = "key", .dtype = dtype, .location = location})};
    const Scalar result = Scalar::Read(key, dtype);
    before_.push_back({Tasklet{key, start}, location});
    body_.push_back(
        {Tasklet{key, Scalar::Apply(OpOf(combiner, dtype), {result, term})},
         location});
    return result;
  }

  // Its place counts twice, and its sign once.
  Scalar FirstZero(const Scalar& term, const SourceLocation& location) {
    constexpr DType kPlace = DType::kUint32;
    const Scalar none = Scalar::Of(Identity(Combiner::kMin, kPlace));
    const Scalar place = Cast(Scalar::Index((loop_.iterator - loop_.begin) *
                                            (loop_.step > 0 ? 2 : -2)),
                              kPlace);
    const Scalar zero = LiteralLike(term, 0);
    const Scalar first =
        Reduce(Combiner::kMin, none,
               Select(Scalar::Apply(kEq, {term, zero}),
                      place + Cast(IsNegative(BitsOf(term)), kPlace), none),
               location);
    return Select(
        Cast(Scalar::Apply(kAnd, {first, Integer(kPlace, 1)}), DType::kBool),
        LiteralLike(term, -0.0), zero);
  }

  Sdfg& sdfg_;
  const Loop& loop_;
  Body& before_;
  Body& body_;
  Body& after_;
};

}  // namespace

void ReduceExtremesExactly(Sdfg& sdfg, Loop& loop, Body& before, Body& after) {
  const int64_t most =
      ((loop.end - loop.begin) * (loop.step > 0 ? 1 : -1)).Bounds().max;
  if (most < kFewestSteps || most > kMostSteps) return;
  Body body;
  Rewriter rewriter(sdfg, loop, before, body, after);
  for (const Node& node : loop.body) {
    const std::optional<Extreme> extreme = AsExtreme(node);
    const auto mentions_best = [&](const Node& other) {
      return std::ranges::count(ContainersOf(other),
                                extreme->best.memlet().container) > 0;
    };
    if (extreme && std::ranges::count_if(loop.body, mentions_best) == 1) {
      rewriter.Replace(*extreme, node.location);
    } else {
      body.push_back(node);
    }
  }
  loop.body = std::move(body);
}

}  // namespace polyloom
