// CUDA C++ for the host: the part of what NVRTC predeclares that generated
// kernels use. It follows kernel.h, and precedes each module's source.

#define __global__ __attribute__((visibility("default")))
#define __device__
#define __host__
#define __shared__
#define __grid_constant__
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(...)
// The host's compiler would let no other fiber write behind such a pointer.
#define __restrict__

#define threadIdx polyloom::emulator::position.thread
#define blockIdx polyloom::emulator::position.block
#define blockDim polyloom::emulator::position.block_size
#define gridDim polyloom::emulator::position.grid_size

using size_t = unsigned long;

extern "C" {
void* memcpy(void*, const void*, size_t);

#define UNARY(name)    \
  double name(double); \
  float name##f(float);
#define BINARY(name)           \
  double name(double, double); \
  float name##f(float, float);
UNARY(acos) UNARY(acosh) UNARY(asin) UNARY(asinh) UNARY(atan) UNARY(atanh)
UNARY(cbrt) UNARY(ceil) UNARY(cos) UNARY(cosh) UNARY(erf) UNARY(erfc)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(fabs) UNARY(floor) UNARY(lgamma)
UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2) UNARY(nearbyint) UNARY(rint)
UNARY(round) UNARY(sin) UNARY(sinh) UNARY(sqrt) UNARY(tan) UNARY(tanh)
UNARY(tgamma) UNARY(trunc)
BINARY(atan2) BINARY(copysign) BINARY(fmax) BINARY(fmin) BINARY(fmod)
BINARY(hypot) BINARY(nextafter) BINARY(pow) BINARY(remainder)
double fma(double, double, double);
float fmaf(float, float, float);
#undef UNARY
#undef BINARY
}

// Clang contracts only within one expression, so these round on their own.
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }

#define BIT_CAST(name, From, To) \
  inline To name(From value) { return __builtin_bit_cast(To, value); }
BIT_CAST(__int_as_float, int, float)
BIT_CAST(__uint_as_float, unsigned, float)
BIT_CAST(__float_as_int, float, int)
BIT_CAST(__float_as_uint, float, unsigned)
BIT_CAST(__longlong_as_double, long long, double)
BIT_CAST(__double_as_longlong, double, long long)
#undef BIT_CAST

inline void __syncthreads(int line = __builtin_LINE()) {
  polyloom::emulator::Barrier(line);
}

#define UNCHECKED __attribute__((no_sanitize("thread", "undefined")))

template <typename T>
UNCHECKED T __shfl_sync(unsigned mask, T value, int source) {
  union {
    unsigned long word;
    T value;
  } bits = {};
  bits.value = value;
  bits.word = polyloom::emulator::Shuffle(mask, bits.word, source & 31);
  return bits.value;
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, int lanes) {
  return __shfl_sync(mask, value, polyloom::emulator::Lane() ^ lanes);
}

#define __assertfail(message, ...) polyloom::emulator::Trap(message)

namespace polyloom::emulator {

template <typename... Types>
struct Signature {
  static constexpr Parameter kParameters[] = {
      {sizeof(Types), __is_pointer(Types)}..., {}};

  Signature(void (*function)(Types...), Types... values) {
    function(values...);
  }

  template <typename Type>
  UNCHECKED static Type Take(const unsigned long*& next) {
    Type value;
    __builtin_memcpy(&value, next, sizeof value);
    next += (sizeof value + 7) / 8;
    return value;
  }

  // Braces evaluate from left to right.
  UNCHECKED static void Invoke(void (*function)(), const unsigned long* next) {
    Signature{reinterpret_cast<void (*)(Types...)>(function),
              Take<Types>(next)...};
  }
};

template <typename... Types>
Signature<Types...> SignatureOf(void (*)(Types...));

}  // namespace polyloom::emulator

#define POLYLOOM_EXPORT_KERNEL(name, most_threads, ...)                      \
  extern "C" __global__ const polyloom::emulator::Kernel kernel_##name = {   \
      #name, most_threads,                                                   \
      decltype(polyloom::emulator::SignatureOf(name))::kParameters,          \
      reinterpret_cast<void (*)()>(name),                                    \
      decltype(polyloom::emulator::SignatureOf(name))::Invoke};
