#include "compiler/cuda/nvrtc.h"

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "compiler/cuda/api.h"
#include "compiler/cuda/find_library.h"
#include "compiler/cuda/gpu.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr int kCuda13 = 13000;

std::string Explain(const CudaApi& nvrtc, int code) {
  const auto explain = nvrtc.Find<const char*(int)>("nvrtcGetErrorString");
  return explain != nullptr ? explain(code) : absl::StrCat("error ", code);
}

absl::StatusOr<CudaApi> LoadNvrtc() {
  // A driver runs the code of its own major version, and of earlier ones.
  std::vector<std::string> names = {"libnvrtc.so.12"};
  if (DriverVersion().value_or(kCuda13) >= kCuda13) {
    names.insert(names.begin(), "libnvrtc.so.13");
  }
  const absl::StatusOr<void*> library = LoadNvidiaLibrary(names);
  if (library.ok()) return CudaApi(*library, Explain);
  return absl::UnavailableError(
      absl::StrCat("no NVRTC: ", library.status().message(),
                   "; install the CUDA toolkit and set CUDA_HOME, or install "
                   "NVIDIA's wheel"));
}

// `kind` is "CUBIN", "PTX" or "ProgramLog".
absl::StatusOr<std::string> Result(const CudaApi& nvrtc, void* program,
                                   const std::string& kind) {
  size_t size = 0;
  RETURN_IF_ERROR(
      nvrtc.Call(("nvrtcGet" + kind + "Size").c_str(), program, &size));
  std::string bytes(size, '\0');
  RETURN_IF_ERROR(
      nvrtc.Call(("nvrtcGet" + kind).c_str(), program, bytes.data()));
  return bytes;
}

}  // namespace

int NvrtcVersion() {
  const absl::StatusOr<CudaApi> nvrtc = LoadNvrtc();
  int major = 0;
  int minor = 0;
  if (!nvrtc.ok() || !nvrtc->Call("nvrtcVersion", &major, &minor).ok())
    return 0;
  return (1000 * major) + (10 * minor);
}

absl::StatusOr<cuda::Image> CompileKernels(const std::string& source,
                                           std::string_view architecture) {
  ASSIGN_OR_RETURN(const CudaApi nvrtc, LoadNvrtc());
  void* program = nullptr;
  const char** no_headers = nullptr;
  RETURN_IF_ERROR(nvrtc.Call("nvrtcCreateProgram", &program, source.c_str(),
                             "kernels.cu", 0, no_headers, no_headers));
  const absl::Cleanup destroyer = [&] {
    nvrtc.Call("nvrtcDestroyProgram", &program).IgnoreError();
  };
  const std::string gpu = absl::StrCat("--gpu-architecture=", architecture);
  const std::array<const char*, 2> flags = {gpu.c_str(), "--std=c++17"};
  if (const absl::Status status =
          nvrtc.Call("nvrtcCompileProgram", program,
                     static_cast<int>(flags.size()), flags.data());
      !status.ok()) {
    ASSIGN_OR_RETURN(const std::string log,
                     Result(nvrtc, program, "ProgramLog"));
    return absl::UnavailableError(
        absl::StrCat("the kernels do not compile for ", architecture, ": ",
                     status.message(), "\n", log.substr(0, log.find('\0'))));
  }
  cuda::Image image;
  ASSIGN_OR_RETURN(image.cubin, Result(nvrtc, program, "CUBIN"));
  ASSIGN_OR_RETURN(image.ptx, Result(nvrtc, program, "PTX"));
  return image;
}

}  // namespace polyloom
