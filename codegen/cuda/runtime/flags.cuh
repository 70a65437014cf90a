// No macro tells of nvcc's fast math. This assembles only without it.
#if defined(__NVCC__) && defined(__CUDA_ARCH__) && !defined(__CUDACC_DEBUG__)
extern "C" __device__ int __nvvm_reflect(const char* name);
static __device__ __attribute__((used)) void pl_check_flags() {
  if (__nvvm_reflect("__CUDA_FTZ") || !__nvvm_reflect("__CUDA_PREC_DIV") ||
      !__nvvm_reflect("__CUDA_PREC_SQRT")) {
    asm("this_file_cannot_be_compiled_with_use_fast_math;");
  }
}
#endif
