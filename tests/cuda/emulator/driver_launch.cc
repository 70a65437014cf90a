// Stands in for libcuda: modules and launches.

#include <cuda.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/driver.h"
#include "tests/cuda/emulator/grid.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/module.h"
#include "tests/cuda/emulator/stream.h"

struct CUmod_st {  // NOLINT(readability-identifier-naming)
  std::shared_ptr<polyloom::emulator::Module> module;
};

namespace polyloom::emulator {
namespace {

// What one block may ask for.
size_t MostSharedBytes() {
  switch (Architecture()) {
    case 75:
      return size_t{64} * 1024;
    case 80:
    case 87:
      return size_t{163} * 1024;
    case 90:
    case 100:
      return kMostSharedBytes;
    default:
      return size_t{99} * 1024;
  }
}

bool IsWithin(const Index3& size, const Index3& most) {
  return size.x - 1 < most.x && size.y - 1 < most.y && size.z - 1 < most.z;
}

CUresult CheckLimits(const Launch& launch, const Function& function) {
  const auto [x, y, z] = launch.block;
  const char* excess = nullptr;
  if (!IsWithin(launch.grid, {0x7FFFFFFF, 65535, 65535})) {
    excess = "the grid is empty or too large";
  } else if (!IsWithin(launch.block, {kMostThreads, kMostThreads, 64}) ||
             x * y * z > kMostThreads) {
    excess = "the block is empty or too large";
  } else if (std::cmp_greater(x * y * z, launch.kernel->most_threads)) {
    excess = "the block exceeds __launch_bounds__";
  } else if (launch.shared_bytes > function.most_shared_bytes) {
    excess = "too much shared memory";
  }
  if (excess == nullptr) return CUDA_SUCCESS;
  return Refuse(CUDA_ERROR_INVALID_VALUE, launch.kernel->name, ": ", excess);
}

CUresult CopyArguments(void* const* values, Launch& launch) {
  for (int i = 0; launch.kernel->parameters[i].size != 0; ++i) {
    const auto [size, is_pointer] = launch.kernel->parameters[i];
    if (values == nullptr || values[i] == nullptr) {
      return Refuse(CUDA_ERROR_INVALID_VALUE, launch.kernel->name,
                    ": argument ", i, " is missing");
    }
    const size_t first = launch.arguments.size();
    launch.arguments.resize(first + ((size + 7) / 8));
    uint64_t& word = launch.arguments[first];
    std::memcpy(&word, values[i], size);
    // Any other pointer faults when it is used, as that of an empty array
    // never is.
    if (is_pointer && Translate(word) != nullptr) {
      const Region* region = AllocationNear(Translate(word));
      if (region != nullptr && region->device != CurrentDevice()) {
        return Refuse(CUDA_ERROR_ILLEGAL_ADDRESS, launch.kernel->name,
                      ": argument ", i, " is on another device");
      }
      word = reinterpret_cast<uint64_t>(Translate(word));
    }
  }
  return CUDA_SUCCESS;
}

CUresult RefuseUnloaded() {
  return Refuse(CUDA_ERROR_INVALID_HANDLE, "a kernel's module is unloaded");
}

CUresult AddLaunch(const CUlaunchConfig& form, CUfunction handle,
                   void** arguments, void** extra) {
  Work work;
  RETURN_IF_FAILED(PrepareLaunch(form, handle, arguments, extra, &work));
  return AddWork(form.hStream, std::move(work));
}

}  // namespace

CUresult PrepareLaunch(const CUlaunchConfig& form, CUfunction handle,
                       void** arguments, void** extra, Work* work) {
  if (handle == nullptr || extra != nullptr) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, "no function, or packed arguments");
  }
  const Function& function = *reinterpret_cast<Function*>(handle);
  if (function.module.expired()) return RefuseUnloaded();
  if (function.device != CurrentDevice()) {
    return Refuse(CUDA_ERROR_INVALID_HANDLE, "a kernel is of another device");
  }
  Launch launch = {.kernel = function.kernel,
                   .module = function.module.lock()->region(),
                   .grid = {form.gridDimX, form.gridDimY, form.gridDimZ},
                   .block = {form.blockDimX, form.blockDimY, form.blockDimZ},
                   .shared_bytes = form.sharedMemBytes};
  RETURN_IF_FAILED(CheckLimits(launch, function));
  RETURN_IF_FAILED(CopyArguments(arguments, launch));
  *work = [launch = std::move(launch), &function] {
    return function.module.expired() ? RefuseUnloaded() : RunGrid(launch);
  };
  return CUDA_SUCCESS;
}

extern "C" {

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
  BEGIN_CALL_IN_CONTEXT();
  std::shared_ptr<Module> module;
  RETURN_IF_FAILED(Module::Load(static_cast<const char*>(image), &module));
  *handle = new CUmod_st{std::move(module)};
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule handle) {
  BEGIN_CALL_IN_CONTEXT();
  delete handle;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle,
                             const char* name) {
  BEGIN_CALL_IN_CONTEXT();
  return GetFunction(handle->module, name, function);
}

CUresult cuFuncSetAttribute(CUfunction function, CUfunction_attribute attribute,
                            int value) {
  BEGIN_CALL_IN_CONTEXT();
  if (attribute != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    return Refuse(CUDA_ERROR_NOT_SUPPORTED, "function attribute ", attribute,
                  " is not emulated");
  }
  if (static_cast<size_t>(value) > MostSharedBytes()) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, "too much shared memory");
  }
  reinterpret_cast<Function*>(function)->most_shared_bytes = value;
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction handle, unsigned grid_x, unsigned grid_y,
                        unsigned grid_z, unsigned block_x, unsigned block_y,
                        unsigned block_z, unsigned shared_bytes,
                        CUstream stream, void** arguments, void** extra) {
  BEGIN_CALL_IN_CONTEXT();
  return AddLaunch(
      {grid_x, grid_y, grid_z, block_x, block_y, block_z, shared_bytes, stream},
      handle, arguments, extra);
}

// A kernel that may start early need not.
CUresult cuLaunchKernelEx(const CUlaunchConfig* form, CUfunction handle,
                          void** arguments, void** extra) {
  BEGIN_CALL_IN_CONTEXT();
  for (unsigned i = 0; i < form->numAttrs; ++i) {
    if (form->attrs[i].id !=
            CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION ||
        form->attrs[i].value.programmaticStreamSerializationAllowed != 1 ||
        Architecture() < 90) {
      return Refuse(CUDA_ERROR_NOT_SUPPORTED, "launch attribute ",
                    form->attrs[i].id);
    }
  }
  return AddLaunch(*form, handle, arguments, extra);
}

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute attribute,
                            CUfunction /*function*/) {
  BEGIN_CALL_IN_CONTEXT();
  if (attribute != CU_FUNC_ATTRIBUTE_PTX_VERSION) {
    return Refuse(CUDA_ERROR_NOT_SUPPORTED, "function attribute ", attribute,
                  " is not emulated");
  }
  *value = Architecture();
  return CUDA_SUCCESS;
}

CUresult cuOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks,
                                                     CUfunction /*function*/,
                                                     int /*threads*/,
                                                     size_t /*shared_bytes*/) {
  BEGIN_CALL_IN_CONTEXT();
  *blocks = 1;
  return CUDA_SUCCESS;
}

}  // extern "C"

}  // namespace polyloom::emulator
