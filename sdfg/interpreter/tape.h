#ifndef POLYLOOM_SDFG_INTERPRETER_TAPE_H_
#define POLYLOOM_SDFG_INTERPRETER_TAPE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sdfg/interpreter/instruction.h"

namespace polyloom {

// Assembles structured code into one flat list of instructions, and runs it.
// Each pure operation appears once, outside all blocks that its operands do not
// depend on, so that an inner loop holds only what changes in it.
class Tape {
 public:
  // Words the failure of an instruction, given the registers at that time.
  using Error = std::function<absl::Status(const std::vector<Word>&)>;

  Tape();

  Register Constant(Word value);
  Register Pure(Handler handler, Operands operands);
  // An instruction that touches memory or may fail. It stays in its place.
  Register Effect(Handler handler, Operands operands, Error error = nullptr);

  // How many blocks enclose the instruction that sets `value`.
  size_t Depth(Register value) const { return depths_[value]; }

  // Each calls its functions once, to assemble the code inside.
  void For(Register begin, Register end, int64_t step,
           absl::FunctionRef<void(Register iterator)> body);
  void While(absl::FunctionRef<Register()> condition,
             absl::FunctionRef<void()> body);
  void If(Register condition, absl::FunctionRef<void()> then_body,
          absl::FunctionRef<void()> else_body);

  absl::Status Run() &&;

 private:
  using Block = std::vector<TapeStep>;

  Register NewRegister(size_t depth);
  Block Nested(absl::FunctionRef<void()> assemble);
  void Append(const Block& block);

  std::vector<Block> open_blocks_;  // From the outermost to the current one.
  std::vector<Word> registers_;
  std::vector<size_t> depths_;
  std::vector<Error> errors_;
  absl::flat_hash_map<Word, Register> constants_;
  absl::flat_hash_map<std::pair<Handler, Operands>, Register> computed_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_INTERPRETER_TAPE_H_
