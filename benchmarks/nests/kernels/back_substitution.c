// Solves U x = b for an upper triangular U.

#include "../harness.h"

void BackSubstitute(int n, const double* u, const double* b, double* x) {
  for (int i = n - 1; i >= 0; i--) {
    double rest = b[i];
    for (int j = i + 1; j < n; j++) rest -= u[i * n + j] * x[j];
    x[i] = rest / u[i * n + i];
  }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(2500);
  double *u = NewDominant(n), *b = NewDoubles(n), *x = NewDoubles(n);
  Start();
  BackSubstitute(n, u, b, x);
  Stop();
}
