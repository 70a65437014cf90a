// C = alpha A B + beta C.

#include "../harness.h"

void Gemm(int m, int n, int p, double alpha, const double* a, const double* b,
          double beta, double* c) {
  for (int i = 0; i < m; i++)
    for (int j = 0; j < n; j++) {
      double sum = 0;
      for (int k = 0; k < p; k++) sum += a[i * p + k] * b[k * n + j];
      c[i * n + j] = alpha * sum + beta * c[i * n + j];
    }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(1050), n = RUNTIME_SIZE(1150), p = RUNTIME_SIZE(1100);
  double *a = NewDoubles(m * p), *b = NewDoubles(p * n), *c = NewDoubles(m * n);
  Start();
#ifdef OPENBLAS
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, m, n, p, 0.75, a, p, b,
              n, 1.25, c, n);
#else
  Gemm(m, n, p, 0.75, a, b, 1.25, c);
#endif
  Stop();
}
