// Stands in for libcuda: errors, the device and its primary context.

#include <cuda.h>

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

bool is_initialized = false;

CUresult CheckDevice(CUdevice device = 0) {
  if (!is_initialized) return CUDA_ERROR_NOT_INITIALIZED;
  return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUcontext PrimaryHandle() {
  return reinterpret_cast<CUcontext>(&PrimaryContext());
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
  is_initialized = Setting("DEVICES", 1) > 0;
  return is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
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
      *value = Architecture() / 10;
      return CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      *value = Architecture() % 10;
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
  ++PrimaryContext().references;
  *context = PrimaryHandle();
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
  BEGIN_CALL();
  RETURN_IF_FAILED(CheckDevice(device));
  Context& context = PrimaryContext();
  if (context.references == 0) {
    return Refuse(CUDA_ERROR_INVALID_CONTEXT, "the context is not retained");
  }
  if (--context.references == 0) {
    Stream::FinishAll();
    context.fault = CUDA_SUCCESS;
    Trace(absl::StrCat("allocations left: ", AllocationCount()));
  }
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* context) {
  BEGIN_CALL();
  *context = ContextDepth() > 0 ? PrimaryHandle() : nullptr;
  return CheckDevice();
}

CUresult cuCtxGetDevice(CUdevice* device) {
  BEGIN_CALL();
  *device = 0;
  return ContextDepth() > 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuCtxPushCurrent(CUcontext context) {
  BEGIN_CALL();
  if (context != PrimaryHandle()) {
    return Refuse(CUDA_ERROR_INVALID_CONTEXT, "pushing what is no context");
  }
  ++ContextDepth();
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext* context) {
  BEGIN_CALL();
  if (ContextDepth() == 0) {
    return Refuse(CUDA_ERROR_INVALID_CONTEXT, "there is no context to pop");
  }
  --ContextDepth();
  if (context != nullptr) *context = PrimaryHandle();
  return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize() {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(Stream::SpoilAllCaptures());
  return Stream::FinishAll();
}

}  // extern "C"

}  // namespace polyloom::emulator
