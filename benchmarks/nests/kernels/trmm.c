// B = U B in place, for an upper triangular U.

#include "../harness.h"

void Trmm(int m, int n, double u[m][m], double b[m][n]) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      b[i][j] *= u[i][i];
      for (int k = i + 1; k < m; k++) b[i][j] += u[i][k] * b[k][j];
    }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(1100), n = RUNTIME_SIZE(1250);
  void *u = NewDoubles(m * m), *b = NewDoubles(m * n);
  Start();
#ifdef OPENBLAS
  cblas_dtrmm(CblasRowMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasNonUnit,
              m, n, 1, u, m, b, n);
#else
  Trmm(m, n, u, b);
#endif
  Stop();
}
