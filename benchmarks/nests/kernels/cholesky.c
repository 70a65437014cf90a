// A = L L' in A's lower triangle, column by column.

#include <math.h>

#include "../harness.h"

void Cholesky(int n, double a[n][n]) {
  for (int j = 0; j < n; j++) {
    double square = a[j][j];
    for (int k = 0; k < j; k++) square -= a[j][k] * a[j][k];
    a[j][j] = sqrt(square);
    for (int i = j + 1; i < n; i++) {
      double sum = a[i][j];
      for (int k = 0; k < j; k++) sum -= a[i][k] * a[j][k];
      a[i][j] = sum / a[j][j];
    }
  }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(2100);
  void* a = NewDefinite(n);
  Start();
#ifdef OPENBLAS
  LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, a, n);
#else
  Cholesky(n, a);
#endif
  Stop();
}
