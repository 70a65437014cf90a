#include "sdfg/interpreter/tape.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>

namespace polyloom {
namespace {

int32_t Length(const std::vector<TapeStep>& block) {
  return static_cast<int32_t>(block.size());
}

}  // namespace

// Register 0, which operands that are left out name, holds 0.
Tape::Tape() : open_blocks_(1) { Constant(0); }

Register Tape::NewRegister(size_t depth) {
  registers_.push_back(0);
  depths_.push_back(depth);
  return static_cast<Register>(registers_.size() - 1);
}

Register Tape::Constant(Word value) {
  const auto [entry, is_new] = constants_.try_emplace(value);
  if (is_new) {
    entry->second = NewRegister(0);
    registers_.back() = value;
  }
  return entry->second;
}

Register Tape::Pure(Handler handler, Operands operands) {
  const auto [entry, is_new] = computed_.try_emplace({handler, operands});
  if (is_new) {
    size_t depth = 0;
    for (const Register operand : operands) {
      depth = std::max(depth, Depth(operand));
    }
    entry->second = NewRegister(depth);
    // Inner blocks join this one when they close, and so come after.
    open_blocks_[depth].push_back({handler, entry->second, operands});
  }
  return entry->second;
}

Register Tape::Effect(Handler handler, Operands operands, Error error) {
  const Register result = NewRegister(open_blocks_.size() - 1);
  Append({{handler, result, operands, static_cast<int32_t>(errors_.size())}});
  errors_.push_back(std::move(error));
  return result;
}

Tape::Block Tape::Nested(absl::FunctionRef<void()> assemble) {
  open_blocks_.emplace_back();
  assemble();
  Block block = std::move(open_blocks_.back());
  open_blocks_.pop_back();
  return block;
}

void Tape::Append(const Block& block) {
  Block& current = open_blocks_.back();
  current.insert(current.end(), block.begin(), block.end());
}

void Tape::For(Register begin, Register end, int64_t step,
               absl::FunctionRef<void(Register)> body) {
  // Deeper loops start too often to pay for it.
  constexpr size_t kMostEnclosing = 3;
  if (open_blocks_.size() <= kMostEnclosing) {
    Append({{Handlers::kThrowIfCancelled}});
  }
  const Register runs =
      Pure(Handlers::Of(ScalarOp::kLt, DType::kInt64),
           step > 0 ? Operands{begin, end} : Operands{end, begin});
  const Register iterator = NewRegister(open_blocks_.size());
  const Block inside = Nested([&] { body(iterator); });
  Append({{Handlers::kJumpUnless, 0, {runs}, Length(inside) + 3},
          {Handlers::kCopy, iterator, {begin}}});
  Append(inside);
  Append(
      {{Handlers::kRepeat, iterator, {Constant(step), end}, -Length(inside)}});
}

void Tape::While(absl::FunctionRef<Register()> condition,
                 absl::FunctionRef<void()> body) {
  const Block loop = Nested([&] {
    Append({{Handlers::kThrowIfCancelled}});
    const Register goes_on = condition();
    const Block inside = Nested(body);
    Append({{Handlers::kJumpUnless, 0, {goes_on}, Length(inside) + 2}});
    Append(inside);
  });
  Append(loop);
  Append({{Handlers::kJump, 0, {}, -Length(loop)}});
}

void Tape::If(Register condition, absl::FunctionRef<void()> then_body,
              absl::FunctionRef<void()> else_body) {
  const Block taken = Nested(then_body);
  const Block otherwise = Nested(else_body);
  Append({{Handlers::kJumpUnless, 0, {condition}, Length(taken) + 2}});
  Append(taken);
  Append({{Handlers::kJump, 0, {}, Length(otherwise) + 1}});
  Append(otherwise);
}

absl::Status Tape::Run() && {
  Append({{Handlers::kHalt}});
  const TapeStep& first = open_blocks_.front().front();
  const TapeStep* failed = first.handler(&first, registers_.data());
  if (failed == nullptr) return absl::OkStatus();
  return errors_[failed->immediate](registers_);
}

}  // namespace polyloom
