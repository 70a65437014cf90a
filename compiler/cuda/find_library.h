#ifndef POLYLOOM_COMPILER_CUDA_FIND_LIBRARY_H_
#define POLYLOOM_COMPILER_CUDA_FIND_LIBRARY_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"

namespace polyloom {

// Loads the first of NVIDIA's libraries `names` that the system finds, or that
// lies in a folder of $POLYLOOM_NVIDIA_PATH or of a toolkit. The error says
// where it has looked.
absl::StatusOr<void*> LoadNvidiaLibrary(const std::vector<std::string>& names);

// The files of the driver, cuBLASLt and cuDNN, as far as this process has them.
std::vector<std::string> LoadedNvidiaLibraries();

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CUDA_FIND_LIBRARY_H_
