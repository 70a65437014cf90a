// A tensor times a matrix along its middle axis: Y(i,q,k) = M(q,j) X(i,j,k).

#include "../harness.h"

#define N SIZE(170)

void ModeProduct(double m[N][N], double x[N][N][N], double y[N][N][N]) {
  for (int i = 0; i < N; i++)
    for (int q = 0; q < N; q++)
      for (int k = 0; k < N; k++) {
        y[i][q][k] = 0;
        for (int j = 0; j < N; j++) y[i][q][k] += m[q][j] * x[i][j][k];
      }
}

void Benchmark(void) {
  void *m = NewDoubles(N * N), *x = NewDoubles(N * N * N),
       *y = NewDoubles(N * N * N);
  Start();
  ModeProduct(m, x, y);
  Stop();
}
