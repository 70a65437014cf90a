// Rows, flat arrays, pointers, and C's integer arithmetic.

#include <stddef.h>

#include "harness.h"

#define MIN(x, y) ((x) < (y) ? (x) : (y))

static inline int At(int i, int j, int width) { return i * width + j; }

void Flat(int n, int m, int width, double* x, int start) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      const int here = start + At(i, m - 1 - j, width);
      x[here] = 2 * x[here] + i;
    }
#pragma endscop
}

void Cube(int n, int m, int p, double* x, const double* y) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      double* row = x + (i * m + j) * p;
      for (int k = 0; k < p; k++)
        *(row + k) += y[(k * (m + 2) + j + 1) * n + i];
    }
  for (int i = 0; i < n * m * p; i++) a[47][0] += i;
#pragma endscop
}

void Triangle(int n, double x[n][n]) {
#pragma scop
  for (int i = n - 1; i >= 0; i--)
    for (int j = i + 1; j < n; j++) x[j - 1][i + 1] += x[i][j] > 0;
#pragma endscop
}

// The rows keep the length that they were declared with.
void Shrink(int n, double x[][n]) {
  n -= 3;
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) x[i][j] += j;
#pragma endscop
}

void Pairs(int n, double x[][n]) {
#pragma scop
  for (int i = 0; i < 20; i++)
    for (int j = 0; j < n; j += 2) x[i][j] = x[i][j + 1];
#pragma endscop
}

void Tiles(int n) {
#pragma scop
  for (int tile = 0; tile < n; tile += 16)
    for (int i = 0; i < kRows; i++)
      for (int j = tile; j < MIN(tile + 16, n); j++) a[i][j] += b[i][j - tile];
#pragma endscop
}

void Truncate(int low, int high) {
#pragma scop
  for (int i = low; i <= high; i++)
    for (int j = i / 3; j < 20; j++) {
      if (i % 4 == -3) b[i + 24][j + 10] -= 8;
      b[i + 24][j + 10] += a[i / -2 + 20][j % 5 + 4] + i / 7 + (j >> 1);
    }
#pragma endscop
}

void Wrap(size_t n, unsigned skip) {
  double* ring = (double*)b;
#pragma scop
  for (size_t i = n; i > 0; i--)
    for (unsigned j = 0; j != 40; j++) {
      if (j - skip < 9) a[i - 1][j] *= 2;
      ring[(unsigned char)(j * 9 - i)] += (signed char)(j * 31) + a[i - 1][j];
    }
#pragma endscop
}

void Narrow(int n) {
  int left = 400;
#pragma scop
  for (int i = 0; i < 9; i++)
    for (unsigned char j = 200; j != n; j++) left -= i;
#pragma endscop
  a[0][0] = left;
}

// gcc 12 gives the stores of its kernel a null base, and then drops the call.
void Doubled(int m, int p, int w, unsigned char* c) {
#pragma scop
  for (long i = p - 2; i >= 2; i--)
    for (long j = 0; j < m; j++)
      c[j * w + 2 * i] =
          c[j * w + 2 * i] < c[j * w + i] ? c[j * w + i] : c[j * w + 2 * i];
#pragma endscop
}

static void OnBytes(void (*volatile function)(int, int, int, unsigned char*)) {
  static unsigned char bytes[kCells];
  for (int i = 0; i < kCells; i++) bytes[i] = (unsigned char)(i * 37);
  function(kRows, kColumns / 2, kColumns, bytes);
  for (int i = 0; i < kCells; i++) a[i / kColumns][i % kColumns] = bytes[i];
}

int main(void) {
  RUN(1, OnBytes(Doubled));
  double* flat = (double*)a;
  RUN(1, Flat(30, 40, 40, flat, 0));
  RUN(1, Flat(30, 40, 47, flat, 333));
  RUN(0, Flat(30, 40, 39, flat, 0));
  RUN(0, Flat(30, 40, -40, flat + 2000, 0));
  RUN(1, Cube(7, 8, 9, (double*)b + 1000, (double*)b));
  RUN(1, Triangle(40, (void*)a));
  RUN(1, Shrink(40, (void*)a));
  RUN(1, Pairs(40, (void*)a));
  RUN(0, Pairs(41, (void*)a));
  RUN(1, Tiles(53));
  RUN(1, Truncate(-23, 23));
  RUN(1, Truncate(-20, -3));
  RUN(1, Wrap(45, 12));
  RUN(0, Wrap(0, 12));
  RUN(1, Narrow(255));
  RUN(0, Narrow(3));
  return 0;
}
