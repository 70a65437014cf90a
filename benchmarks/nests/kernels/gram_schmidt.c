// A = Q R by modified Gram-Schmidt. Q takes the place of A.

#include <math.h>

#include "../harness.h"

void Orthonormalize(int m, int n, double a[m][n], double r[n][n]) {
  for (int j = 0; j < n; j++) {
    for (int k = 0; k < j; k++) {
      double dot = 0;
      for (int i = 0; i < m; i++) dot += a[i][k] * a[i][j];
      for (int i = 0; i < m; i++) a[i][j] -= dot * a[i][k];
      r[k][j] = dot;
    }
    double square = 0;
    for (int i = 0; i < m; i++) square += a[i][j] * a[i][j];
    r[j][j] = sqrt(square);
    for (int i = 0; i < m; i++) a[i][j] /= r[j][j];
  }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(1300), n = RUNTIME_SIZE(900);
  void *a = NewDoubles(m * n), *r = NewDoubles(n * n);
  Start();
  Orthonormalize(m, n, a, r);
  Stop();
}
