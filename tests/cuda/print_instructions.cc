// Prints a line for each matrix instruction: its name, its type, its terms, and
// then the result that each register of each thread holds. Results are counted
// column by column, as CuTe does.

#include <cstdint>
#include <iostream>

#include "targets/gpu_instructions.h"

int main() {
  using polyloom::kWarpSize;
  for (const auto& instruction : polyloom::GpuInstructions().subspan(1)) {
    const auto& rows = instruction.rows;
    const auto& columns = instruction.columns;
    const int64_t warps =
        instruction.is_of_group() ? polyloom::kWarpsOfGroup : 1;
    const int64_t registers = instruction.is_of_group() ? 32 : 4;
    std::cout << instruction.name << " " << instruction.spelling << " "
              << instruction.terms;
    for (int64_t thread = 0; thread < warps * kWarpSize; ++thread) {
      const int64_t lane = thread % kWarpSize;
      for (int64_t i = 0; i < registers; ++i) {
        std::cout << " "
                  << rows.Position(i / 2 % 2, lane / columns.lanes,
                                   thread / kWarpSize, warps) +
                         columns.Position((i / 4 * 2) + (i % 2),
                                          lane % columns.lanes) *
                             (rows.size() * warps);
      }
    }
    std::cout << "\n";
  }
}
