// Stands in for libcudart, as far as an object file from nvcc needs it. The
// machine code in that file is of no use here: kernels are compiled from
// NAME.cu, which has to lie beside the program or library NAME or NAME.so.

#include <cuda.h>
#include <dlfcn.h>

#include <cstddef>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <memory>
#include <string>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/driver.h"
#include "tests/cuda/emulator/module.h"

namespace polyloom::emulator {
namespace {

struct Binary {
  std::filesystem::path path;
  std::shared_ptr<Module> module;  // Once a kernel is asked for.
};

struct Registration {
  Binary* binary;
  const char* name;
};

std::map<const void*, Registration>& Registrations() {
  static absl::NoDestructor<std::map<const void*, Registration>> all;
  return *all;
}

CUresult Load(Binary& binary) {
  std::ifstream file(binary.path);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  // Host code follows the last kernel.
  const size_t end = text.find("\n}\n", text.rfind("extern \"C\" __global__"));
  if (end == std::string::npos) {
    return Refuse(CUDA_ERROR_NOT_FOUND, "no kernels in ", binary.path.string());
  }
  const absl::StatusOr<std::string> object =
      CompileForHost(text.substr(0, end + 3));
  if (!object.ok()) {
    return Refuse(CUDA_ERROR_INVALID_IMAGE, object.status().message());
  }
  return Module::Load(
      MakeImage(*object, Architecture(), /*is_ptx=*/false).c_str(),
      &binary.module);
}

}  // namespace

extern "C" {

Binary* __cudaRegisterFatBinary(void* image) {
  Dl_info info = {};
  dladdr(image, &info);
  return new Binary{
      std::filesystem::path(info.dli_fname).replace_extension(".cu")};
}

void __cudaRegisterFatBinaryEnd(Binary* /*binary*/) {}
void __cudaUnregisterFatBinary(Binary* /*binary*/) {}

void __cudaRegisterFunction(Binary* binary, const void* symbol,
                            char* /*device_function*/, const char* name) {
  const Call call(__func__);
  Registrations()[symbol] = {binary, name};
}

// nvcc's stubs refer to these, but no kernel is launched through its stub.
void __cudaGetKernel() { std::abort(); }
void __cudaInitModule() { std::abort(); }
void __cudaLaunchKernel() { std::abort(); }
void __cudaPopCallConfiguration() { std::abort(); }

// The runtime's errors have the numbers of the driver's.
CUresult cudaGetFuncBySymbol(CUfunction* function, const void* symbol) {
  BEGIN_CALL_IN_CONTEXT();
  const auto found = Registrations().find(symbol);
  if (found == Registrations().end()) return CUDA_ERROR_NOT_FOUND;
  const auto [binary, name] = found->second;
  if (binary->module == nullptr) RETURN_IF_FAILED(Load(*binary));
  return GetFunction(binary->module, name, function);
}

const char* cudaGetErrorString(CUresult /*error*/) { return "emulated error"; }

}  // extern "C"

}  // namespace polyloom::emulator
