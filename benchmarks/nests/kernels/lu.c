// A = L U in place by Doolittle's method: a row of U, then a column of L.

#include "../harness.h"

void Lu(int n, double a[n][n]) {
  for (int i = 0; i < n; i++) {
    for (int j = i; j < n; j++)
      for (int k = 0; k < i; k++) a[i][j] -= a[i][k] * a[k][j];
    for (int j = i + 1; j < n; j++) {
      for (int k = 0; k < i; k++) a[j][i] -= a[j][k] * a[k][i];
      a[j][i] /= a[i][i];
    }
  }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(1900);
  void* a = NewDominant(n);
#ifdef OPENBLAS
  int pivots[n];
  Transpose(n, a);
  Start();
  LAPACKE_dgetrf_work(LAPACK_COL_MAJOR, n, n, a, n, pivots);
  Stop();
  Transpose(n, a);
#else
  Start();
  Lu(n, a);
  Stop();
#endif
}
