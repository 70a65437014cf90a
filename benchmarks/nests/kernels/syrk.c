// The lower triangle of C = alpha A A' + beta C.

#include "../harness.h"

void Syrk(int n, int m, double alpha, double a[n][m], double beta,
          double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      c[i][j] *= beta;
      for (int k = 0; k < m; k++) c[i][j] += alpha * a[i][k] * a[j][k];
    }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(1250), m = RUNTIME_SIZE(1050);
  void *a = NewDoubles(n * m), *c = NewDoubles(n * n);
  Start();
#ifdef OPENBLAS
  cblas_dsyrk(CblasRowMajor, CblasLower, CblasNoTrans, n, m, 0.75, a, m, 1.25,
              c, n);
#else
  Syrk(n, m, 0.75, a, 1.25, c);
#endif
  Stop();
}
