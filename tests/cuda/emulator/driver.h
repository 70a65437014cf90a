#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_DRIVER_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_DRIVER_H_

// How the functions of the stand-in for libcuda begin.

#include <cuda.h>

#include "tests/cuda/emulator/api.h"

// Of a function that needs no context.
#define BEGIN_CALL()                               \
  const ::polyloom::emulator::Call call(__func__); \
  if (call.must_fail()) return CUDA_ERROR_UNKNOWN

#define BEGIN_CALL_IN_CONTEXT() \
  BEGIN_CALL();                 \
  RETURN_IF_FAILED(::polyloom::emulator::CheckContext())

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_DRIVER_H_
