#ifndef POLYLOOM_COMPILER_CUDA_GPU_H_
#define POLYLOOM_COMPILER_CUDA_GPU_H_

// An architecture is a compute capability as a number: 90 for sm_90.

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace polyloom {

inline constexpr std::string_view kNativeGpu = "native";

// The number of the GPU that a model would be loaded on: this thread's current
// one, or else the first. Loads the CUDA driver, and fails if there is none or
// no GPU.
absl::StatusOr<int> CurrentDevice();
// Of that GPU.
absl::StatusOr<int> DeviceArchitecture();

struct Device {
  int number = 0;
  std::string name;
  int architecture = 0;
  int multiprocessors = 0;

  // As in "NVIDIA H100 PCIe (sm_90)".
  std::string Label() const;
};

// That GPU, unless `gpu` names another architecture.
absl::StatusOr<Device> DeviceFor(std::string_view gpu);

// Of `gpu`, which is "sm_NN" or kNativeGpu. On a machine without a GPU that is
// sm_80, whose code also runs on all later ones.
absl::StatusOr<int> ArchitectureOf(std::string_view gpu);
// The same as "sm_NN".
absl::StatusOr<std::string> ResolveGpu(std::string_view gpu);

// As in 12040, for CUDA 12.4. It does not start the driver.
absl::StatusOr<int> DriverVersion();

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CUDA_GPU_H_
