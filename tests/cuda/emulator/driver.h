#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_DRIVER_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_DRIVER_H_

// What the files of the stand-in for libcuda share.

#include <cuda.h>

#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/stream.h"

// Of a function that needs no context.
#define BEGIN_CALL()                               \
  const ::polyloom::emulator::Call call(__func__); \
  if (call.must_fail()) return CUDA_ERROR_UNKNOWN

#define BEGIN_CALL_IN_CONTEXT() \
  BEGIN_CALL();                 \
  RETURN_IF_FAILED(::polyloom::emulator::CheckContext())

#define BEGIN_CALL_ON_STREAM(handle)     \
  BEGIN_CALL_IN_CONTEXT();               \
  Stream* stream = Stream::Find(handle); \
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE

namespace polyloom::emulator {

// Checks a launch, and takes copies of its arguments.
CUresult PrepareLaunch(const CUlaunchConfig& form, CUfunction handle,
                       void** arguments, void** extra, Work* work);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_DRIVER_H_
