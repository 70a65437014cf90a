// Usage: KERNEL [RESULTS]
//
// Prints the seconds that one call of the kernel takes. RESULTS gets, for each
// array, a line with its NumPy type and length, then its bytes.

#include "harness.h"

#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { kMostArrays = 16, kCacheLine = 64 };

static struct Array {
  void* data;
  size_t count;
  char kind;
  size_t element_size;
} arrays[kMostArrays];
static int array_count;
static struct timespec start, stop;

int Opaque(int n) { return n; }
void Start(void) { clock_gettime(CLOCK_MONOTONIC, &start); }
void Stop(void) { clock_gettime(CLOCK_MONOTONIC, &stop); }

// In [0, 1), from Knuth's MMIX generator.
static double Random(void) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (int64_t)(state >> 11) * 0x1p-53;
}

static void* Allocate(size_t bytes) {
  void* data;
  if (posix_memalign(&data, kCacheLine, bytes) != 0) errx(1, "out of memory");
  return data;
}

static void* Keep(struct Array array) {
  if (array_count == kMostArrays) errx(1, "too many arrays");
  arrays[array_count++] = array;
  return array.data;
}

void UseDoubles(void* array, size_t count) {
  double* a = Keep((struct Array){array, count, 'f', sizeof *a});
  for (size_t i = 0; i < count; ++i) a[i] = 2 * Random() - 1;
}

void* NewDoubles(size_t count) {
  double* a = Allocate(count * sizeof *a);
  UseDoubles(a, count);
  return a;
}

void* NewFloats(size_t count) {
  float* a = Allocate(count * sizeof *a);
  for (size_t i = 0; i < count; ++i) a[i] = 2 * Random() - 1;
  return Keep((struct Array){a, count, 'f', sizeof *a});
}

void* NewInts(size_t count, int limit) {
  int* a = Allocate(count * sizeof *a);
  for (size_t i = 0; i < count; ++i) a[i] = limit * Random();
  return Keep((struct Array){a, count, 'i', sizeof *a});
}

void* NewDominant(int n) {
  double (*a)[n] = NewDoubles(n * n);
  for (int i = 0; i < n; ++i) a[i][i] = n;
  return a;
}

void* NewDefinite(int n) {
  double (*a)[n] = NewDominant(n);
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) a[j][i] = a[i][j];
  }
  return a;
}

void Transpose(int n, double a[n][n]) {
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) {
      const double lower = a[i][j];
      a[i][j] = a[j][i];
      a[j][i] = lower;
    }
  }
}

int main(int argc, char** argv) {
  Benchmark();
  printf("%.9f\n",
         (stop.tv_sec - start.tv_sec) + (stop.tv_nsec - start.tv_nsec) * 1e-9);
  if (argc < 2) return 0;
  FILE* file = fopen(argv[1], "wb");
  if (file == NULL) err(1, "%s", argv[1]);
  for (const struct Array* a = arrays; a < arrays + array_count; ++a) {
    fprintf(file, "%c%zu %zu\n", a->kind, a->element_size, a->count);
    fwrite(a->data, a->element_size, a->count, file);
  }
  if (ferror(file) || fclose(file) != 0) err(1, "%s", argv[1]);
  return 0;
}
