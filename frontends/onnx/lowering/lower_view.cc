// Operators that rearrange elements without arithmetic.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <string_view>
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
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// A size of 0 stands for that of the input, unless `allowzero`.
absl::StatusOr<Shape> RequestedShape(Arguments& a, const Tensor& x) {
  ASSIGN_OR_RETURN(Shape shape, a.KnownSizes("shape"));
  RETURN_IF_ERROR(CheckModelRank(shape.size()));
  const bool copies = !a.Flag("allowzero");
  for (int axis = 0; axis < std::ssize(shape); ++axis) {
    SymInt& size = shape[axis];
    const SymInt own = axis < x.rank() ? x.shape()[axis] : 0;
    if (copies && size == 0) size = own;
    if (size == -1 || size == own) continue;
    RETURN_IF_ERROR(
        a.Require(LessEqual(copies ? Min(own, 1) : 0, size),
                  absl::StrCat("the size ", size, " is too small")));
  }
  return shape;
}

Tensor Reshaped(Arguments& a) {
  const Tensor x = a.x();
  ASSIGN_OR_RETURN(Shape shape, RequestedShape(a, x));
  const SymInt count = Product(x.shape());
  // Sizes that stay need no division, which may not simplify.
  Shape others = shape;
  Shape remaining = x.shape();
  if (std::erase(others, SymInt(-1)) == 1 && Product(others) != 0) {
    std::erase_if(others, [&](const SymInt& size) {
      const auto same = std::ranges::find(remaining, size);
      if (same == remaining.end()) return false;
      remaining.erase(same);
      return true;
    });
    const SymInt size = FloorDiv(Product(remaining), Max(Product(others), 1));
    std::ranges::replace(shape, SymInt(-1), size);
  }
  const SymInt wanted = Product(shape);
  if (wanted == count || (wanted.AsConstant() && count.AsConstant()) ||
      std::ranges::count(shape, SymInt(-1)) > 0) {
    return Reshape(x, shape);
  }
  return Reshape(a.Conform(Reshape(x, {count}), 0, wanted), shape);
}

Tensor Flatten(Arguments& a) {
  const Tensor x = a.x();
  int64_t axis = a.Int("axis", 1);
  if (axis != x.rank()) {
    ASSIGN_OR_RETURN(axis, ResolveAxis(axis, x.rank()));
  }
  const absl::Span<const SymInt> sizes = x.shape();
  return Reshape(x, {Product(sizes.first(axis)), Product(sizes.subspan(axis))});
}

Tensor Squeezed(Arguments& a) {
  Tensor x = a.x();
  ASSIGN_OR_RETURN(Axes axes, a.AttributeOrInput("axes"));
  const bool drops_all = axes.empty();
  for (int axis = 0; drops_all && axis < x.rank(); ++axis) {
    const SymInt& size = x.shape()[axis];
    if (!size.Bounds().Contains(1)) continue;
    if (size != 1) {
      return Unsupported("the rank of its result depends on whether ", size,
                         " is 1; bound it with --dim");
    }
    axes.push_back(axis);
  }
  for (const int64_t axis : axes) x = a.Conform(x, axis, 1);
  return Squeeze(x, axes);
}

Tensor Unsqueezed(Arguments& a) {
  Tensor x = a.x();
  ASSIGN_OR_RETURN(const Axes named, a.AttributeOrInput("axes"));
  RETURN_IF_ERROR(CheckModelRank(x.shape().size() + named.size()));
  ASSIGN_OR_RETURN(
      std::vector<int> axes,
      ResolveAxes(named, x.rank() + static_cast<int>(named.size())));
  std::ranges::sort(axes);
  for (const int axis : axes) x = Unsqueeze(x, axis);
  return x;
}

Tensor Permuted(Arguments& a) {
  Axes reversed = AxesFrom(a.x(), 0);
  std::ranges::reverse(reversed);
  return Permute(a.x(), a.List("perm", reversed));
}

Tensor Expanded(Arguments& a) {
  ASSIGN_OR_RETURN(const Shape sizes, a.KnownSizes("shape"));
  RETURN_IF_ERROR(CheckModelRank(sizes.size()));
  const std::vector<Tensor> both =
      a.Aligned({a.builder().Fill(sizes, Literal()), a.x()});
  RETURN_IF_ERROR(both[0].status());
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShapes(both[1].shape(), sizes));
  return Expand(both[1], shape);
}

Tensor Tiled(Arguments& a) {
  ASSIGN_OR_RETURN(const Shape repeats, a.KnownSizes("repeats"));
  if (std::ssize(repeats) != a.x().rank()) {
    return Invalid("it takes one number of repeats for each axis");
  }
  return ops::Tile(a.x(), repeats);
}

Results Split(Arguments& a) {
  const Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), x.rank()));
  ASSIGN_OR_RETURN(Shape sizes, a.KnownSizes("split"));
  for (const int64_t size : a.List("split", Ints())) sizes.emplace_back(size);
  const auto count = static_cast<int64_t>(a.output_count());
  if (sizes.empty()) {
    const SymInt part = CeilDiv(x.shape()[axis], count);
    sizes.assign(count, part);
    if (a.opset() >= 18) sizes.back() = x.shape()[axis] - part * (count - 1);
  }
  if (a.Int("num_outputs", count) != count || std::ssize(sizes) != count) {
    return Invalid("the number of parts is not that of its outputs");
  }
  return Divide(a, x, axis, sizes);
}

// The `count` axes that are named, or else the first ones.
absl::StatusOr<std::vector<int>> NamedAxes(Axes axes, int64_t count, int rank) {
  if (axes.empty()) {
    axes.resize(count);
    std::iota(axes.begin(), axes.end(), 0);
  }
  if (std::ssize(axes) != count) {
    return Invalid("it is given numbers for ", count, " of ", axes.size(),
                   " axes");
  }
  return ResolveAxes(axes, rank);
}

// Counts from the start, if the sign of `bound` is not known.
SymInt WithKnownSign(const SymInt& bound, const SymInt& size) {
  if (bound.Bounds().min >= 0 || bound.Bounds().max < 0) return bound;
  return Max(bound + size * Max(Min(-bound, 1), 0), 0);
}

Tensor Sliced(Tensor x, const Shape& starts, const Shape& ends,
              const Axes& named, Ints steps) {
  RETURN_IF_ERROR(x.status());
  ASSIGN_OR_RETURN(const auto axes,
                   NamedAxes(named, std::ssize(starts), x.rank()));
  if (steps.empty()) steps.assign(axes.size(), 1);
  if (ends.size() != axes.size() || steps.size() != axes.size()) {
    return Invalid("it takes as many ends and steps as starts");
  }
  for (size_t i = 0; i < axes.size() && x.ok(); ++i) {
    const SymInt size = x.shape()[axes[i]];
    if (steps[i] > 0) {
      x = Slice(x, axes[i], WithKnownSign(starts[i], size),
                WithKnownSign(ends[i], size), steps[i]);
    } else {
      // Unlike in Python, a start before the first element still takes it.
      const bool is_from_end = starts[i].Bounds().max < 0;
      x = Slice(x, axes[i],
                is_from_end ? Max(starts[i], -Max(size, 1)) : starts[i],
                ends[i], steps[i]);
    }
  }
  return x;
}

Shape SizesOf(Arguments& a, std::string_view attribute) {
  const Ints numbers = a.List(attribute);
  return {numbers.begin(), numbers.end()};
}

Tensor SlicedByAttributes(Arguments& a) {
  return Sliced(a.x(), SizesOf(a, "starts"), SizesOf(a, "ends"),
                a.List("axes", Ints()), {});
}

Tensor SlicedByInputs(Arguments& a) {
  ASSIGN_OR_RETURN(const Shape starts, a.KnownSizes("starts"));
  ASSIGN_OR_RETURN(const Shape ends, a.KnownSizes("ends"));
  ASSIGN_OR_RETURN(const Axes axes, a.KnownInts("axes"));
  ASSIGN_OR_RETURN(const Ints steps, a.KnownInts("steps"));
  return Sliced(a.x(), starts, ends, axes, steps);
}

Tensor Padded(Arguments& a, const Shape& pads, const Axes& named,
              const Tensor& fill) {
  const Tensor x = a.x();
  RETURN_IF_ERROR(x.status());
  const std::string mode =
      a.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const int64_t count = named.empty() ? x.rank() : std::ssize(named);
  if (std::ssize(pads) != 2 * count) {
    return Invalid("it takes two amounts for each axis that it pads");
  }
  ASSIGN_OR_RETURN(const auto axes, NamedAxes(named, count, x.rank()));
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (int64_t i = 0; i < count; ++i) {
    before[axes[i]] = pads[i];
    after[axes[i]] = pads[count + i];
    const SymInt reach = Max(pads[i], pads[count + i]);
    if (mode == "constant" || reach == 0) continue;
    RETURN_IF_ERROR(
        a.Require(Less(mode == "reflect" ? reach : 0, x.shape()[axes[i]]),
                  absl::StrCat("axis ", axes[i], " is too short")));
  }
  if (mode == "constant") {
    return ops::PadWith(x, before, after, Reshape(fill, {}));
  }
  const std::string ours = mode == "edge"   ? "replicate"
                           : mode == "wrap" ? "circular"
                                            : mode;
  return CallOne("pad", {x},
                 {{"before", before}, {"after", after}, {"mode", ours}});
}

Tensor PaddedByAttributes(Arguments& a) {
  return Padded(a, SizesOf(a, "pads"), {},
                ScalarLike(a.x(), a.Real("value", 0)));
}

Tensor PaddedByInputs(Arguments& a) {
  ASSIGN_OR_RETURN(const Shape pads, a.KnownSizes("pads"));
  ASSIGN_OR_RETURN(const Axes axes, a.KnownInts("axes"));
  return Padded(a, pads, axes,
                a.Optional("constant_value").value_or(ScalarLike(a.x(), 0)));
}

Tensor CenterCropPad(Arguments& a) {
  const Tensor x = a.x();
  ASSIGN_OR_RETURN(const Shape sizes, a.KnownSizes("shape"));
  ASSIGN_OR_RETURN(const auto axes, NamedAxes(a.List("axes", Ints()),
                                              std::ssize(sizes), x.rank()));
  Shape before(x.rank(), 0);
  Shape after(x.rank(), 0);
  for (size_t i = 0; i < axes.size(); ++i) {
    const SymInt more = sizes[i] - x.shape()[axes[i]];
    before[axes[i]] = FloorDiv(Max(more, 0), 2) - FloorDiv(Max(-more, 0), 2);
    after[axes[i]] = more - before[axes[i]];
  }
  return Pad(x, before, after, Literal::Int(x.dtype(), 0));
}

Tensor Triangle(Arguments& a) {
  const bool is_upper = a.Flag("upper", true);
  const Tensor x = a.x();
  if (!a.Given("k") || a.value("k").IsKnown()) {
    ASSIGN_OR_RETURN(const SymInt k,
                     a.Given("k") ? a.KnownSize("k") : SymInt());
    return ops::Triangle(x, is_upper ? ops::Side::kUpper : ops::Side::kLower,
                         k);
  }
  if (x.rank() < 2) return Invalid("it takes matrices");
  const Tensor offset = Iota(a.builder(), x.shape(), x.rank() - 1) -
                        Iota(a.builder(), x.shape(), x.rank() - 2);
  const Tensor k = Reshape(a["k"], {});
  return Where(is_upper ? offset >= k : offset <= k, x, 0);
}

absl::StatusOr<int64_t> BlockSize(Arguments& a) {
  const int64_t size = a.Int("blocksize");
  if (size < 1 || a.x().rank() != 4) {
    return Invalid("it takes four axes, and a positive size of blocks");
  }
  return size;
}

Tensor DepthToSpace(Arguments& a) {
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(a));
  const Tensor x = a.x();
  const Shape& in = x.shape();
  const SymInt channels = FloorDiv(FloorDiv(in[1], block), block);
  const Tensor blocks =
      a.Choice("mode", {"DCR", "CRD"}) == "DCR"
          ? Permute(Reshape(x, {in[0], block, block, channels, in[2], in[3]}),
                    {0, 3, 4, 1, 5, 2})
          : Permute(Reshape(x, {in[0], channels, block, block, in[2], in[3]}),
                    {0, 1, 4, 2, 5, 3});
  return Reshape(blocks, {in[0], channels, in[2] * block, in[3] * block});
}

Tensor SpaceToDepth(Arguments& a) {
  ASSIGN_OR_RETURN(const int64_t block, BlockSize(a));
  const Shape in = a.x().shape();
  const SymInt rows = FloorDiv(in[2], block);
  const SymInt columns = FloorDiv(in[3], block);
  const Tensor x =
      a.Conform(a.Conform(a.x(), 2, rows * block), 3, columns * block);
  const Tensor blocks = Permute(
      Reshape(x, {in[0], in[1], rows, block, columns, block}),
      a.Choice("mode", {"DCR", "CRD"}) == "DCR" ? Axes{0, 3, 5, 1, 2, 4}
                                                : Axes{0, 1, 3, 5, 2, 4});
  return Reshape(blocks, {in[0], in[1] * block * block, rows, columns});
}

}  // namespace

std::vector<Lowering> ViewLowerings() {
  return {
      {"Reshape", 5, "data shape!", Reshaped},
      {"Flatten", 1, "input", Flatten},
      {"Squeeze", 1, "data axes!?", Squeezed},
      {"Unsqueeze", 1, "data axes!?", Unsqueezed},
      {"Transpose", 1, "data", Permuted},
      {"Expand", 8, "input shape!", Expanded},
      {"Tile", 6, "input repeats!", Tiled},
      {"Concat", 4, "inputs*",
       +[](Arguments& a) { return Join(a, a.All(), a.Int("axis")); }},
      {"Split", 2, "input split!?", Split},
      {"Slice", 1, "data", SlicedByAttributes},
      {"Slice", 10, "data starts! ends! axes!? steps!?", SlicedByInputs},
      {"Pad", 2, "data", PaddedByAttributes},
      {"Pad", 11, "data pads! constant_value? axes!?", PaddedByInputs,
       "Reflecting more than once"},
      {"CenterCropPad", 18, "input_data shape!", CenterCropPad},
      {"Trilu", 14, "input k?", Triangle},
      {"DepthToSpace", 1, "input", DepthToSpace},
      {"SpaceToDepth", 1, "input", SpaceToDepth},
  };
}

}  // namespace polyloom::onnx
