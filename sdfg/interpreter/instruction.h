#ifndef POLYLOOM_SDFG_INTERPRETER_INSTRUCTION_H_
#define POLYLOOM_SDFG_INTERPRETER_INSTRUCTION_H_

// The interpreter's machine: registers of 64 bits, and instructions that each
// run one operation and then pass control to the next.

#include <array>
#include <cstdint>

#include "sdfg/dtype.h"
#include "sdfg/scalar.h"

namespace polyloom {

// The bits of one element, extended with zeros, or an address.
using Word = uint64_t;
using Register = int32_t;
using Operands = std::array<Register, 6>;

struct TapeStep;

// Runs `self` and all that follows. Returns the instruction that failed, or
// null after Halt.
using Handler = const TapeStep* (*)(const TapeStep* self, Word* registers);

struct TapeStep {
  Handler handler = nullptr;
  Register result = 0;
  Operands operands{};
  // How far a jump goes, or which error a failure stands for.
  int32_t immediate = 0;
};

Word ToWord(const Literal& literal);

// What the interpreter stores in each byte of an undefined element.
uint8_t PoisonByte(DType dtype);

// The handlers. Comments list the operands, which are int64 unless noted.
struct Handlers {
  // Any operation on operands of type `dtype`, other than leaves and casts.
  static Handler Of(ScalarOp op, DType dtype);
  static Handler Cast(DType from, DType to);

  static const Handler kCopy;
  static const Handler kAddProduct;  // a + b*c.
  // As on SymInts; a divisor of zero gives poison.
  static const Handler kFloorDiv;
  static const Handler kMod;

  // (address, subscript, size, stride) gives an address. That is null if the
  // first one is, or if the subscript is out of bounds.
  static const Handler kSubscript;
  // The operands of kSubscript, a bool, and for Store a value. They do nothing
  // unless the bool holds, and then fail if the address comes out null.
  static Handler Load(DType dtype);
  static Handler Store(DType dtype);
  static const Handler kFill;  // (address, byte, count).

  static const Handler kRequire;  // Fails unless a bool holds.
  static const Handler kThrowIfCancelled;
  static const Handler kJump;
  static const Handler kJumpUnless;  // (bool).
  // (step, end). Advances the result, and jumps if it has not reached the end.
  static const Handler kRepeat;
  static const Handler kHalt;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_INTERPRETER_INSTRUCTION_H_
