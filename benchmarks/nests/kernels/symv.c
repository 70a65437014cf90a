// y += A x, reading each element of a symmetric A's lower triangle once.

#include "../harness.h"

void Symv(int n, double a[n][n], const double x[n], double y[n]) {
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < i; j++) {
      y[i] += a[i][j] * x[j];
      y[j] += a[i][j] * x[i];
    }
    y[i] += a[i][i] * x[i];
  }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(3000);
  void *a = NewDoubles(n * n), *x = NewDoubles(n), *y = NewDoubles(n);
  Start();
#ifdef OPENBLAS
  cblas_dsymv(CblasRowMajor, CblasLower, n, 1, a, n, x, 1, 1, y, 1);
#else
  Symv(n, a, x, y);
#endif
  Stop();
}
