// What the text around a region can do to generated code.

#define _GNU_SOURCE
#include <sched.h>

#include "harness.h"

#define spans @
#define symbols @
#define EACH(i, n) for (int i = 0; i < (n); i++)

#define ADD(to, value) \
  do {                 \
    (to) += (value);   \
  } while (0)

typedef float bool, f64x4_t;
static int polyloom_run_0 = 1, pl_max = 2;

void Names(int min, int omp_get_max_threads, double t0, double (*new)[56]) {
#pragma scop
  EACH(int64, min)
  EACH(true, omp_get_max_threads) {
    double old = new[int64][true] * t0;
    {
      double t0 = old + pl_max;
      new[int64][true] = t0 + polyloom_run_0 + __LINE__;
    }
  }
#pragma endscop
  printf("%s:%d %d\n", __FILE__, __LINE__, sched_getcpu() >= 0);
}

void Else(int n, int flag) {
  if (flag)
#pragma scop
    for (int i = 0; i < n; i++) b[0][0] += i;  // The end of a line.
#pragma endscop
  else
    b[0][0] = -1;
}

void Declares(int n) {
#pragma scop
  double sum = 0;
  for (int i = 0; i < n; i++) ADD(sum, i);
#pragma endscop
  b[0][0] = sum;
}

void Threads(int n) {
#pragma scop
#ifdef _OPENMP
#pragma omp parallel for collapse(2)
#endif
  for (int i = 0; i < n; i++)
    for (int j = 0; j < 1000; j++)
      if (j == i) b[i][0] = j;
#pragma GCC unroll 2
  for (int i = 0; i < 3; i++)
    for (int j = 0; j < 1000; j++) a[i][0] += j;
#pragma endscop
}

int main(void) {
  RUN(1, Names(30, 40, 0.5, a));
  RUN(1, Else(500, 1));
  RUN(0, Else(500, 0));
  RUN(1, Declares(500));
#ifdef _OPENMP
  RUN(0, Threads(40));
#else
  RUN(4, Threads(40));
#endif
  return 0;
}
