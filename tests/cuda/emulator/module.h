#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_MODULE_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_MODULE_H_

// Device source, compiled for the host.

#include <cuda.h>

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/kernel.h"
#include "tests/cuda/emulator/memory.h"

namespace polyloom::emulator {

// What stands in for a cubin or for PTX: text with no NUL, which holds a shared
// object. `architecture` is as in 80 for sm_80.
std::string MakeImage(std::string_view object, int architecture, bool is_ptx);

// The bytes of a shared object, or the compiler's messages.
absl::StatusOr<std::string> CompileForHost(std::string_view source);

// From the settings ARCHITECTURE and SECOND_ARCHITECTURE.
int Architecture(CUdevice device = CurrentDevice());

class Module {
 public:
  static CUresult Load(const char* image, std::shared_ptr<Module>* module);
  Module() = default;
  Module(const Module&) = delete;
  Module& operator=(const Module&) = delete;
  ~Module();

  // Null if there is no such kernel.
  const Kernel* Find(const std::string& name) const;
  const Region& region() const { return region_; }

 private:
  // The loader knows a library by its path, so the descriptor stays taken.
  int file_ = -1;
  void* library_ = nullptr;
  Region region_;
};

// What a CUfunction points to.
struct Function {
  std::weak_ptr<Module> module;
  const Kernel* kernel = nullptr;
  CUdevice device = CurrentDevice();
  // Until cuFuncSetAttribute allows more.
  size_t most_shared_bytes = size_t{48} * 1024;
};

// Handles are never freed, so that the use of a stale one can be reported.
CUresult GetFunction(const std::shared_ptr<Module>& module, const char* name,
                     CUfunction* function);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_MODULE_H_
