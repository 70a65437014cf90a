#include "passes/gpu/stage.h"

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <optional>
#include <tuple>
#include <utility>
#include <vector>

#include "passes/append.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/terms.h"
#include "sdfg/support/status.h"
#include "targets/tensor_map.h"

namespace polyloom::gpu {
namespace {

constexpr int64_t kLongestLineBytes = 128;
// An operand that has to be transposed is loaded in runs of this many terms.
// That is a whole sector of floats, and with rows that are one vector longer
// than the tile, the stores meet in no bank.
constexpr int64_t kRunOfTerms = 8;

// The read that moves the most data.
Memlet MainRead(const Sdfg& sdfg, const Operand& operand) {
  return std::ranges::max(ReadsOf(operand.value), {}, [&](const Memlet& read) {
    return std::pair(Uses(read, operand.side) && Uses(read, operand.term),
                     Typical(sdfg[read.container].ByteCount()));
  });
}

}  // namespace

Stage::Stage(Fragments& fragments, Operand operand, int64_t slots,
             ContainerId like)
    : fragments_(fragments), operand_(std::move(operand)) {
  const Sdfg& sdfg = fragments.sdfg();
  const Memlet read = MainRead(sdfg, operand_);
  reads_along_terms_ =
      Distance(sdfg, read, operand_.term) < Distance(sdfg, read, operand_.side);
  const DType dtype = operand_.value.dtype();
  const int64_t size = ByteSize(dtype);
  int64_t inner = Typical(operand_.side.end);
  int64_t outer = Typical(operand_.term.end);
  if (!fragments.instruction().is_matrix()) {
    container_ = fragments.AddShared(
        like, "stage", {slots, outer, inner + (kVectorBytes / size)}, dtype);
    return;
  }
  lies_along_terms_ = reads_along_terms_ || !IsHalf(dtype);
  if (lies_along_terms_) std::swap(inner, outer);
  line_ = std::gcd(inner, kLongestLineBytes / size);
  container_ =
      fragments.AddShared(like, "stage", {slots, inner / line_, outer, line_},
                          dtype, Storage::kSwizzled);
}

Memlet Stage::At(const SymInt& slot, const SymInt& position,
                 const SymInt& term) const {
  const SymInt& inner = lies_along_terms_ ? term : position;
  const SymInt& outer = lies_along_terms_ ? position : term;
  if (line_ == 0) return {container_, {slot, outer, inner}};
  return {container_, {slot, FloorDiv(inner, line_), outer, Mod(inner, line_)}};
}

Stage::Sweep Stage::SweepOf(int64_t lanes) const {
  const SymInt& width = operand_.side.end;
  const SymInt& depth = operand_.term.end;
  const int64_t threads = fragments_.shape().Threads();
  Sweep sweep = {NewDimension("pass", CeilDiv(width * depth, threads * lanes),
                              Schedule::kUnrolled),
                 LaneDimension(lanes)};
  const SymInt vector = sweep.pass.iterator * threads + fragments_.thread();
  sweep.exists = Less(vector, FloorDiv(width * depth, lanes));
  // The place in a line of `length` elements, and the number of that line.
  const auto in_lines = [&](const SymInt& length) {
    const SymInt vectors = FloorDiv(length, lanes);
    return std::pair(Mod(vector, vectors) * lanes + sweep.lane.iterator,
                     FloorDiv(vector, vectors));
  };
  if (!reads_along_terms_) {
    std::tie(sweep.position, sweep.term) = in_lines(width);
  } else if (lies_along_terms_) {
    std::tie(sweep.term, sweep.position) = in_lines(depth);
  } else {
    const auto [place, run] = in_lines(kRunOfTerms);
    sweep.term = FloorDiv(run, width) * kRunOfTerms + place;
    sweep.position = Mod(run, width);
  }
  return sweep;
}

Stage::Sweep Stage::WidestSweep(int64_t most_lanes) const {
  const Sdfg& sdfg = fragments_.sdfg();
  const Memlet read = MainRead(sdfg, operand_);
  for (int64_t lanes = most_lanes;; lanes /= 2) {
    Sweep sweep = SweepOf(lanes);
    const Memlet loaded = Substitute(read, PointOf(sweep.position, sweep.term));
    if (lanes == 1 || IsWide(sdfg, loaded, sweep.lane)) return sweep;
  }
}

Bindings Stage::PointOf(const SymInt& position, const SymInt& term) const {
  return {{operand_.side.iterator.name, position},
          {operand_.term.iterator.name, term}};
}

Node Stage::Statement(Tasklet tasklet) const {
  return {std::move(tasklet), operand_.location};
}

Stage::Copy Stage::ByThreads(const SymInt& slot) const {
  Sdfg& sdfg = fragments_.sdfg();
  const DType source = sdfg[MainRead(sdfg, operand_).container].dtype;
  const int64_t chunk = kVectorBytes / ByteSize(operand_.value.dtype());
  Sweep sweep = WidestSweep(line_ == 0 ? LanesOf(source) : chunk);
  const auto in_passes = [&](Tasklet tasklet) {
    return Over(
        {sweep.pass},
        If(sweep.exists, Over({sweep.lane}, {Statement(std::move(tasklet))})));
  };
  Nest store = {
      {},
      {At(slot, sweep.position, sweep.term),
       Substitute(operand_.value, PointOf(sweep.position, sweep.term))}};
  if (const Scalar& value = store.tasklet.value;
      line_ != 0 && value.op() == ScalarOp::kRead && sweep.lane.end == chunk &&
      reads_along_terms_ == lies_along_terms_ &&
      IsUniform(value.memlet().predicate, sweep.lane)) {
    sweep.lane.schedule = Schedule::kAsync;
    return {in_passes(store.tasklet)};
  }
  Copy copy;
  for (const Memlet& read : store.Reads()) {
    const Memlet held = fragments_.AddRegisters(
        container_, "loaded", {sweep.pass.end, sweep.lane.end},
        sdfg[read.container].dtype, {sweep.pass.iterator, sweep.lane.iterator});
    Append(copy.start, in_passes({held, ReadOf(sdfg, read)}));
    ReplaceRead(store, read, ReadOf(sdfg, held));
  }
  copy.finish = in_passes(store.tasklet);
  return copy;
}

absl::StatusOr<Body> Stage::ByEngine(const SymInt& slot) const {
  const Sdfg& sdfg = fragments_.sdfg();
  const Shape& shape = sdfg[container_].shape;
  const auto refusal = [] {
    return Unsupported("an operand is no box of a tensor");
  };
  if (line_ == 0 || operand_.value.op() != ScalarOp::kRead) return refusal();
  const Dimensions box = {NewDimension("line", shape[2], Schedule::kBulk),
                          NewDimension("place", line_, Schedule::kBulk)};
  Body copies;
  for (int64_t part = 0; part < Typical(shape[1]); ++part) {
    SymInt position = box[1].iterator + (part * line_);
    SymInt term = box[0].iterator;
    if (lies_along_terms_) std::swap(position, term);
    Memlet read = Substitute(operand_.value.memlet(), PointOf(position, term));
    const std::optional<TensorBox> found = AsTensorBox(sdfg, read, box);
    // The engine gives zeros only outside the tensor.
    const auto is_a_bound = [&](const SymInt& condition) {
      return std::ranges::count(found->inside.conditions(), condition) > 0;
    };
    if (!found ||
        !std::ranges::all_of(read.predicate.conditions(), is_a_bound)) {
      return refusal();
    }
    read.predicate = found->inside;
    copies.push_back(MapNode(
        box, {Statement({At(slot, position, term), ReadOf(sdfg, read)})}));
  }
  return copies;
}

}  // namespace polyloom::gpu
