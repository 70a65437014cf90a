// Stands in for libcuda: errors, the devices and their primary contexts.

#include <cuda.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>

#include "absl/strings/str_cat.h"
#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/driver.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/module.h"
#include "tests/cuda/emulator/stream.h"

namespace polyloom::emulator {
namespace {

struct ErrorText {
  CUresult error;
  const char* name;
  const char* description;
};

#define ERROR_TEXT(error, description) {error, #error, description}
constexpr ErrorText kErrors[] = {
    ERROR_TEXT(CUDA_SUCCESS, "no error"),
    ERROR_TEXT(CUDA_ERROR_INVALID_VALUE, "invalid argument"),
    ERROR_TEXT(CUDA_ERROR_OUT_OF_MEMORY, "out of memory"),
    ERROR_TEXT(CUDA_ERROR_NOT_INITIALIZED, "not initialized"),
    ERROR_TEXT(CUDA_ERROR_NO_DEVICE, "no device"),
    ERROR_TEXT(CUDA_ERROR_INVALID_DEVICE, "invalid device"),
    ERROR_TEXT(CUDA_ERROR_INVALID_IMAGE, "invalid image"),
    ERROR_TEXT(CUDA_ERROR_INVALID_CONTEXT, "invalid context"),
    ERROR_TEXT(CUDA_ERROR_NO_BINARY_FOR_GPU, "no image for this device"),
    ERROR_TEXT(CUDA_ERROR_INVALID_HANDLE, "invalid handle"),
    ERROR_TEXT(CUDA_ERROR_ILLEGAL_STATE, "illegal state"),
    ERROR_TEXT(CUDA_ERROR_NOT_FOUND, "not found"),
    ERROR_TEXT(CUDA_ERROR_ILLEGAL_ADDRESS, "illegal address"),
    ERROR_TEXT(CUDA_ERROR_ASSERT, "assertion failed"),
    ERROR_TEXT(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned address"),
    ERROR_TEXT(CUDA_ERROR_LAUNCH_FAILED, "launch failed"),
    ERROR_TEXT(CUDA_ERROR_NOT_SUPPORTED, "not supported"),
    ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "not during a capture"),
    ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED, "spoiled capture"),
    ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "would join a capture"),
    ERROR_TEXT(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
               "another thread's capture"),
    ERROR_TEXT(CUDA_ERROR_UNKNOWN, "unknown error"),
};

CUresult Describe(CUresult error, const char* ErrorText::* field,
                  const char** text) {
  *text = nullptr;
  for (const ErrorText& known : kErrors) {
    if (known.error == error) *text = known.*field;
  }
  return *text == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

// 0 until the driver is initialized.
int64_t device_count = 0;

CUresult CheckDevice(CUdevice device = 0) {
  if (device_count == 0) return CUDA_ERROR_NOT_INITIALIZED;
  return device >= 0 && device < device_count ? CUDA_SUCCESS
                                              : CUDA_ERROR_INVALID_DEVICE;
}

CUcontext PrimaryHandle(CUdevice device) {
  return reinterpret_cast<CUcontext>(&PrimaryContext(device));
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult error, const char** name) {
  return Describe(error, &ErrorText::name, name);
}

CUresult cuGetErrorString(CUresult error, const char** description) {
  return Describe(error, &ErrorText::description, description);
}

CUresult cuInit(unsigned flags) {
  BEGIN_CALL();
  if (flags != 0) return CUDA_ERROR_INVALID_VALUE;
  device_count =
      std::min<int64_t>(Setting("DEVICES", kMostDevices), kMostDevices);
  return device_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult cuDriverGetVersion(int* version) {
  *version = static_cast<int>(Setting("DRIVER", CUDA_VERSION));
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  BEGIN_CALL();
  *device = ordinal;
  return CheckDevice(ordinal);
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  BEGIN_CALL();
  std::snprintf(name, size, "%s", Setting("NAME").value_or("Emulator").c_str());
  return CheckDevice(device);
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute,
                              CUdevice device) {
  BEGIN_CALL();
  RETURN_IF_FAILED(CheckDevice(device));
  switch (attribute) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      *value = Architecture(device) / 10;
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      *value = Architecture(device) % 10;
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      *value = static_cast<int>(Setting("MULTIPROCESSORS", 108));
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE:
      *value = 4096;
      return CUDA_SUCCESS;
    default:
      return Refuse(CUDA_ERROR_NOT_SUPPORTED, "device attribute ", attribute,
                    " is not emulated");
  }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  BEGIN_CALL();
  RETURN_IF_FAILED(CheckDevice(device));
  ++PrimaryContext(device).references;
  *context = PrimaryHandle(device);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  BEGIN_CALL();
  RETURN_IF_FAILED(CheckDevice(device));
  Context& context = PrimaryContext(device);
  if (context.references == 0) {
    return Refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  }
  if (--context.references == 0) {
    Stream::FinishAll(device);
    context.fault = CUDA_SUCCESS;
    Trace(absl::StrCat("allocations left: ", AllocationCount()));
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  BEGIN_CALL();
  *context = ContextStack().empty() ? nullptr : PrimaryHandle(CurrentDevice());
  return CheckDevice();
}

CUresult cuCtxGetDevice(CUdevice* device) {
  BEGIN_CALL();
  *device = CurrentDevice();
  return ContextStack().empty() ? CUDA_ERROR_INVALID_CONTEXT : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  BEGIN_CALL();
  for (CUdevice device = 0; device < kMostDevices; ++device) {
    if (context != PrimaryHandle(device)) continue;
    ContextStack().push_back(device);
    return CUDA_SUCCESS;
  }
  return Refuse(CUDA_ERROR_INVALID_CONTEXT, "pushing what is no context");
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  BEGIN_CALL();
  if (ContextStack().empty()) {
    return Refuse(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
  }
  if (context != nullptr) *context = PrimaryHandle(CurrentDevice());
  ContextStack().pop_back();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(Stream::SpoilAllCaptures());
  return Stream::FinishAll();
}

}  // extern "C"

}  // namespace polyloom::emulator
