// Pointers that move, structures, and integers that are read from memory.

#include <stddef.h>

#include "harness.h"

struct Point {
  double x, y, more[2];
};
struct Mixed {
  double weight;
  int count;
};

void CountDown(size_t n, double* to, const double* from) {
#pragma scop
  while (n--) *to++ += *from++;
#pragma endscop
  b[0][0] = n == (size_t)-1;
}

void UpTo(double* first, const double* end) {
#pragma scop
  for (; first < end; first += 2) *first = first[1] * (double)(end - first);
#pragma endscop
}

void Rows(int n, int m, double* out) {
  int k = 3;
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < m; j++) {
      *out++ = b[i][j] + k;
      k += 2;
    }
#pragma endscop
  b[0][0] = k;
}

// The caller sees where the pointer has got to.
double* Fill(int n, double* out) {
#pragma scop
  for (int i = 0; i < n; i++) *out++ = i;
#pragma endscop
  return out;
}

// With no rows, the second size need not exist.
void Sized(const int* sizes, const double* bias) {
#pragma scop
  for (int i = 0; i < sizes[0]; i++)
    for (int j = 0; j < sizes[1]; j++) a[i][j] += bias != NULL ? bias[j] : 1;
#pragma endscop
}

// The store changes the bound.
void Shrinking(int* sizes, int* out) {
#pragma scop
  for (int i = 0; i < sizes[0]; i++) out[i] = 400;
#pragma endscop
  a[0][0] = out[399], a[0][1] = out[400];
}

void ThroughAnotherName(void) {
  int sizes[1];
#pragma scop
  for (int i = 0; i < kRows; i++) {
    int* size = sizes;
    *size = i;
    for (int j = 0; j < sizes[0]; j++) a[i][j] = 1;
  }
#pragma endscop
}

void Move(int n, struct Point* points) {
#pragma scop
  for (int i = 0; i < n; i++) {
    struct Point* point = &points[i];
    point->x += points[i].y;
    for (int j = 0; j < 2; j++) point->more[j] = points[i].more[1 - j] + j;
  }
#pragma endscop
}

void Weigh(int n, struct Mixed* items, int changes) {
#pragma scop
  for (int i = 0; i < n; i++)
    a[i / kColumns][i % kColumns] = items[i].weight * items[i].count;
#pragma endscop
  if (!changes) return;
#pragma scop
  for (int i = 0; i < n; i++) items[i].weight += items[i].count;
#pragma endscop
  b[0][0] = items[n - 1].weight;
}

int main(void) {
  static struct Mixed items[600];
  static struct Point points[300];
  static int counts[600] = {500};
  double* const flat = (double*)a;
  const int sizes[] = {40, 50};
  int* const one = calloc(1, sizeof *one);
  for (int i = 0; i < 600; i++) items[i].weight = i, items[i].count = i % 5;
  for (int i = 0; i < 300; i++) points[i].y = points[i].more[1] = i;

  RUN(1, CountDown(kCells, flat, (double*)b));
  RUN(0, CountDown(kCells - 1, flat + 1, flat));
  RUN(0, CountDown(0, NULL, NULL));
  RUN(1, UpTo(flat, flat + 999));
  RUN(0, UpTo(flat + 999, flat));
  RUN(1, Rows(40, 50, flat + 3));
  RUN(0, *Fill(900, flat) = 77);
  RUN(1, Sized(sizes, NULL));
  RUN(1, Sized(sizes, b[3]));
  RUN(0, Sized(one, NULL));
  RUN(0, Shrinking(counts, counts));
  RUN(0, ThroughAnotherName());
  RUN(1, (Move(300, points), a[0][0] = points[299].x + points[7].more[1]));
  RUN(1, Weigh(600, items, 1));
  free(one);
  return 0;
}
