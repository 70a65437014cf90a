// For programs whose output must not change when they are rewritten. Their
// arithmetic is exact, so that no order of operations shows.

#ifndef POLYLOOM_FRONTENDS_C_TESTDATA_HARNESS_H_
#define POLYLOOM_FRONTENDS_C_TESTDATA_HARNESS_H_

#include <stdio.h>
#include <stdlib.h>

enum { kRows = 48, kColumns = 56, kCells = kRows * kColumns };

static double a[kRows][kColumns], b[kRows][kColumns];

#ifndef COUNTS_LAUNCHES
static int launches = -1;
#endif

static void Reset(void) {
  for (int i = 0; i < kCells; ++i) {
    a[i / kColumns][i % kColumns] = i * 7 % 23 - 9;
    b[i / kColumns][i % kColumns] = i * 5 % 17 - 3;
  }
}

static void Report(const char* call, int expected_launches) {
  double sum = 0;
  for (int i = 0; i < kCells; ++i) {
    const int row = i / kColumns, column = i % kColumns;
    sum += a[row][column] * (i % 251 + 1) + b[row][column] * (i % 241 + 2);
  }
  printf("%s: %.17g\n", call, sum);
  if (launches < 0) return;
  if (launches != expected_launches) printf("  %d launches\n", launches);
  launches = 0;
}

// Makes a call in which generated code has to run `count` times.
#define RUN(count, call) (Reset(), call, Report(#call, count))

#endif  // POLYLOOM_FRONTENDS_C_TESTDATA_HARNESS_H_
