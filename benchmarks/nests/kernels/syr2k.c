// The upper triangle of C += A' B + B' A.

#include "../harness.h"

#define N SIZE(1250)
#define M SIZE(950)

double a[M][N], b[M][N], c[N][N];

void Syr2k(void) {
  for (int i = 0; i < N; i++)
    for (int j = i; j < N; j++)
      for (int k = 0; k < M; k++)
        c[i][j] += a[k][i] * b[k][j] + b[k][i] * a[k][j];
}

void Benchmark(void) {
  UseDoubles(a, M * N);
  UseDoubles(b, M * N);
  UseDoubles(c, N * N);
  Start();
#ifdef OPENBLAS
  cblas_dsyr2k(CblasRowMajor, CblasUpper, CblasTrans, N, M, 1, *a, N, *b, N, 1,
               *c, N);
#else
  Syr2k();
#endif
  Stop();
}
