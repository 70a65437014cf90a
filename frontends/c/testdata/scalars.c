// Values that enter and leave a region in variables.

#include <math.h>

#include "harness.h"

void Counters(int n, int m) {
  int i = -1, j = -2, k = -3;
#pragma scop
  for (i = n; i > 0; i -= 2)
    for (j = 1; j <= m; j++)
      for (k = j; k < i; k += 3) a[j][k] += i;
  for (int q = 0; q < 300; q++) b[0][0] += 1;
#pragma endscop
  b[1][0] = i, b[1][1] = j, b[1][2] = k;
}

void LastHit(int n, double limit) {
  double t = 0.5;
  int where = -1, j = -4;
#pragma scop
  for (int i = 0; i < n; i++) {
    if (a[i][0] < 0) continue;
    for (j = 0; j < i; j++)
      if ((t = a[i][j] + b[i][j]) > limit) where = i * 100 + j;
  }
#pragma endscop
  b[0][0] = t, b[0][1] = where, b[0][2] = j;
}

// A branch around the loop gives the first value, which has to last.
void FromOutside(int n) {
#pragma scop
  for (int i = 0; i < n; i++) {
    if (a[i][0] > 0) {
      double seen = 7;
      for (int j = 0; j < n; j++) {
        if (a[i][j] > 9) seen = a[i][j];
        b[i][j] = seen;
      }
    }
  }
#pragma endscop
}

// The next pass of the outer loop reads what the region leaves.
void Carry(int n) {
  double last = 0, row[kColumns];
  for (int pass = 0; pass < 3; pass++) {
    printf("%g\n", last);
#pragma scop
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) {
        row[j] = pass == 0 && i == 0 ? 0 : row[j] + a[i][j];
        last = b[i][j] = row[j];
      }
#pragma endscop
  }
}

void Jump(int n) {
  double t = 1;
  int again = 1;
top:
  b[47][again] = t;
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) t = a[i][j], b[i][j] = t + 1;
#pragma endscop
  if (again--) goto top;
}

void Leave(int n) {
  double t = 1;
  for (;;) {
#pragma scop
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++) t = a[i][j], b[i][j] = t + 1;
#pragma endscop
    if (n > 0) break;
    t = 0;
  }
  b[47][0] = t;
}

// Only one side may be evaluated.
void Guarded(int n, const double* x) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int count = 0;
      b[i][j] = j > 0 && a[i][j - 1] > 0 ? a[i][j] : n > 99 ? x[j] : -1;
      if (a[i][j] > 3 || (count = 5, a[j][i] > 3)) count += 2;
      b[i][j] += count + !a[i][j];
    }
#pragma endscop
}

void Convert(int n) {
  unsigned char byte = 7;
  short half = 1;
  _Bool any = 0;
  float single = 0;
  unsigned long long hash = 14695981039346656037ull;
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) {
      int whole = i;
      whole *= 1.5;
      byte += whole;
      byte >>= j & 1;
      half = (short)(half * 31 + byte);
      any += a[i][j] > 12;
      single = fmaxf(single, (float)round(a[i][j] / 2));
      hash = (hash ^ (unsigned)(i - j)) * 1099511628211ull;
      b[i][j] =
          fmin(NAN, trunc(a[i][j] / 4)) + abs(half) % 9 + (int)(hash >> 60);
    }
#pragma endscop
  printf("%d %d %d %g %llu\n", byte, half, any, single, hash);
}

int main(void) {
  RUN(1, FromOutside(40));
  RUN(1, Counters(41, 20));
  RUN(1, Counters(40, 0));
  RUN(1, Counters(0, 20));
  RUN(1, LastHit(40, 20));
  RUN(1, LastHit(40, 999));
  RUN(3, Carry(30));
  RUN(2, Jump(30));
  RUN(1, Leave(30));
  RUN(1, Guarded(30, NULL));
  RUN(1, Convert(30));
  return 0;
}
