#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_API_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_API_H_

// What the stand-in libraries share: settings, errors, the trace of calls and
// injected failures. README.md lists the settings.

#include <cuda.h>

#include <cstdint>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"

namespace polyloom::emulator {

// The environment variable POLYLOOM_EMULATOR_`name`, read anew each time.
std::optional<std::string> Setting(std::string_view name);
int64_t Setting(std::string_view name, int64_t fallback);

// Appends a line to the file of the setting TRACE.
void Trace(std::string_view line);

void Complain(std::string_view message);

// Says on standard error what a caller did wrong, and returns `error`.
template <typename Error, typename... Pieces>
Error Refuse(Error error, const Pieces&... pieces) {
  Complain(absl::StrCat(pieces...));
  return error;
}

// Lives for one call of a library function, during which no other one runs.
class Call {
 public:
  explicit Call(std::string_view function);

  // Whether the setting FAIL names this call.
  bool must_fail() const { return must_fail_; }

 private:
  std::unique_lock<std::mutex> lock_;
  bool must_fail_ = false;
};

inline constexpr int kMostDevices = 2;

// The state of a device's primary context.
struct Context {
  int references = 0;
  // A kernel's fault, which every later call returns.
  CUresult fault = CUDA_SUCCESS;
  // The device's clock, and how far the work that is running will move it.
  int64_t microseconds = 0;
  int64_t duration = 0;
};

Context& PrimaryContext(CUdevice device);
// The devices whose contexts this thread has pushed.
std::vector<CUdevice>& ContextStack();
// The last of those, or else the first device.
CUdevice CurrentDevice();
// Whether this thread may use that device now.
CUresult CheckContext();

}  // namespace polyloom::emulator

#define RETURN_IF_FAILED(expression)                       \
  do {                                                     \
    if (const auto failure = (expression)) return failure; \
  } while (false)

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_API_H_
