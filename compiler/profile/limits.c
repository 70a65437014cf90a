// Loops that run at the limits of the machine. VECTOR_BYTES is defined above.

#include <stdint.h>

int omp_get_max_threads(void);

typedef float floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t integers __attribute__((vector_size(VECTOR_BYTES)));

// Enough to hide the latency of two units, and few enough for 16 registers.
enum { CHAINS = 12, SUMS = 4 };

// What the compiler may neither foresee nor drop.
static volatile float half = 0.5f;
#define KEEP(value) __asm__ volatile("" : : "m"(value) : "memory")

int default_threads(void) { return omp_get_max_threads(); }

// Returns the number of operations.
#define MULTIPLY_ADD(name, vector, scalar)                                    \
  double name(int threads, int64_t rounds) {                                  \
    _Pragma("omp parallel num_threads(threads)") {                            \
      const vector factor = (vector){0} + (scalar)half;                       \
      vector chains[CHAINS];                                                  \
      for (int i = 0; i < CHAINS; ++i) {                                      \
        chains[i] = factor + (scalar)i;                                       \
      }                                                                       \
      for (int64_t round = 0; round < rounds; ++round) {                      \
        _Pragma("unroll") for (int i = 0; i < CHAINS; ++i) {                  \
          chains[i] = chains[i] * factor + factor;                            \
        }                                                                     \
      }                                                                       \
      _Pragma("unroll") for (int i = 0; i < CHAINS; ++i) {                    \
        const vector result = chains[i];                                      \
        KEEP(result);                                                         \
      }                                                                       \
    }                                                                         \
    return 2.0 * (double)(VECTOR_BYTES / sizeof(scalar)) * CHAINS * threads * \
           (double)rounds;                                                    \
  }

MULTIPLY_ADD(multiply_add_float32, floats, float)
MULTIPLY_ADD(multiply_add_float64, doubles, double)

// Each thread reads its share of `bytes`, `rounds` times. Returns the number of
// bytes read.
double read_memory(int threads, int64_t rounds, const void* memory,
                   int64_t bytes) {
  const int64_t length = bytes / VECTOR_BYTES / SUMS / threads;
#pragma omp parallel num_threads(threads)
#pragma omp for schedule(static) nowait
  for (int thread = 0; thread < threads; ++thread) {
    const integers* share = (const integers*)memory + thread * SUMS * length;
    for (int64_t round = 0; round < rounds; ++round) {
      integers sums[SUMS] = {0};
      for (int64_t i = 0; i < length; ++i) {
#pragma unroll
        for (int j = 0; j < SUMS; ++j) sums[j] |= share[SUMS * i + j];
      }
      const integers result = sums[0] | sums[1] | sums[2] | sums[3];
      KEEP(result);
    }
  }
  return (double)(length * threads * SUMS * VECTOR_BYTES) * (double)rounds;
}
