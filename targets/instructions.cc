#include "targets/instructions.h"

#include <cstdint>
#include <vector>

namespace polyloom {

std::vector<Dot> DotsOf(const Target& target) {
  using enum DType;
  using enum ScalarOp;
  std::vector<Dot> dots;
  if (target.has_half_dots) {
    dots.push_back({kDotHalves, kBfloat16, kBfloat16, kFloat32, 0.5, 6});
  }
  switch (target.byte_dots) {
    case ByteDots::kMixed:
      dots.push_back({kDotMixedBytes, kUint8, kInt8, kInt32, 0.5, 5});
      break;
    case ByteDots::kSigned:
      dots.push_back({kDotBytes, kInt8, kInt8, kInt32, 0.5, 4});
      break;
    case ByteDots::kInTwoSteps:
      dots.push_back({kDotMixedBytes, kUint8, kInt8, kInt32, 1.25, 2, 2});
      break;
    case ByteDots::kNone:
      break;
  }
  return dots;
}

std::vector<Instruction> InstructionsOf(const Target& target, DType dtype,
                                        ScalarOp term) {
  Instruction step;
  for (const Dot& dot : DotsOf(target)) {
    if (dot.op != term) continue;
    step = {.cycles = dot.cycles,
            .latency = dot.latency,
            .registers = dot.registers};
  }
  Instruction broadcast = step;
  broadcast.name = "broadcast";
  broadcast.n = target.Lanes(dtype);
  Instruction along_terms = step;
  along_terms.name = "dot product";
  along_terms.k = target.Lanes(dtype);
  along_terms.result_cycles = 3;
  std::vector<Instruction> table = {broadcast, along_terms};
  if (target.has_tiles &&
      (term == ScalarOp::kDotHalves || term == ScalarOp::kDotMixedBytes)) {
    // The cycles are those of Intel's optimization manual.
    table.push_back({.name = "matrix product",
                     .m = 16,
                     .n = 16,
                     .k = 16,
                     .cycles = 16,
                     .latency = 52,
                     .result_cycles = 0.3});
  }
  return table;
}

}  // namespace polyloom
