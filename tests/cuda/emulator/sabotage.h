#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_SABOTAGE_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_SABOTAGE_H_

#include <string>

namespace polyloom::emulator {

// `source`, with what the setting SABOTAGE does to its kernels.
std::string Sabotaged(std::string source);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_SABOTAGE_H_
