#ifndef POLYLOOM_COMPILER_NATIVE_INSTRUCTION_SET_H_
#define POLYLOOM_COMPILER_NATIVE_INSTRUCTION_SET_H_

#include <cstdint>
#include <string_view>

namespace polyloom {

// Those that a library can be built for, each under Linux with glibc.
enum class InstructionSet : uint8_t { kX86, kAarch64 };

// The one that Polyloom itself runs on.
inline constexpr InstructionSet kHostInstructionSet = InstructionSet::kX86;

constexpr std::string_view Name(InstructionSet set) {
  return set == InstructionSet::kX86 ? "x86-64" : "AArch64";
}

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_INSTRUCTION_SET_H_
