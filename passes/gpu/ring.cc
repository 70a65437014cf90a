#include "passes/gpu/ring.h"

#include <algorithm>
#include <utility>

#include "passes/append.h"
#include "passes/contraction/contraction.h"
#include "passes/gpu/kernel.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {

using enum Sync::Kind;

Ring::Ring(const Fragments& fragments, const Node& loop)
    : fragments_(fragments),
      slots_(fragments.shape().ring_slots),
      location_(loop.location),
      step_(loop.As<Loop>()->iterator),
      steps_(loop.As<Loop>()->end),
      written_(ContainersOf(loop, Access::kWrite)),
      turn_(NewDimension("turn", steps_ + slots_ - 1)) {}

bool Ring::IsKnownAhead(const Scalar& value) const {
  return std::ranges::none_of(ReadsOf(value), [&](const Memlet& read) {
    return std::ranges::count(written_, read.container) > 0;
  });
}

bool Ring::IsInvariant(const Scalar& value) const {
  return IsKnownAhead(value) && !UsesAny(value, {{step_, 0, steps_}}) &&
         !fragments_.shape().uses_copy_engine;
}

absl::StatusOr<SymInt> Ring::Stream(const Stage& stage) {
  if (fragments_.shape().uses_copy_engine) {
    ASSIGN_OR_RETURN(Body copies, stage.ByEngine(Mod(step_, slots_)));
    Append(copies_.start, std::move(copies));
    return Mod(step_, slots_);
  }
  Stage::Copy copy = stage.ByThreads(Mod(turn_.iterator, slots_));
  has_async_copies_ |= copy.finish.empty();
  Append(copies_.start, std::move(copy.start));
  Append(copies_.finish, std::move(copy.finish));
  return Mod(turn_.iterator + 1, slots_);
}

Body Ring::Around(Body work) && {
  Append(prologue_, fragments_.shape().uses_copy_engine
                        ? FilledByEngine(std::move(work))
                        : FilledByThreads(std::move(work)));
  return std::move(prologue_);
}

// The first turns only load, and the last only work. One barrier tells both
// that a slot is full and that the one before it is free.
Body Ring::FilledByThreads(Body work) {
  const auto copy = [&](Body part) -> Body {
    if (part.empty()) return {};
    return InStep(turn_.iterator, {fragments_.InThreads(std::move(part))});
  };
  Body each;
  if (has_async_copies_) each.push_back(Synced(kCopies, slots_ - 2));
  if (fragments_.instruction().is_of_group()) each.push_back(Synced(kFence));
  each.push_back({Barrier{}, location_});
  Append(each, copy(std::move(copies_.start)));
  Append(each, InStep(turn_.iterator - (slots_ - 1), std::move(work)));
  Append(each, copy(std::move(copies_.finish)));
  return {{Loop{turn_.iterator, 0, turn_.end, 1, std::move(each)}, location_}};
}

// A step's product still runs while the next one starts, so its slot is given
// back one step late.
Body Ring::FilledByEngine(Body work) {
  const SymInt slot = Mod(step_, slots_);
  const auto give_back = [&](const SymInt& next, int64_t running) {
    Body body = {Synced(kProducts, running)};
    Append(body, If(Less(0, next),
                    {Synced(kSlotUsed, Mod(next + slots_ - 1, slots_))}));
    return body;
  };
  Body each = {Synced(kSlotFree, slot),
               Fragments::InOneThread(std::move(copies_.start)),
               Synced(kSlotSent, slot), Synced(kSlotFull, slot)};
  Append(each, std::move(work));
  Append(each, give_back(step_, 1));
  Body body = {{Loop{step_, 0, steps_, 1, std::move(each)}, location_}};
  Append(body, give_back(steps_, 0));
  return body;
}

Body Ring::InStep(const SymInt& step, Body body) const {
  Let let = Let::Of(step_.name, 0, steps_ - 1, Scalar::Index(step));
  body = Substituted(std::move(body), {{step_.name, let.symbol}});
  body.insert(body.begin(), {std::move(let), location_});
  return If(InRange(step, 0, steps_), std::move(body));
}

Node Ring::Synced(Sync::Kind kind, SymInt value) const {
  return {Sync{kind, std::move(value)}, location_};
}

}  // namespace polyloom::gpu
