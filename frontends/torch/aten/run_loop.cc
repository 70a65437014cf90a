// while_loop and prim::Loop.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "frontends/torch/aten/builtins.h"
#include "frontends/torch/aten/evaluator.h"
#include "frontends/torch/aten/numbers.h"
#include "frontends/torch/aten/slot.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;

constexpr int64_t kMostUnrolledTrips = 1024;

// Runs `step` while a condition holds, and at most `trips` times.
struct LoopForm {
  SymInt trips = Interval::kNoMax;
  Argument first_condition;
  List initial;
  // From the trip's number and the carried values to the condition, followed by
  // the next values.
  std::function<Values(const SymInt&, const List&)> step;
  // Whether a carried tensor may be the one that it came from, not a copy.
  bool carries_aliases = false;
};

// One attempt at a Loop or a While, in which only the leaves that are known to
// vary have slots. The others keep their initial values, so sizes stay symbolic
// and a tensor that is changed in place stays itself.
class LoopAttempt {
 public:
  LoopAttempt(Evaluator& evaluator, const AtenCall& call, const LoopForm& form,
              std::vector<bool>& varies, bool& is_counted)
      : evaluator_(evaluator),
        call_(call),
        form_(form),
        varies_(varies),
        is_counted_(is_counted),
        leaves_(Leaves(form.initial)),
        slots_(leaves_.size()) {}

  // Nothing if more turned out to vary, and it takes another attempt.
  absl::StatusOr<std::optional<List>> Run() {
    RETURN_IF_ERROR(AtCall(call_, Enter()));
    Body body;
    RETURN_IF_ERROR(evaluator_.Inside(body, [&] { return FillBody(); }));
    if (!is_settled_) return std::nullopt;
    if (flag_) {
      const Scalar more = flag_->Read(evaluator_).element();
      evaluator_.builder().Append(While{more, std::move(body)});
    } else if (!body.empty()) {
      evaluator_.builder().Append(
          Loop{iterator_, 0, form_.trips, 1, std::move(body)});
    }
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!slots_[i] || leaves_[i].As<Handle>() != nullptr) continue;
      ASSIGN_OR_RETURN(leaves_[i], slots_[i]->Load(evaluator_));
    }
    return WithLeaves(form_.initial, leaves_);
  }

  bool changes_tensors() const { return changes_tensors_; }

 private:
  absl::StatusOr<Slot> SlotWith(const Argument& value) {
    ASSIGN_OR_RETURN(Slot slot, Slot::For(evaluator_, value));
    RETURN_IF_ERROR(slot.Store(evaluator_, evaluator_.Read(value)));
    return slot;
  }

  absl::StatusOr<Argument> Continues(const Argument& condition,
                                     const Argument& trip) {
    ASSIGN_OR_RETURN(const Argument truth, evaluator_.Truth(condition));
    if (form_.trips == Interval::kNoMax) return truth;
    ASSIGN_OR_RETURN(const Argument remains,
                     ApplyToNumbers("lt", {trip, {form_.trips}}));
    return ApplyToNumbers("and", {truth, remains});
  }

  absl::Status Enter() {
    if (!is_counted_) {
      const Argument zero{SymInt(0)};
      ASSIGN_OR_RETURN(const Argument enters,
                       Continues(form_.first_condition, zero));
      ASSIGN_OR_RETURN(flag_, SlotWith(enters));
      ASSIGN_OR_RETURN(counter_, SlotWith(zero));
    }
    for (size_t i = 0; i < leaves_.size(); ++i) {
      if (!varies_[i]) continue;
      const Argument initial = leaves_[i];
      ASSIGN_OR_RETURN(slots_[i], SlotWith(initial));
      if (initial.As<Handle>() == nullptr) continue;
      const bool is_flat = leaves_.size() == call_.results.size();
      ASSIGN_OR_RETURN(
          leaves_[i],
          slots_[i]->Load(evaluator_, is_flat ? call_.results[i] : ""));
      NoteAlias(leaves_[i], initial);
    }
    return absl::OkStatus();
  }

  void NoteAlias(const Argument& carried, const Argument& source) {
    if (carried.As<Handle>() == nullptr) return;
    changes_tensors_ = true;
    if (!form_.carries_aliases) return;
    evaluator_.heap().MayShare(*carried.As<Handle>(), *source.As<Handle>());
  }

  absl::StatusOr<SymInt> TripNumber() {
    if (counter_) {
      return evaluator_.builder().Measure(counter_->Read(evaluator_), 0,
                                          Max(form_.trips, 1) - 1);
    }
    iterator_ = evaluator_.DeclareIterator(form_.trips);
    return iterator_;
  }

  absl::Status FillBody() {
    const Heap before = evaluator_.heap();
    ASSIGN_OR_RETURN(const SymInt trip, TripNumber());
    List current = leaves_;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (!slots_[i] || current[i].As<Handle>() != nullptr) continue;
      ASSIGN_OR_RETURN(current[i], slots_[i]->Load(evaluator_));
    }
    List carried = WithLeaves(form_.initial, current);
    ASSIGN_OR_RETURN(List next, form_.step(trip, carried));
    const Argument condition = next.front();
    next.erase(next.begin());
    RETURN_IF_ERROR(AtCall(call_, Align(carried, next)));
    next = Leaves(next);
    if (next.size() != current.size()) {
      return AtCall(call_, Unsupported("a list is first set in the loop"));
    }
    is_settled_ = !is_counted_ || AreSame(condition, {true});
    is_counted_ = is_counted_ && is_settled_;
    for (size_t i = 0; i < next.size(); ++i) {
      if (varies_[i] || AreSame(current[i], next[i])) continue;
      varies_[i] = true;
      is_settled_ = false;
    }
    if (!is_settled_) return absl::OkStatus();
    return AtCall(call_, Leave(before, trip, condition, next));
  }

  absl::Status Leave(const Heap& before, const SymInt& trip,
                     const Argument& condition, const List& next) {
    Builder& builder = evaluator_.builder();
    Heap& heap = evaluator_.heap();
    if (flag_ && counter_) {
      const Argument count{trip + 1};
      ASSIGN_OR_RETURN(const Argument more, Continues(condition, count));
      RETURN_IF_ERROR(flag_->Store(evaluator_, evaluator_.Read(more)));
      RETURN_IF_ERROR(counter_->Store(evaluator_, evaluator_.Read(count)));
    }
    RETURN_IF_ERROR(heap.Restore(builder, before));
    // Values may trade places, so all are read before any is stored.
    std::vector<std::pair<Slot, Tensor>> stores;
    for (size_t i = 0; i < next.size(); ++i) {
      if (!slots_[i]) continue;
      RETURN_IF_ERROR(slots_[i]->CheckType(evaluator_, next[i]));
      const Tensor value = evaluator_.Read(next[i]);
      if (value.shape() != slots_[i]->Read(evaluator_).shape()) {
        return Unsupported("a tensor changes its shape from trip to trip");
      }
      stores.emplace_back(
          *slots_[i], IsInASlot(value) ? builder.Materialize(value) : value);
      NoteAlias(leaves_[i], next[i]);
    }
    for (const auto& [slot, value] : stores) {
      RETURN_IF_ERROR(slot.Store(evaluator_, value));
    }
    changes_tensors_ |= heap.WasWrittenSince(before);
    return heap.CheckRepeatable(builder.sdfg(), before);
  }

  bool IsInASlot(const Tensor& value) const {
    const std::optional<View> view = value.AsView();
    return view && std::ranges::any_of(slots_, [&](const auto& slot) {
             return slot && slot->container() == view->memlet.container;
           });
  }

  Evaluator& evaluator_;
  const AtenCall& call_;
  const LoopForm& form_;
  std::vector<bool>& varies_;
  bool& is_counted_;  // Whether the condition always holds.
  List leaves_;
  std::vector<std::optional<Slot>> slots_;
  std::optional<Slot> flag_;
  std::optional<Slot> counter_;
  Symbol iterator_;
  bool is_settled_ = false;
  bool changes_tensors_ = false;
};

// Nothing unless the number of trips turns out to be known and small.
std::optional<Values> Unroll(const LoopForm& form) {
  Argument condition = form.first_condition;
  List carried = form.initial;
  for (int64_t trip = 0; trip <= kMostUnrolledTrips; ++trip) {
    const Interval left = (form.trips - trip).Bounds();
    if (left.max <= 0 || AreSame(condition, {false})) return carried;
    if (left.min <= 0 || !AreSame(condition, {true})) break;
    Values next = form.step(trip, carried);
    if (!next.ok()) return next;
    condition = next->front();
    carried.assign(next->begin() + 1, next->end());
  }
  return std::nullopt;
}

// A loop is unrolled if it cannot be a node, as when it fills a list, or if it
// only computes numbers, which then stay known.
Values Lower(Evaluator& evaluator, const AtenCall& call, const LoopForm& form) {
  if (AreSame(form.first_condition, {false}) || form.trips.Bounds().max <= 0) {
    return form.initial;
  }
  const Evaluator::Checkpoint start = evaluator.Mark();
  std::vector<bool> varies(Leaves(form.initial).size());
  bool is_counted =
      AreSame(form.first_condition, {true}) && form.trips != Interval::kNoMax;
  bool may_unroll = true;
  while (true) {
    LoopAttempt attempt(evaluator, call, form, varies, is_counted);
    absl::StatusOr<std::optional<List>> results = attempt.Run();
    const bool is_done = results.ok() && results->has_value();
    if (is_done && (attempt.changes_tensors() || !may_unroll)) {
      return results->value();
    }
    evaluator.Rewind(start);
    if (results.ok() && !is_done) continue;
    if (std::exchange(may_unroll, false)) {
      if (std::optional<Values> unrolled = Unroll(form)) return *unrolled;
      evaluator.Rewind(start);
    }
    // A loop that raises an exception may yet have no trips.
    if (!results.ok()) return Unsupported(results.status().message());
  }
}

}  // namespace

Values RunLoop(Evaluator& evaluator, const AtenCall& call) {
  ASSIGN_OR_RETURN(const List operands, evaluator.Resolve(call.positional));
  if (call.blocks.size() != 1 || call.blocks[0].results.empty() ||
      operands.size() < 2 || operands[0].As<SymInt>() == nullptr) {
    return AtCall(call, Invalid("it takes a count, a condition and a block"));
  }
  const auto step = [&](const SymInt& trip, List carried) {
    carried.insert(carried.begin(), {trip});
    return evaluator.Run(call.blocks[0], carried);
  };
  return Lower(evaluator, call,
               {.trips = *operands[0].As<SymInt>(),
                .first_condition = operands[1],
                .initial = {operands.begin() + 2, operands.end()},
                .step = step,
                .carries_aliases = true});
}

Values RunWhileLoop(Evaluator& evaluator, const AtenCall& call) {
  ASSIGN_OR_RETURN(const List operands, evaluator.Resolve(call.positional));
  if (call.blocks.size() != 2 || call.blocks[0].results.size() != 1 ||
      operands.size() != 2) {
    return AtCall(call, Invalid("it takes two lists and two blocks"));
  }
  const auto run = [&](size_t block, const List& carried) {
    // What is measured in one run of a block is not so in the next.
    const Bindings measured = evaluator.state().measured;
    Values results =
        evaluator.Run(call.blocks[block], Leaves({{carried}, operands[1]}));
    evaluator.state().measured = measured;
    return results;
  };
  const auto step = [&](const SymInt&, const List& carried) -> Values {
    ASSIGN_OR_RETURN(const List next, run(1, carried));
    ASSIGN_OR_RETURN(const List condition, run(0, next));
    return Leaves({{condition}, {next}});
  };
  const List initial = Leaves({operands[0]});
  ASSIGN_OR_RETURN(const List condition, run(0, initial));
  return Lower(
      evaluator, call,
      {.first_condition = condition[0], .initial = initial, .step = step});
}

}  // namespace polyloom::torch
