// What detectors do with their boxes.

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/indexing.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/formulas.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/ops/serial.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

using ops::Serial;

// [batch, boxes, 2] each.
struct Corners {
  Tensor low;
  Tensor high;
};

Corners CornersOf(const Tensor& boxes, bool are_centered) {
  const Tensor first = Slice(boxes, 2, 0, 2);
  const Tensor second = Slice(boxes, 2, 2, 4);
  if (are_centered) return {first - second / 2.0, first + second / 2.0};
  return {Minimum(first, second), Maximum(first, second)};
}

// Whether the intersection of two boxes is above `limit` times their union.
Scalar Overlaps(const Corners& boxes, const SymInt& batch, const SymInt& one,
                const SymInt& other, const Tensor& limit) {
  const auto box = [&](const SymInt& i) {
    return Corners{Row(Row(boxes.low, 0, batch), 0, i),
                   Row(Row(boxes.high, 0, batch), 0, i)};
  };
  const auto area = [](const Corners& corners) {
    const Tensor sides = Relu(corners.high - corners.low);
    return Row(sides, 0, 0) * Row(sides, 0, 1);
  };
  const Corners x = box(one);
  const Corners y = box(other);
  const Tensor shared = area({Maximum(x.low, y.low), Minimum(x.high, y.high)});
  return (shared / (area(x) + area(y) - shared) > limit).element();
}

// An optional number; an empty tensor also leaves it out.
std::optional<Tensor> Setting(const Arguments& a, std::string_view input,
                              DType dtype) {
  if (!a.Given(input) || Product(a[input].shape()) == 0) return std::nullopt;
  return Cast(Reshape(a[input], {}), dtype);
}

// Goes through each row of `order`, and keeps the `most` first `candidates`
// that overlap no box kept before.
Tensor Suppress(const Corners& boxes, const Tensor& order,
                const Tensor& candidates, const Tensor& most,
                const Tensor& limit) {
  Builder& builder = order.builder();
  const Shape& shape = order.shape();
  const SymInt& size = shape[2];
  Tensor keeps = builder.Materialize(candidates);
  const Tensor kept = builder.Temporary(DType::kInt64, shape);
  for (const Tensor* x : {&std::as_const(keeps), &kept, &most, &limit}) {
    RETURN_IF_ERROR(x->status());
  }
  const auto below = [](const Scalar& x, const Scalar& y) {
    return Scalar::Apply(ScalarOp::kLt, {x, y});
  };
  const auto both = [](const Scalar& x, const Scalar& y) {
    return Scalar::Apply(ScalarOp::kAnd, {x, y});
  };
  const auto write = [&](Serial& code, const Indices& row) {
    const Scalar count = code.Variable("count", Scalar::Index(0));
    code.For(size, [&](const SymInt& i) {
      const Scalar keep = keeps(ops::Then(row, i));
      const SymInt box = code.Subscript(order(ops::Then(row, i)), size);
      const Scalar seen = code.Variable("seen", Scalar::Index(0));
      code.Set(keep, both(keep, below(count, most.element())));
      code.While(both(keep, below(seen, count)), [&] {
        const SymInt other = code.Subscript(
            kept(ops::Then(row, code.Subscript(seen, size))), size);
        code.Set(keep,
                 Scalar::Apply(ScalarOp::kNot,
                               {Overlaps(boxes, row[0], box, other, limit)}));
        code.Set(seen, seen + Scalar::Index(1));
      });
      code.If(keep, [&] {
        code.Set(kept(ops::Then(row, code.Subscript(count, size))),
                 Scalar::Index(box));
        code.Set(count, count + Scalar::Index(1));
      });
    });
  };
  Serial::ForEach(builder, {shape[0], shape[1]}, write);
  return keeps;
}

Tensor NonMaxSuppression(Arguments& a) {
  const Tensor scores = a["scores"];
  if (scores.rank() != 3) return Invalid("the scores must have three axes");
  const Shape& shape = scores.shape();
  const Tensor boxes = a.Conform(a.Conform(a.x(), 0, shape[0]), 1, shape[2]);
  RETURN_IF_ERROR(boxes.status());
  RETURN_IF_ERROR(ops::RequireFloat(boxes));
  RETURN_IF_ERROR(ops::RequireType("boxes", boxes, scores.dtype(),
                                   {shape[0], shape[2], 4}));
  ASSIGN_OR_RETURN(const std::vector<Tensor> sorted,
                   Call("top_k", {scores},
                        {{"axis", 2}, {"count", shape[2]}, {"descending", 1}}));
  const std::optional<Tensor> least =
      Setting(a, "score_threshold", scores.dtype());
  const Tensor keeps =
      Suppress(CornersOf(boxes, a.Flag("center_point_box")), sorted[1],
               least ? sorted[0] > *least
                     : a.builder().Fill(shape, Literal::Int(DType::kBool, 1)),
               Setting(a, "max_output_boxes_per_class", DType::kInt64)
                   .value_or(SizeLike(scores, 0)),
               Setting(a, "iou_threshold", scores.dtype())
                   .value_or(ScalarLike(scores, 0)));
  ASSIGN_OR_RETURN(const std::vector<Tensor> places, ops::TruePositions(keeps));
  return Stack({places[0], places[1], Gather(sorted[1], places)}, 1);
}

}  // namespace

std::vector<Lowering> DetectionLowerings() {
  return {
      {"NonMaxSuppression", 10,
       "boxes scores max_output_boxes_per_class? iou_threshold? "
       "score_threshold?",
       NonMaxSuppression},
  };
}

}  // namespace polyloom::onnx
