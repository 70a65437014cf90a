// Stands in for libcuda: allocations and copies. A copy reads and writes host
// memory only when its stream gets to it.

#include <cuda.h>

#include <cstddef>
#include <cstring>
#include <initializer_list>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/driver.h"
#include "tests/cuda/emulator/memory.h"
#include "tests/cuda/emulator/stream.h"

namespace polyloom::emulator {
namespace {

// Queues `transfer`, which accesses `size` bytes at each of `addresses`.
template <typename Transfer>
CUresult AddTransfer(const char* kind, CUstream stream,
                     std::initializer_list<CUdeviceptr> addresses, size_t size,
                     Transfer transfer) {
  Trace(absl::StrCat(kind, " bytes: ", size));
  if (size == 0) return CUDA_SUCCESS;
  const auto check = [=, all = std::vector(addresses)] {
    for (const CUdeviceptr address : all) {
      if (Translate(address, size) != nullptr) continue;
      return Refuse(CUDA_ERROR_INVALID_VALUE, "out of bounds: the ", size,
                    " bytes ", kind, " are not in one allocation");
    }
    return CUDA_SUCCESS;
  };
  RETURN_IF_FAILED(check());
  return AddWork(stream, [=] {
    RETURN_IF_FAILED(check());  // A graph may outlive the memory.
    transfer();
    return CUDA_SUCCESS;
  });
}

CUresult RequireCapture(CUstream handle) {
  const Stream* stream = Stream::Find(handle);
  if (stream != nullptr && stream->is_capturing()) return CUDA_SUCCESS;
  return Refuse(CUDA_ERROR_NOT_SUPPORTED, "memory pools are not emulated");
}

}  // namespace

extern "C" {

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(Stream::RefuseInCapture(__func__));
  return Allocate(size, address);
}

CUresult cuMemFree(CUdeviceptr address) {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(Stream::RefuseInCapture(__func__));
  RETURN_IF_FAILED(Stream::FinishAll());
  return address == 0 ? CUDA_SUCCESS : Free(address);
}

// A graph keeps its memory for good, which is all that these two are used for.
CUresult cuMemAllocAsync(CUdeviceptr* address, size_t size, CUstream stream) {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(RequireCapture(stream));
  return Allocate(size, address);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream stream) {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(RequireCapture(stream));
  return Translate(address, 1) != nullptr ? CUDA_SUCCESS
                                          : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAllocHost(void** address, size_t size) {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(Stream::RefuseInCapture(__func__));
  *address = std::memset(new char[size], kPoison, size);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* address) {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(Stream::RefuseInCapture(__func__));
  RETURN_IF_FAILED(Stream::FinishAll());
  delete[] static_cast<char*>(address);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t size,
                           CUstream stream) {
  BEGIN_CALL_IN_CONTEXT();
  return AddTransfer("uploaded", stream, {to}, size,
                     [=] { std::memcpy(Translate(to), from, size); });
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  BEGIN_CALL_IN_CONTEXT();
  return AddTransfer("downloaded", stream, {from}, size,
                     [=] { std::memcpy(to, Translate(from), size); });
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size,
                           CUstream stream) {
  BEGIN_CALL_IN_CONTEXT();
  return AddTransfer("copied", stream, {to, from}, size, [=] {
    std::memmove(Translate(to), Translate(from), size);
  });
}

CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size,
                         CUstream stream) {
  BEGIN_CALL_IN_CONTEXT();
  return AddTransfer("set", stream, {to}, size,
                     [=] { std::memset(Translate(to), value, size); });
}

}  // extern "C"

}  // namespace polyloom::emulator
