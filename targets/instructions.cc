#include "targets/instructions.h"

#include <cstdint>
#include <vector>

namespace polyloom {

std::vector<Instruction> InstructionsOf(const Target& target, DType dtype) {
  const int64_t lanes = target.Lanes(dtype);
  return {
      {.name = "broadcast", .n = lanes},
      {.name = "dot product", .k = lanes, .merge_cycles = 3},
  };
}

}  // namespace polyloom
