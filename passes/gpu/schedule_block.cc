#include "passes/gpu/schedule_block.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/bounds.h"
#include "passes/append.h"
#include "passes/contraction/contraction.h"
#include "passes/gpu/block_product.h"
#include "passes/gpu/held_scratch.h"
#include "passes/gpu/interior.h"
#include "passes/gpu/kernel.h"
#include "passes/gpu/long_runs.h"
#include "passes/gpu/ring.h"
#include "passes/gpu/stage.h"
#include "passes/gpu/task_rows.h"
#include "passes/gpu/terms.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

// Plain multiply-adds take their terms in unrolled runs of up to this many.
constexpr int64_t kLongestRun = 16;
constexpr int64_t kShortestRun = 8;

// An operand where the product finds it: the element of one of a thread's own
// rows or columns, and of a term.
using Placed = std::function<Memlet(const SymInt& slot, const SymInt& term)>;

class BlockScheduler {
 public:
  BlockScheduler(Sdfg& sdfg, const ops::Tasks& tasks, TaskRows rows,
                 const BlockShape& shape)
      : sdfg_(sdfg),
        tasks_(tasks),
        fragments_(sdfg, shape),
        scratch_(fragments_, std::move(rows), tasks.scratch) {}

  absl::StatusOr<Node> Run() && {
    ASSIGN_OR_RETURN(Body body, ScheduleBody(tasks_.body));
    RETURN_IF_ERROR(scratch_.status());
    return KernelNode(tasks_.dimensions, std::move(body), fragments_.locals());
  }

 private:
  const GpuInstruction& instruction() const { return fragments_.instruction(); }
  Scalar Read(const Memlet& memlet) const { return ReadOf(sdfg_, memlet); }
  Node Statement(Tasklet tasklet) const {
    return {std::move(tasklet), location_};
  }
  Node Step(const Share& share, Tasklet tasklet, bool is_wide = false) const {
    return fragments_.InThreads(
        share.Over({Statement(std::move(tasklet))}, is_wide));
  }

  absl::StatusOr<Body> ScheduleBody(const Body& body) {
    Body scheduled;
    for (const Node& node : body) {
      location_ = node.location;
      ASSIGN_OR_RETURN(Body steps, ScheduleNode(node));
      Append(scheduled, std::move(steps));
    }
    return scheduled;
  }

  absl::StatusOr<Body> ScheduleNode(const Node& node) {
    if (const std::optional<Nest> nest = AsNest(node)) {
      const std::optional<Dimension> row = scratch_.rows().RowOf(*nest);
      if (!row)
        return Body{Fragments::InOneThread({scratch_.Redirected(node)})};
      return IsProduct(*nest) ? Multiply(*nest, *row) : Compute(*nest, *row);
    }
    if (ring_) return Unsupported("a loop of a task holds more than nests");
    if (node.As<Let>() != nullptr) return Body{scratch_.Redirected(node)};
    const Loop* loop = node.As<Loop>();
    if (loop == nullptr) return Unsupported("a task branches");
    ring_.emplace(fragments_, node);
    ASSIGN_OR_RETURN(Body work, ScheduleBody(loop->body));
    if (instruction().is_matrix()) work = BranchOnInterior(std::move(work));
    Body pipelined = std::move(*ring_).Around(std::move(work));
    ring_.reset();
    return pipelined;
  }

  // A pointwise nest, or a reduction of each row.
  absl::StatusOr<Body> Compute(const Nest& nest, const Dimension& row) {
    const Dimensions others = Without(nest.dimensions, {row});
    if (others.size() > 1 || Contains(nest.Reduced(), row)) {
      return Unsupported("a nest of a task is not along its rows");
    }
    const Share share(fragments_, row,
                      others.empty() ? std::optional<Dimension>() : others[0]);
    if (!nest.Reduced().empty()) return ReduceRows(nest, share);
    if (const int64_t runs = RunsToJoin(fragments_, scratch_, nest, share);
        runs > 1) {
      return StoreInLongRuns(fragments_, scratch_, nest, share, runs);
    }
    Tasklet tasklet = scratch_.AtPoint(nest.tasklet, share);
    if (others.empty() &&
        !scratch_.rows().AxisOf(nest.tasklet.output.container)) {
      // All lanes of a row have its value.
      tasklet.output.predicate = tasklet.output.predicate &&
                                 LessEqual(fragments_.columns().Position(0), 0);
    }
    const bool touches_memory =
        std::ranges::any_of(nest.Memlets(), [&](const Memlet& memlet) {
          return !scratch_.rows().AxisOf(memlet.container);
        });
    return Body{Step(share, std::move(tasklet), touches_memory)};
  }

  // Each lane reduces its own columns. Then all lanes of a row exchange what
  // they have, in pairs, so that they end with the same bits.
  absl::StatusOr<Body> ReduceRows(const Nest& nest, const Share& share) {
    const Memlet& output = nest.tasklet.output;
    const Fragments::Side& columns = fragments_.columns();
    if (columns.warps != 1 || !scratch_.rows().AxisOf(output.container)) {
      return Unsupported("a reduction leaves its warp");
    }
    const Share rows(fragments_, share.row, {});
    const DType dtype = nest.tasklet.value.dtype();
    const auto add_registers = [&](const char* name) {
      return fragments_.AddRegisters(output.container, name,
                                     {rows.row_slot.end}, dtype,
                                     {rows.row_slot.iterator});
    };
    const Memlet own = add_registers("lane");
    const Memlet other = add_registers("other");
    const auto merging = [&](Predicate predicate) {
      return Memlet{own.container, own.subscripts, std::move(predicate),
                    output.reduction};
    };
    Body body = {
        Step(rows, {own, Scalar::Of(Neutral(*output.reduction, dtype))}),
        Step(share, {merging(share.has_column &&
                             Substitute(output.predicate, share.point)),
                     scratch_.AtPoint(nest.tasklet.value, share)})};
    for (int64_t distance = 1; distance < columns.deal.lanes; distance *= 2) {
      Memlet partner = own;
      partner.subscripts[0] = fragments_.Partner(distance);
      body.push_back(Step(rows, {other, Read(partner)}));
      body.push_back(Step(rows, {merging({}), Read(other)}));
    }
    Memlet total = scratch_.AtPoint(output, rows);
    total.predicate = {};
    body.push_back(Step(rows, {total, Read(own)}));
    return body;
  }

  absl::StatusOr<Body> Multiply(const Nest& nest, const Dimension& row) {
    const Dimension column = Without(nest.Kept(), {row}).front();
    const Dimension term = nest.Reduced().front();
    const Memlet& output = nest.tasklet.output;
    const std::optional<Factors> factors =
        Factorize(nest.tasklet.value, {row}, {column}, {term});
    if (!factors || scratch_.HasRows(factors->of_column) ||
        !scratch_.rows().AxisOf(output.container)) {
      return Unsupported("a product of a task is not one of two matrices");
    }
    const bool is_plain = IsPlainSum(nest.tasklet, *factors);
    const auto is_of_results = [&](const SymInt& condition) {
      return UsesAny(condition, Dimensions{row, column});
    };
    const Predicate own_terms = Conditions(output.predicate, is_of_results);
    if (instruction().is_matrix() && (!is_plain || !own_terms.always())) {
      return Unsupported("the instruction takes only plain sums");
    }

    const Dimension depth =
        NewDimension("k", RoundUp(term.end.Bounds().max,
                                  std::max(instruction().terms, kShortestRun)));
    const Bindings deep = {{term.iterator.name, depth.iterator}};
    const Predicate in_box = Below(depth.iterator, term.end);
    const Predicate is_term =
        in_box &&
        Substitute(Conditions(output.predicate, std::not_fn(is_of_results)),
                   deep);
    // Two paddings multiply to -0.0, which changes no sum.
    const auto padded = [&](const Scalar& factor, double padding) {
      const Scalar value = Substitute(factor, deep);
      if (!is_plain) return Restricted(value, in_box);
      const auto guarded = [&](const Scalar& x) {
        return Guard(is_term, x,
                     LiteralLike(x, instruction().is_matrix() ? 0 : padding));
      };
      if (!instruction().is_matrix()) return guarded(value);
      const DType dtype = *instruction().operand;
      const bool is_widened =
          value.op() == ScalarOp::kCast && value.operands()[0].dtype() == dtype;
      return is_widened ? guarded(value.operands()[0])
                        : Cast(guarded(value), dtype);
    };

    Body body;
    ASSIGN_OR_RETURN(
        const Placed of_row,
        Place({padded(factors->of_row, 0.0), row, depth, location_},
              fragments_.rows(), output.container, body));
    ASSIGN_OR_RETURN(
        const Placed of_column,
        Place({padded(factors->of_column, -0.0), column, depth, location_},
              fragments_.columns(), output.container, body));
    Land(body);

    const Share share(fragments_, row, column);
    Memlet sum = output;
    sum.predicate = Substitute(own_terms, deep);
    sum = scratch_.AtPoint(sum, share);
    if (instruction().is_matrix()) {
      Append(body, MultiplyMatrices(sum, share, depth, of_row, of_column));
    } else {
      body.push_back(MultiplyAndAdd({sum, nest.tasklet.value}, *factors, share,
                                    depth, is_plain ? Predicate() : is_term,
                                    of_row, of_column));
    }
    return body;
  }

  // Brings an operand to where the instruction reads it: by steps in `body`,
  // unless the loop around can do that earlier.
  absl::StatusOr<Placed> Place(Operand operand, const Fragments::Side& side,
                               ContainerId like, Body& body) {
    if (ReadsOf(operand.value).empty()) {
      return Unsupported("a factor has no terms");
    }
    const bool is_invariant = ring_ && ring_->IsInvariant(operand.value);
    Body& steps = is_invariant ? ring_->prologue() : body;
    const bool has_rows = scratch_.HasRows(operand.value);
    const Share share(fragments_, operand.side, operand.term);
    if (has_rows && instruction().is_matrix() &&
        IsHalf(operand.value.dtype()) && fragments_.columns().warps == 1) {
      return Hold(operand.value, share, like, steps);
    }

    const Dimension whole = NewDimension("side", side.Padded(operand.side.end));
    const Scalar given = operand.value;
    operand.value = Restricted(
        Substitute(given, {{operand.side.iterator.name, whole.iterator}}),
        Below(whole.iterator, operand.side.end));
    operand.side = whole;
    const bool is_streamed = ring_ && !is_invariant && !has_rows &&
                             fragments_.shape().ring_slots > 1 &&
                             ring_->IsKnownAhead(given);
    const Stage stage(fragments_, operand,
                      is_streamed ? fragments_.shape().ring_slots : 1, like);
    SymInt slot = 0;
    if (is_streamed) {
      ASSIGN_OR_RETURN(slot, ring_->Stream(stage));
    } else if (fragments_.shape().uses_copy_engine) {
      return Unsupported("the copy engine only fills a ring");
    } else if (has_rows) {
      Memlet to = stage.At(0, share.point.at(share.row.iterator.name),
                           share.point.at(operand.term.iterator.name));
      to.predicate = share.has_column;
      steps.push_back(Step(share, {to, scratch_.AtPoint(given, share)}));
    } else {
      Stage::Copy copy = stage.ByThreads(0);
      Append(copy.start, std::move(copy.finish));
      steps.push_back(fragments_.InThreads(std::move(copy.start)));
    }
    if (is_invariant) Land(steps);
    return [stage, slot, &side](const SymInt& own, const SymInt& term) {
      return stage.At(slot, side.Position(own), term);
    };
  }

  // The lanes of a row hold its terms as they would hold its results.
  Placed Hold(const Scalar& value, const Share& share, ContainerId like,
              Body& steps) {
    const auto in_registers = [&](const Scalar& element) {
      const Memlet held =
          share.AddRegisters(fragments_, like, "operand", element.dtype());
      steps.push_back(Step(share, {held, element}));
      return held;
    };
    Scalar element = scratch_.AtPoint(value, share);
    // With no condition in between, one instruction rounds and joins a pair.
    if (element.op() == ScalarOp::kCast) {
      element =
          Cast(Read(in_registers(element.operands()[0])), element.dtype());
    }
    const Memlet held = in_registers(element);
    return [this, id = held.container](const SymInt& own, const SymInt& term) {
      const Deal& deal = instruction().columns;
      return Memlet{
          id, {fragments_.Neighbour(deal.Lane(term)), own, deal.Slot(term)}};
    };
  }

  // Readies what `steps` have stored in shared memory for the barrier behind
  // them.
  void Land(Body& steps) const {
    bool has_copies = false;
    bool has_stores = false;
    for (const Node& step : steps) {
      has_copies |= HasSchedule(step, Schedule::kAsync);
      for (const ContainerId id : ContainersOf(step, Access::kWrite)) {
        has_stores |= IsShared(sdfg_[id].layout.storage);
      }
    }
    if (has_copies) steps.push_back({Sync{Sync::Kind::kCopies}, location_});
    if (has_stores && instruction().is_of_group()) {
      steps.push_back({Sync{Sync::Kind::kFence}, location_});
    }
  }

  Body MultiplyMatrices(const Memlet& sum, const Share& share,
                        const Dimension& depth, const Placed& of_row,
                        const Placed& of_column) const {
    Dimensions box = {share.row_slot,
                      NewDimension("across", share.run.end * share.lane.end),
                      depth};
    for (Dimension& each : box) each.schedule = instruction().schedule;
    const auto wide = [&](const Placed& operand, const Dimension& slot) {
      return Cast(Read(operand(slot.iterator, depth.iterator)),
                  sdfg_[sum.container].dtype);
    };
    Tasklet update = {sum, wide(of_row, box[0]) * wide(of_column, box[1])};
    update.output.subscripts.back() = box[1].iterator;
    Body body = {fragments_.InThreads({MapNode(box, {Statement(update)})})};
    // A ring that the engine fills does its own waiting.
    if (instruction().is_of_group() && !fragments_.shape().uses_copy_engine) {
      body.push_back({Sync{Sync::Kind::kProducts}, location_});
    }
    return body;
  }

  // The terms keep their order.
  Node MultiplyAndAdd(Tasklet update, const Factors& factors,
                      const Share& share, const Dimension& depth,
                      const Predicate& is_term, const Placed& of_row,
                      const Placed& of_column) {
    const int64_t length = std::gcd(Typical(depth.end), kLongestRun);
    const Dimension run = NewDimension("terms", FloorDiv(depth.end, length));
    const Dimension term = NewDimension("term", length, Schedule::kUnrolled);
    Body body;
    std::vector<ContainerId> operands;
    const auto load = [&](const Scalar& factor, const Placed& from,
                          const SymInt& slots, int64_t lanes,
                          const SymInt& slot) {
      const ContainerId id = operands.emplace_back(AddKernelLocal(
          sdfg_, update.output.container, "operand", {slots}, factor.dtype()));
      const Dimensions vectors = {
          NewDimension("vector", FloorDiv(slots, lanes), Schedule::kUnrolled),
          LaneDimension(lanes)};
      const SymInt own = vectors[0].iterator * lanes + vectors[1].iterator;
      Append(body,
             Over(vectors,
                  {Statement({{id, {own}}, Read(from(own, depth.iterator))})}));
      update.value = Replaced(update.value, factor, Read({id, {slot}}));
    };
    load(factors.of_row, of_row, share.row_slot.end, instruction().rows.run,
         share.row_slot.iterator);
    load(factors.of_column, of_column, share.run.end * share.lane.end,
         instruction().columns.run, share.column_slot);
    Append(body, share.Over({Statement(update)}));
    body = Substituted(
        If(is_term, std::move(body)),
        {{depth.iterator.name, run.iterator * length + term.iterator}});
    return fragments_.InThreads(
        {MapNode({run, term}, std::move(body), std::move(operands))});
  }

  Sdfg& sdfg_;
  const ops::Tasks& tasks_;
  Fragments fragments_;
  HeldScratch scratch_;
  std::optional<Ring> ring_;  // Of the loop that is being scheduled.
  SourceLocation location_;
};

}  // namespace

absl::StatusOr<Node> ScheduleBlocks(Sdfg& sdfg, ops::Tasks tasks,
                                    const BlockShape& shape) {
  NormalizeTask(tasks);
  ASSIGN_OR_RETURN(TaskRows rows, TaskRows::Of(tasks));
  return BlockScheduler(sdfg, tasks, std::move(rows), shape).Run();
}

}  // namespace polyloom::gpu
