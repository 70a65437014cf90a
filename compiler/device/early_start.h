#ifndef POLYLOOM_COMPILER_DEVICE_EARLY_START_H_
#define POLYLOOM_COMPILER_DEVICE_EARLY_START_H_

#include "absl/status/statusor.h"
#include "compiler/cuda/gpu.h"
#include "compiler/device/trial.h"

namespace polyloom {

// A chain of kernels that start in turn, against the same that start early.
// Each block reads what blocks all over the kernel before it write, so one that
// fails to wait is wrong.
absl::StatusOr<Trial> EarlyStartTrial(const Device& device);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_EARLY_START_H_
