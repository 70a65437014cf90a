// A change of basis: T = A Q, then B = P T.

#include "../harness.h"

void ChangeBasis(int m, int n, double p[m][n], double a[n][n], double q[n][m],
                 double t[n][m], double b[m][m]) {
  int i, j, k;
  for (i = 0; i < n; i++)
    for (j = 0; j < m; j++) {
      t[i][j] = 0;
      for (k = 0; k < n; k++) t[i][j] += a[i][k] * q[k][j];
    }
  for (i = 0; i < m; i++)
    for (j = 0; j < m; j++) {
      b[i][j] = 0;
      for (k = 0; k < n; k++) b[i][j] += p[i][k] * t[k][j];
    }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(850), n = RUNTIME_SIZE(1050);
  void *p = NewDoubles(m * n), *a = NewDoubles(n * n), *q = NewDoubles(n * m);
  void *t = NewDoubles(n * m), *b = NewDoubles(m * m);
  Start();
#ifdef OPENBLAS
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, m, n, 1, a, n, q, m,
              0, t, m);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, m, n, 1, p, n, t, m,
              0, b, m);
#else
  ChangeBasis(m, n, p, a, q, t, b);
#endif
  Stop();
}
