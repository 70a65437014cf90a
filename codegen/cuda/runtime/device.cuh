// What all kernels share. NVRTC has no headers, so they are not included.

#ifdef __CUDACC__
#pragma nv_diag_suppress declared_but_not_referenced, set_but_not_used
#endif

typedef signed char int8_t;
typedef short int16_t;
typedef int int32_t;
typedef long int64_t;
typedef unsigned char uint8_t;
typedef unsigned short uint16_t;
typedef unsigned uint32_t;
typedef unsigned long uint64_t;

#ifndef INT64_C
#define INT32_MIN (-2147483647 - 1)
#define INT64_MIN (-9223372036854775807L - 1)
#define INT64_C(number) number##L
#define UINT64_C(number) number##UL
#endif

// Copying one takes one instruction for each 16 bytes.
template <typename T, int kLanes>
struct alignas(kLanes * sizeof(T) < 16 ? kLanes * sizeof(T) : 16) pl_vector {
  T lanes[kLanes];
};

static __device__ __forceinline__ float pl_flushed_exp2(float x) {
#ifdef __CUDA_ARCH__
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
#else
  return exp2f(x);
#endif
}

// Shared memory in lines of kLineBytes. An address takes its bits from the
// seventh on into those that number its 16-byte chunk, as the hardware does.
template <typename T, int kLineBytes>
struct pl_swizzled {
  T* data;

  __device__ __forceinline__ T& operator[](int index) const {
    const int byte = index * (int)sizeof(T);
    return *(T*)((char*)data + (byte ^ (byte >> 3 & (kLineBytes - 16))));
  }
};

// Or nvcc would divide it as a signed number, which costs registers. Other
// kernels do without, since it slowed a stencil.
static __device__ __forceinline__ int pl_thread() {
  const int thread = threadIdx.x;
  __builtin_assume(thread >= 0);
  return thread;
}

// From sm_90 on, a kernel may start while the one before it still runs, and
// wait for its results. ptxas would move loads through a read-only restrict
// pointer above that wait.
#if PL_STARTS_EARLY && __CUDA_ARCH__ >= 900
#define PL_UNCHANGED
#define pl_take_turn()                               \
  asm volatile("griddepcontrol.wait;" ::: "memory"); \
  asm volatile("griddepcontrol.launch_dependents;")
#else
#define PL_UNCHANGED __restrict__
#define pl_take_turn()
#endif

#ifdef __CUDA_ARCH__
#define pl_prefetch(address) \
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address))
#else
#define pl_prefetch(address) (void)(address)
#endif

#if defined(__NVCC__) && !defined(__CUDACC_RTC__)
extern "C" __device__ void __assertfail(const char*, const char*, unsigned,
                                        const char*, unsigned long);
#endif

// As a failed assertion does, this ends all work of the process on the GPU.
#define pl_trap(message) \
  __assertfail(message, "polyloom", 0, "a captured call", sizeof(char))

// Static shared memory would be limited to 48 KiB.
extern __shared__ __align__(1024) char pl_shared[];

