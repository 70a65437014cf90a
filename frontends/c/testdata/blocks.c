// memset and memcpy, and blocks whose sizes follow from each other.

#include <string.h>

#include "harness.h"

void SumsRows(int n, double* to, const double* from) {
#pragma scop
  for (int i = 1; i < n; i++) {
    double sums[kColumns];
    memset(sums, 0, sizeof sums);
    for (int k = 0; k < 2; k++)
      for (int j = 0; j < kColumns; j++)
        sums[j] += from[(i - k) * kColumns + j];
    memcpy(to + i * kColumns + 1, sums, sizeof *to * (size_t)n);
  }
#pragma endscop
}

// The length is read once, although the call overwrites it.
void ClearsItsLength(int n) {
  static int lengths[kRows][kColumns];
  for (int i = 0; i < kCells; i++) lengths[i / kColumns][i % kColumns] = 9;
#pragma scop
  for (int i = 0; i < n; i++)
    memset(lengths[i], 0, (size_t)lengths[i][0] * sizeof(int));
#pragma endscop
  a[0][0] = lengths[1][8] + 2 * lengths[1][9];
}

void CopiesHalfANumber(int n) {
#pragma scop
  for (int i = 0; i < n; i++) memcpy(&a[i][1], b[i], (size_t)n * 4);
#pragma endscop
}

void SetsOtherBytes(int n) {
#pragma scop
  for (int i = 0; i < n; i++) memset(a[i], 0x40, sizeof a[i]);
#pragma endscop
}

void Heads(int n, int width, int heads, double* to, const double* from) {
  const int stride = 2 * width, head = width / heads;
#pragma scop
  for (int t = 0; t < n; t++)
    for (int h = 0; h < heads; h++)
      for (int i = 0; i < head; i++)
        to[t * width + h * head + i] = from[t * stride + h * head + i] -
                                       from[t * stride + width + h * head + i];
#pragma endscop
}

// Enough rows for threads, and more than there are copies of the work row.
void WorkRows(int n, int m) {
  static double x[700][200], y[700][200];
  double row[m];
  for (int i = 0; i < 700 * 200; i++) x[i / 200][i % 200] = i * 7 % 23;
#pragma scop
  for (int i = 1; i < n; i++) {
    for (int j = 0; j < m; j++) row[j] = x[i - 1][j] + x[i][j];
    for (int j = 1; j < m; j++) y[i][j] = row[j - 1] * row[m - j];
  }
#pragma endscop
  for (int i = 0; i < 700 * 200; i++)
    a[i % kRows][i % 53] += y[i / 200][i % 200];
}

int main(void) {
  RUN(1, SumsRows(41, a[0], b[0]));
  RUN(0, SumsRows(40, a[0], a[1]));
  RUN(0, ClearsItsLength(kRows));
  RUN(0, CopiesHalfANumber(41));
  RUN(0, SetsOtherBytes(41));
  RUN(1, Heads(40, 24, 4, a[0], b[0]));
  RUN(1, Heads(30, 21, 3, a[0], b[0]));
  RUN(0, Heads(40, 26, 4, a[0], b[0]));
  RUN(1, WorkRows(700, 200));
  RUN(1, WorkRows(45, 131));
  return 0;
}
