#ifndef POLYLOOM_BENCHMARKS_NESTS_HARNESS_H_
#define POLYLOOM_BENCHMARKS_NESTS_HARNESS_H_

// What the kernels share. harness.c is always built by the plain compiler, so
// that every contender gets the same data.

#include <stddef.h>

#ifdef OPENBLAS
#include <cblas.h>
#include <lapacke.h>
#endif

// -DSHRINK=8 divides every size by 8.
#ifndef SHRINK
#define SHRINK 1
#endif
#define SIZE(n) (((n) + SHRINK - 1) / SHRINK)

// A size that the compiler of the kernel cannot know.
#define RUNTIME_SIZE(n) Opaque(SIZE(n))
int Opaque(int n);

// Each kernel's file defines this: it makes the arrays, then calls Start, the
// kernel and Stop.
void Benchmark(void);
void Start(void);
void Stop(void);

// Arrays of seeded values: in [-1, 1), or in [0, limit). All are results.
void* NewDoubles(size_t count);
void* NewFloats(size_t count);
void* NewInts(size_t count, int limit);

// The same for an array that exists already.
void UseDoubles(void* array, size_t count);

// A symmetric positive definite matrix whose diagonal dominates.
void* NewDefinite(int n);

// A matrix whose diagonal dominates, so that it needs no pivoting.
void* NewDominant(int n);

void Transpose(int n, double a[n][n]);

#endif  // POLYLOOM_BENCHMARKS_NESTS_HARNESS_H_
