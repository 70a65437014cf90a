#ifndef POLYLOOM_COMPILER_DEVICE_SANDBOX_H_
#define POLYLOOM_COMPILER_DEVICE_SANDBOX_H_

#include <memory>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/device/child.h"
#include "compiler/device/protocol.h"
#include "sdfg/array.h"

namespace polyloom {

// Runs libraries on a GPU in another process, since a kernel's fault ends all
// work of its process on the device, and a kernel cannot be stopped. Each
// function has a time limit. After an error, the sandbox is of no more use; the
// code is kResourceExhausted if the device lacks memory.
class Sandbox {
 public:
  static absl::StatusOr<Sandbox> Start(int device);

  // Replaces the model in `slot`, which is below RUNNER_SLOTS, and gives it
  // `inputs` on the device. It has no outputs, but changes those.
  absl::Status Open(int slot, std::string_view binary,
                    absl::Span<const std::string_view> weights,
                    absl::Span<const Array> inputs);

  absl::Status Run(int slot, double most_seconds);
  // Fills `array` with what that input now holds.
  absl::Status Fetch(int slot, int input, Array& array);
  // The seconds that one call takes on the device.
  absl::StatusOr<double> Time(int slot, double most_seconds);

 private:
  explicit Sandbox(std::unique_ptr<Child> child) : child_(std::move(child)) {}

  absl::Status Request(runner_request request, double most_seconds);
  absl::Status SendBlob(absl::Span<const std::string_view> pieces);
  absl::StatusOr<runner_reply> Reply();

  std::unique_ptr<Child> child_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_SANDBOX_H_
