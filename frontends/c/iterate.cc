// The part of IndexReader that reads loops.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "frontends/c/index_reader.h"
#include "frontends/c/syntax/walk.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;

void AddInOrder(const Expr& expr, std::vector<Expr>& parts) {
  if (expr.kind != Kind::kSequence) return parts.push_back(expr);
  for (const Expr& part : expr.operands) AddInOrder(part, parts);
}

template <typename Tree>
bool Mentions(const Tree& tree, const Variable& variable) {
  return AnyPart(tree,
                 [&](const Expr& part) { return part.variable == &variable; });
}

// Which leaves out its start.
std::vector<Stmt> IterationOf(const Stmt& loop) {
  return {{Stmt::Kind::kExpression, loop.expressions},
          loop.children[2],
          loop.children[1]};
}

bool IsInSubscript(const Stmt& loop, const Variable& variable) {
  return AnyPart(loop, [&](const Expr& part) {
    return part.kind == Kind::kOffset && Mentions(part.operands[1], variable);
  });
}

bool Addresses(const LoopParts& loop, const Variable& variable) {
  return variable.kind == Variable::Kind::kPointer ||
         Mentions(loop.condition, variable) ||
         AnyPart(loop.whole, [&](const Expr& part) {
           return AssignedBy(part) != nullptr && Mentions(part, variable) &&
                  IsInSubscript(loop.whole, *AssignedBy(part));
         });
}

}  // namespace

LoopParts PartsOf(const Stmt& loop) {
  LoopParts parts = {.whole = loop, .condition = loop.expressions[0]};
  TakeSteps(parts.condition, parts.steps_of_condition);
  if (const std::optional<DType> dtype = parts.condition.dtype;
      dtype && parts.condition.kind != Kind::kAnd &&
      parts.condition.kind != Kind::kOpaque && !IsComparison(parts.condition)) {
    parts.condition = {Kind::kApply,
                       {parts.condition, IntegerLiteral(*dtype, 0)},
                       DType::kInt32,
                       kNe};
  }
  for (const Expr& update : loop.children[1].expressions) {
    AddInOrder(update, parts.updates);
  }
  const Variable* first =
      parts.updates.empty() ? nullptr : AssignedBy(parts.updates[0]);
  if (first != nullptr && first->kind == Variable::Kind::kScalar &&
      IsInteger(first->dtype) && parts.steps_of_condition.empty() &&
      !Changes({&loop.children[2], 1}).Assigns(*first) &&
      std::none_of(
          parts.updates.begin() + 1, parts.updates.end(),
          [&](const Expr& other) { return Mentions(other, *first); })) {
    parts.counter = first;
  }
  return parts;
}

IndexReader::Known IndexReader::Induction::After(
    const SymInt& iterations) const {
  Known later = first;
  SymInt& last = later.value.subscripts.back();
  last = last + step * iterations;
  return later;
}

absl::StatusOr<Loop> IndexReader::Iterate(
    const LoopParts& loop, absl::FunctionRef<absl::Status()> visit) {
  ASSIGN_OR_RETURN(Inductions inductions, GuessInductions(loop, visit));
  while (true) {
    const auto before = std::tuple(known_, place_, assumptions_);
    const size_t guessed = inductions.size();
    absl::StatusOr<Loop> header = IterateWith(loop, inductions, visit);
    if (inductions.size() == guessed) return header;
    std::tie(known_, place_, assumptions_) = before;
  }
}

// By what the first iteration does.
absl::StatusOr<IndexReader::Inductions> IndexReader::GuessInductions(
    const LoopParts& loop, absl::FunctionRef<absl::Status()> visit) {
  const std::vector<Stmt> iteration = IterationOf(loop.whole);
  const Changes changes(iteration);
  Inductions guesses;
  for (const Variable* variable : changes.assigned()) {
    const auto known = known_.find(variable);
    // A call can afford to check the range of an index, but not of a sum.
    if (variable != loop.counter && known != known_.end() &&
        (known->second.assumptions == Assumptions() ||
         Addresses(loop, *variable)) &&
        IsReadFirst(*variable, iteration)) {
      guesses.push_back({variable, known->second});
    }
  }
  if (guesses.empty()) return guesses;
  const auto before = std::tuple(known_, place_, assumptions_);
  RETURN_IF_ERROR(visit());
  std::erase_if(guesses, [&](Induction& guess) {
    const auto next = known_.find(guess.variable);
    if (next == known_.end()) return true;
    guess.step = next->second.value.subscripts.back() -
                 guess.first.value.subscripts.back();
    return false;
  });
  std::tie(known_, place_, assumptions_) = before;
  return guesses;
}

void IndexReader::MoveTo(const LoopParts& loop, const Loop& header,
                         const Inductions& inductions, const SymInt& value) {
  if (loop.counter != nullptr) Know(*loop.counter, value);
  const SymInt distance = (value - header.begin) * (header.step > 0 ? 1 : -1);
  for (const Induction& induction : inductions) {
    known_[induction.variable] = {
        induction.After(FloorDiv(distance, std::abs(header.step))).value};
  }
}

absl::StatusOr<Loop> IndexReader::IterateWith(
    const LoopParts& loop, Inductions& inductions,
    absl::FunctionRef<absl::Status()> visit) {
  const absl::StatusOr<Loop> guessed = Header(loop, inductions);
  // The guesses may be what is wrong with it.
  if (!guessed.ok()) inductions.clear();
  ASSIGN_OR_RETURN(Loop header, guessed);
  const SymInt after = LastValue(header) + header.step;
  const SymInt last =
      header.step > 0 ? Max(header.begin, after) : Min(header.begin, after);

  // The condition is evaluated once more than the body.
  const int64_t sign = header.step > 0 ? 1 : -1;
  const Loop tested = {{header.iterator.name}, header.begin, last + sign, sign};
  const Place outer = place_;
  place_.domain = outer.domain.Inside(tested);
  MoveTo(loop, header, inductions, tested.iterator);
  RETURN_IF_ERROR(RequireNoOverflow(loop.condition));

  place_.domain = outer.domain.Inside(header);
  place_.skips_values |= header.step != sign;
  place_.spans.push_back((header.end - header.begin) * sign);
  MoveTo(loop, header, inductions, header.iterator);
  if (loop.counter != nullptr) {
    RETURN_IF_ERROR(RequireNoOverflow(loop.updates[0]));
  }
  for (const Induction& induction : inductions) {
    place_.inductions.insert(induction.variable);
    assumptions_.Add(induction.first.assumptions);
  }
  const auto before = known_;
  RETURN_IF_ERROR(visit());
  std::erase_if(inductions, [&](const Induction& induction) {
    Address expected = before.at(induction.variable).value;
    expected.subscripts.back() = expected.subscripts.back() + induction.step;
    const auto next = known_.find(induction.variable);
    if (next == known_.end() || next->second.value != expected) return true;
    assumptions_.Add(next->second.assumptions);
    return false;
  });
  place_ = outer;
  known_ = before;
  if (loop.counter != nullptr) Know(*loop.counter, last);
  for (const Induction& induction : inductions) {
    known_[induction.variable] = {
        induction.After(Max(TripCount(header), 0)).value};
  }
  return header;
}

absl::StatusOr<SymInt> IndexReader::EndOf(const Expr& condition,
                                          const Loop& loop) {
  const int64_t sign = loop.step > 0 ? 1 : -1;
  if (condition.kind == Kind::kAnd) {
    ASSIGN_OR_RETURN(const SymInt a, EndOf(condition.operands[0], loop));
    const bool was_certain = std::exchange(place_.is_certain, false);
    ASSIGN_OR_RETURN(const SymInt b, EndOf(condition.operands[1], loop));
    place_.is_certain = was_certain;
    return sign > 0 ? Min(a, b) : Max(a, b);
  }
  if (condition.kind == Kind::kOpaque) return Unsupported(condition.text);
  const absl::Status endless =
      Unsupported("the condition does not bound the loop's counter");
  if (!IsComparison(condition) || condition.op == kEq) return endless;
  ASSIGN_OR_RETURN(const SymInt margin, Margin(condition));
  const int64_t slope = Coefficient(margin, loop.iterator.name).value_or(0);
  const SymInt rest = margin - SymInt(loop.iterator) * slope;
  if (condition.op != kNe) {
    if (slope * sign >= 0) return endless;
    return (FloorDiv(rest, -slope * sign) + 1) * sign;
  }
  const SymInt end = rest * -slope;
  if (slope * slope != 1 || loop.step != sign ||
      !assumptions_.Require((end - loop.begin) * sign, place_.domain)) {
    return endless;
  }
  return end;
}

// Reads the header as if nothing overflowed. IterateWith then requires that.
absl::StatusOr<Loop> IndexReader::Header(const LoopParts& loop,
                                         const Inductions& inductions) {
  const Variable* counter = loop.counter;
  if (counter == nullptr && inductions.empty()) {
    return Unsupported("the loop has no counter that moves in equal steps");
  }
  Loop header = {{parameters_.NameIterator(counter ? counter->text : "step",
                                           place_.domain)}};
  if (counter != nullptr) {
    ASSIGN_OR_RETURN(header.begin, ValueOf(*counter));
  }
  const Changes changes(IterationOf(loop.whole));
  absl::erase_if(
      known_, [&](const auto& entry) { return changes.Assigns(*entry.first); });

  ignores_overflow_ = true;
  const absl::Cleanup restore = [&] { ignores_overflow_ = false; };
  if (counter != nullptr) {
    Know(*counter, header.iterator);
    ASSIGN_OR_RETURN(const SymInt next, Index(loop.updates[0].operands[1]));
    header.step = (next - header.iterator).AsConstant().value_or(0);
    if (header.step == 0) {
      return Unsupported("the loop's step is not a constant");
    }
  }
  MoveTo(loop, header, inductions, header.iterator);
  ASSIGN_OR_RETURN(header.end, EndOf(loop.condition, header));
  for (SymInt* bound : {&header.begin, &header.end}) {
    const bool is_upper = (bound == &header.end) == (header.step > 0);
    parameters_.NoteUse(
        *bound, is_upper ? Parameters::Use::kSize : Parameters::Use::kOffset);
    const std::optional<SymInt> affine =
        parameters_.Affine(*bound, place_.domain);
    if (!affine) return NotAffine();
    *bound = *affine;
  }
  const std::string name = header.iterator.name;
  header.iterator = header.step > 0
                        ? MakeIterator(name, header.begin, header.end)
                        : MakeIterator(name, header.end + 1, header.begin + 1);
  return header;
}

absl::Status IndexReader::RequireNoOverflow(const Expr& expr) {
  ignores_overflow_ = true;
  const bool may_overflow = AnyPart(expr, [&](const Expr& part) {
    if (!part.wraps || IsComparison(part)) return false;
    const absl::StatusOr<SymInt> value = Index(part);
    const auto [min, max] = RangeOf(*part.dtype);
    return !value.ok() || !assumptions_.Require(*value - min, place_.domain) ||
           !assumptions_.Require(max - *value, place_.domain);
  });
  ignores_overflow_ = false;
  return may_overflow ? Wraps() : absl::OkStatus();
}

}  // namespace polyloom::c_frontend
