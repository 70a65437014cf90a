// Gaussian elimination without pivoting, on a system A x = b.

#include "../harness.h"

void Eliminate(int n, double* a, double* b) {
  for (int k = 0; k < n - 1; k++)
    for (int i = k + 1; i < n; i++) {
      double factor = a[i * n + k] / a[k * n + k];
      for (int j = k + 1; j < n; j++) a[i * n + j] -= factor * a[k * n + j];
      a[i * n + k] = factor;
      b[i] -= factor * b[k];
    }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(1900);
  double *a = NewDominant(n), *b = NewDoubles(n);
  Start();
  Eliminate(n, a, b);
  Stop();
}
