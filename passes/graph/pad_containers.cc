#include "passes/graph/pad_containers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/polyhedral/projection.h"
#include "sdfg/builder/map_over.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// A wider border, as a large dilation needs, costs more than the tests.
constexpr int64_t kMaxGrowth = 16;
constexpr int64_t kMaxStride = 16;

// How far reads reach before and behind each dimension.
struct Border {
  std::vector<int64_t> before;
  std::vector<int64_t> after;
  std::optional<Scalar> value;  // Of its elements.

  void Include(const Border& other) {
    value = other.value;
    before.resize(other.before.size());
    after.resize(other.after.size());
    for (size_t i = 0; i < before.size(); ++i) {
      before[i] = std::max(before[i], other.before[i]);
      after[i] = std::max(after[i], other.after[i]);
    }
  }
  Shape Around(Shape shape) const {
    for (size_t i = 0; i < shape.size(); ++i) {
      shape[i] = shape[i] + before[i] + after[i];
    }
    return shape;
  }
  Indices Inside(Indices subscripts) const {
    for (size_t i = 0; i < subscripts.size(); ++i) {
      subscripts[i] = subscripts[i] + before[i];
    }
    return subscripts;
  }
};

// Where its predicate fails, `read` may also leave the container on a side that
// is not tested. A diagonal does, whose one test stands for two axes.
bool MayLeaveElsewhere(const Memlet& read, const Shape& shape,
                       const Border& border) {
  const auto follows_another_axis = [&](size_t axis) {
    for (size_t other = 0; other < shape.size(); ++other) {
      if (other == axis || border.before[other] + border.after[other] == 0) {
        continue;
      }
      for (const Symbol& symbol : SymbolsOf(read.subscripts[other])) {
        if (Uses(read.subscripts[axis], symbol.name)) return true;
      }
    }
    return false;
  };
  const Shape padded = border.Around(shape);
  const Indices inside = border.Inside(read.subscripts);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (follows_another_axis(axis) &&
        !InRange(inside[axis], 0, padded[axis]).always()) {
      return true;
    }
  }
  return false;
}

// How far `room` falls below zero, at any sizes.
std::optional<int64_t> Overhang(const SymInt& room, const Dimensions& loops) {
  if (!IsQuasiAffine(room, loops)) {
    return room.Bounds().bounded() ? std::optional(-room.Bounds().min)
                                   : std::nullopt;
  }
  const SymInt least = LowerBound(room, loops);
  const int64_t typical = std::max<int64_t>(0, -Typical(least));
  if (least.AsConstant()) return typical;
  // With a stride, it depends on the remainder of a size.
  for (int64_t width = typical; width < typical + kMaxStride; ++width) {
    const absl::StatusOr<Predicate> sizes =
        Project(loops, Less(room + width, 0), loops);
    if (sizes.ok() && sizes->never()) return width;
  }
  return std::nullopt;
}

// The border that makes the predicate of `read` needless. Nothing unless that
// tests the container's bounds and nothing else.
std::optional<Border> BorderFor(const Memlet& read, const Shape& shape,
                                const Dimensions& loops) {
  Border border;
  std::vector<SymInt> untested(read.predicate.conditions().begin(),
                               read.predicate.conditions().end());
  if (untested.empty()) return std::nullopt;
  for (size_t i = 0; i < shape.size(); ++i) {
    for (auto [room, widths] :
         {std::pair(read.subscripts[i], &border.before),
          std::pair(shape[i] - 1 - read.subscripts[i], &border.after)}) {
      const bool is_tested = std::erase(untested, room) > 0;
      const std::optional<int64_t> width =
          is_tested ? Overhang(room, loops) : 0;
      if (!width) return std::nullopt;
      widths->push_back(*width);
    }
  }
  if (!untested.empty() || MayLeaveElsewhere(read, shape, border) ||
      Typical(Product(border.Around(shape))) / kMaxGrowth >
          Typical(Product(shape))) {
    return std::nullopt;
  }
  return border;
}

// The part of `value` that gives the elements of `read`, and else padding that
// is the same at all points. Quantized layers pad with their zero point.
std::pair<Scalar, Scalar> WithPadding(const Scalar& value, const Scalar& read) {
  for (const Scalar& part : PostOrder(value)) {
    const auto operands = part.operands();
    if (part.op() == ScalarOp::kSelect && operands[1] == read &&
        operands[0] == Scalar::Holds(read.memlet().predicate) &&
        FreeSymbols({While{operands[2], {}}, {}}).empty()) {
      return {part, operands[2]};
    }
  }
  return {read, LiteralLike(read, 0)};
}

class Padder {
 public:
  explicit Padder(Sdfg& sdfg) : sdfg_(sdfg), usage_(sdfg), edits_(sdfg) {}

  void Run() && {
    for (size_t i = 0; i < sdfg_.body.size(); ++i) DropPredicates(i);
    for (const auto& [id, border] : grown_) Grow(id, border);
    std::move(edits_).Apply();
  }

 private:
  // Leaves the reads out of bounds until their containers have grown.
  void DropPredicates(size_t position) {
    std::optional<Nest> nest = AsNest(sdfg_.body[position]);
    if (!nest || nest->tasklet.output.reduction != Combiner::kAdd ||
        nest->tasklet.value.op() != ScalarOp::kMul) {
      return;
    }
    for (const Memlet& read : nest->Reads()) {
      const ContainerId source = read.container;
      std::optional<Border> border =
          BorderFor(read, sdfg_[source].shape, nest->dimensions);
      if (!border) continue;
      const DType dtype = sdfg_[source].dtype;
      const auto [guarded, padding] =
          WithPadding(nest->tasklet.value, Scalar::Read(read, dtype));
      border->value = padding;
      Memlet padded{source, read.subscripts};
      if (CanGrow(source, padding)) {
        grown_[source].Include(*border);
      } else {
        // Schedules look for the start of a sum right before its terms.
        const bool follows_start =
            position > 0 && !usage_.Writers(source).contains(position - 1) &&
            usage_.Writers(nest->tasklet.output.container)
                .contains(position - 1);
        padded = {
            CopyWithBorder(source, *border, position - (follows_start ? 1 : 0)),
            border->Inside(read.subscripts)};
      }
      nest->tasklet.value =
          Rewrite(nest->tasklet.value, [&](const Scalar& node) {
            return node == guarded ? Scalar::Read(padded, dtype) : node;
          });
      sdfg_.body[position] = ToNode(sdfg_, *nest);
    }
  }

  // The target of a reduction stays as it is, since the copy out of it becomes
  // the reduction's epilogue and costs nothing.
  bool CanGrow(ContainerId id, const Scalar& padding) const {
    const auto earlier = grown_.find(id);
    return sdfg_[id].role == Role::kTemporary &&
           usage_.Writers(id).size() == 1 &&
           padding.op() == ScalarOp::kLiteral &&
           (earlier == grown_.end() || earlier->second.value == padding);
  }

  void Grow(ContainerId id, const Border& border) {
    Usage::Positions users = usage_.Readers(id);
    users.insert(*usage_.Writers(id).begin());
    for (const size_t user : users) {
      EditEachMemlet(sdfg_.body[user], [&](Memlet& memlet, Access) {
        if (memlet.container != id) return;
        memlet.subscripts = border.Inside(memlet.subscripts);
      });
    }
    sdfg_[id].shape = border.Around(sdfg_[id].shape);
    for (Node& fill : FillBorder(id, border)) {
      edits_.InsertBefore(*usage_.Writers(id).begin(), std::move(fill));
    }
  }

  ContainerId CopyWithBorder(ContainerId source, const Border& border,
                             size_t position) {
    const Shape shape = sdfg_[source].shape;
    const ContainerId padded =
        AddTemporary(sdfg_, source, "padded", border.Around(shape));
    Body nodes = FillBorder(padded, border);
    const Indices axes = AxesOf(shape);
    nodes.push_back(
        Over(shape, {{padded, border.Inside(axes)},
                     Scalar::Read({source, axes}, sdfg_[source].dtype)}));
    for (Node& node : nodes) edits_.InsertBefore(position, std::move(node));
    return padded;
  }

  // Slabs that cover the border of `id` once.
  Body FillBorder(ContainerId id, const Border& border) const {
    Body fills;
    Shape box = sdfg_[id].shape;
    Indices corner(box.size(), 0);
    for (size_t axis = 0; axis < box.size(); ++axis) {
      const SymInt inside =
          box[axis] - border.before[axis] - border.after[axis];
      for (const auto& [begin, width] :
           {std::pair<SymInt, int64_t>(0, border.before[axis]),
            std::pair(inside + border.before[axis], border.after[axis])}) {
        if (width == 0) continue;
        box[axis] = width;
        corner[axis] = begin;
        Indices subscripts = AxesOf(box);
        for (size_t i = 0; i < box.size(); ++i) {
          subscripts[i] = subscripts[i] + corner[i];
        }
        fills.push_back(Over(box, {{id, subscripts}, *border.value}));
      }
      box[axis] = inside;
      corner[axis] = border.before[axis];
    }
    return fills;
  }

  Node Over(const Shape& shape, const Tasklet& tasklet) const {
    const SourceLocation& location = sdfg_[tasklet.output.container].location;
    return {MapOver(sdfg_, shape, tasklet, location), location};
  }

  Sdfg& sdfg_;
  const Usage usage_;
  BodyEdits edits_;
  absl::btree_map<ContainerId, Border> grown_;
};

}  // namespace

void PadContainers(Sdfg& sdfg) { Padder(sdfg).Run(); }

}  // namespace polyloom
