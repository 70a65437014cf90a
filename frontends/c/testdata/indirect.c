// Subscripts and bounds that are read from memory.

#include "harness.h"

enum { kCount = 300, kWidth = 4 };

static int starts[kCount + 1], columns[kCells];

static void Sparse(void) {
  for (volatile int i = 0; i < kCount; ++i) starts[i + 1] = starts[i] + i % 9;
  for (volatile int i = 0; i < kCells; ++i) columns[i] = 5 + i * 37 % 200;
}

static void Multiply(int n, const int* start, const int* column,
                     const double* values, const double* x, double* y) {
  int i, k;
  for (i = 0; i < n; i++) {
    double sum = 0;
    for (k = start[i]; k < start[i + 1]; k++) sum += values[k] * x[column[k]];
    y[i] = sum;
  }
}

// Rows that are empty may begin anywhere.
static void FallingStarts(void) {
  starts[kCount] = -2000000000;
  Multiply(kCount, starts, columns, b[0], b[1], a[0]);
  Sparse();
}

static void WithLocals(double* y, const double* x) {
  for (int i = 0; i < kCount; i++) {
    const int first = starts[i], end = starts[i + 1];
    for (int k = first; k < end; k++) {
      const int column = columns[k] - 1;
      for (int j = 0; j < kWidth; j++)
        y[i * kWidth + j] += x[column * kWidth + j];
    }
  }
}

static void Gather(double* to, const double* from, const int* places) {
  for (int i = 0; i < kCount; i++) to[i] = from[places[i]] * 2;
}

static void Negative(void) {
  columns[7] = -3;
  Gather(a[0], a[0] + 2 * kColumns, columns);
  Sparse();
}

static void Lengths(double* to) {
  for (int i = 0; i < kCount; i++) {
    for (int k = 0; k < columns[i]; k++) to[i] += b[0][0] * k;
  }
}

// Only the loop inside can run on threads.
static void Repeated(double* to, const double* from) {
  for (int step = 0; step < 3; step++) {
    for (int i = 0; i < kCount; i++) to[i] += from[columns[i]];
  }
}

static void Scatter(double* to) {
  for (int i = 0; i < kCount; i++) to[columns[i]] += i;
}

static void InPlace(double* x) {
  for (int i = 0; i < kCount; i++) x[i] = x[columns[i]] + 1;
}

static void Carried(double* to, const double* from) {
  double last = 0;
  for (int i = 0; i < kCount; i++) {
    if (from[i] > 0) last = from[columns[i]];
    to[i] = last + from[columns[i]];
  }
}

// Not all of `places` exists.
static void Guarded(double* to, const int* places) {
  for (int i = 0; i < kCount; i++) {
    if (to[i] > 100) to[i] = b[0][places[i]];
  }
}

int main(void) {
  Sparse();
  RUN(1, Multiply(kCount, starts, columns, b[0], b[1], a[0]));
  RUN(0, Multiply(kCount, starts, columns, b[0], a[1], a[0]));
  RUN(1, Multiply(kCount, starts, columns, b[0], a[0], a[0] + 205));
  RUN(0, Multiply(kCount, starts, columns, b[0], a[0], a[0] + 204));
  RUN(0, Multiply(0, NULL, NULL, NULL, NULL, NULL));
  RUN(0, FallingStarts());
  RUN(1, WithLocals(a[0], b[0]));
  RUN(1, Gather(a[0], b[0], columns));
  RUN(0, Gather(a[1], a[0], columns));
  RUN(0, Negative());
  RUN(1, Lengths(a[0]));
  RUN(3, Repeated(a[0], b[0]));
  RUN(0, Scatter(a[0]));
  RUN(0, InPlace(a[0]));
  RUN(0, Carried(a[0], b[0]));
  RUN(0, Guarded(a[0], NULL));
}
