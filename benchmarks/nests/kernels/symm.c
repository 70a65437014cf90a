// C = alpha A B + beta C, for a symmetric A whose lower triangle is stored.

#include "../harness.h"

void Symm(int m, int n, double alpha, double a[m][m], double b[m][n],
          double beta, double c[m][n]) {
  double sum;
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      sum = 0;
      for (int k = 0; k <= i; k++) sum += a[i][k] * b[k][j];
      for (int k = i + 1; k < m; k++) sum += a[k][i] * b[k][j];
      c[i][j] = alpha * sum + beta * c[i][j];
    }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(1050), n = RUNTIME_SIZE(1150);
  void *a = NewDoubles(m * m), *b = NewDoubles(m * n), *c = NewDoubles(m * n);
  Start();
#ifdef OPENBLAS
  cblas_dsymm(CblasRowMajor, CblasLeft, CblasLower, m, n, 0.75, a, m, b, n,
              1.25, c, n);
#else
  Symm(m, n, 0.75, a, b, 1.25, c);
#endif
  Stop();
}
