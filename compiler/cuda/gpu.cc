#include "compiler/cuda/gpu.h"

#include <dlfcn.h>

#include <array>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/cuda/api.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr int kOldestArchitecture = 70;
constexpr int kDefaultArchitecture = 80;

// CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
constexpr int kMajor = 75;
constexpr int kMinor = 76;
// CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT.
constexpr int kMultiprocessors = 16;

std::string Explain(const CudaApi& driver, int result) {
  const char* text = nullptr;
  const auto explain = driver.Find<int(int, const char**)>("cuGetErrorString");
  if (explain != nullptr && explain(result, &text) == 0) return text;
  return absl::StrCat("CUDA error ", result);
}

absl::StatusOr<CudaApi> OpenDriver() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) {
    return absl::UnavailableError(absl::StrCat("no CUDA driver: ", dlerror()));
  }
  return CudaApi(library, Explain);
}

// Starting it takes long, and a process that has done so cannot fork and use
// it.
absl::StatusOr<CudaApi> LoadDriver() {
  ASSIGN_OR_RETURN(const CudaApi driver, OpenDriver());
  RETURN_IF_ERROR(At("no CUDA device", driver.Call("cuInit", 0U)));
  return driver;
}

}  // namespace

absl::StatusOr<int> DriverVersion() {
  ASSIGN_OR_RETURN(const CudaApi driver, OpenDriver());
  int version = 0;
  RETURN_IF_ERROR(driver.Call("cuDriverGetVersion", &version));
  return version;
}

absl::StatusOr<int> CurrentDevice() {
  ASSIGN_OR_RETURN(const CudaApi driver, LoadDriver());
  void* context = nullptr;
  int device = 0;
  RETURN_IF_ERROR(driver.Call("cuCtxGetCurrent", &context));
  RETURN_IF_ERROR(context != nullptr ? driver.Call("cuCtxGetDevice", &device)
                                     : driver.Call("cuDeviceGet", &device, 0));
  return device;
}

absl::StatusOr<int> DeviceArchitecture() {
  ASSIGN_OR_RETURN(const CudaApi driver, LoadDriver());
  ASSIGN_OR_RETURN(const int device, CurrentDevice());
  int major = 0;
  int minor = 0;
  RETURN_IF_ERROR(driver.Call("cuDeviceGetAttribute", &major, kMajor, device));
  RETURN_IF_ERROR(driver.Call("cuDeviceGetAttribute", &minor, kMinor, device));
  return (10 * major) + minor;
}

std::string Device::Label() const {
  return absl::StrCat(name, " (sm_", architecture, ")");
}

absl::StatusOr<Device> DeviceFor(std::string_view gpu) {
  ASSIGN_OR_RETURN(const CudaApi driver, LoadDriver());
  Device device;
  ASSIGN_OR_RETURN(device.number, CurrentDevice());
  ASSIGN_OR_RETURN(device.architecture, DeviceArchitecture());
  RETURN_IF_ERROR(driver.Call("cuDeviceGetAttribute", &device.multiprocessors,
                              kMultiprocessors, device.number));
  std::array<char, 256> name = {};
  RETURN_IF_ERROR(driver.Call("cuDeviceGetName", name.data(),
                              static_cast<int>(name.size() - 1),
                              device.number));
  device.name = name.data();
  ASSIGN_OR_RETURN(const int wanted, ArchitectureOf(gpu));
  if (wanted == device.architecture) return device;
  return absl::UnavailableError(
      absl::StrCat("this machine's GPU is ", device.Label(), ", not ", gpu));
}

absl::StatusOr<int> ArchitectureOf(std::string_view gpu) {
  if (gpu == kNativeGpu) {
    return DeviceArchitecture().value_or(kDefaultArchitecture);
  }
  int architecture = 0;
  if (!absl::SimpleAtoi(absl::StripPrefix(gpu, "sm_"), &architecture) ||
      gpu != absl::StrCat("sm_", architecture) ||
      architecture < kOldestArchitecture) {
    return Invalid(gpu,
                   " is not a GPU such as sm_80 or sm_90; the oldest is sm_",
                   kOldestArchitecture);
  }
  return architecture;
}

absl::StatusOr<std::string> ResolveGpu(std::string_view gpu) {
  ASSIGN_OR_RETURN(const int architecture, ArchitectureOf(gpu));
  return absl::StrCat("sm_", architecture);
}

}  // namespace polyloom
