// The heat equation by the Peaceman-Rachford method. Each half step solves one
// tridiagonal system for each line, by the Thomas algorithm.

#include "../harness.h"

void Adi(int steps, int n, double r, double u[n][n], double v[n][n]) {
  double upper[n], right[n];
  for (int t = 0; t < steps; t++) {
    for (int j = 1; j < n - 1; j++) {
      upper[0] = 0;
      right[0] = v[0][j];
      for (int i = 1; i < n - 1; i++) {
        double pivot = 1 + 2 * r + r * upper[i - 1];
        double known = (1 - 2 * r) * u[i][j] + r * (u[i][j - 1] + u[i][j + 1]);
        upper[i] = -r / pivot;
        right[i] = (known + r * right[i - 1]) / pivot;
      }
      for (int i = n - 2; i > 0; i--)
        v[i][j] = right[i] - upper[i] * v[i + 1][j];
    }
    for (int i = 1; i < n - 1; i++) {
      upper[0] = 0;
      right[0] = u[i][0];
      for (int j = 1; j < n - 1; j++) {
        double pivot = 1 + 2 * r + r * upper[j - 1];
        double known = (1 - 2 * r) * v[i][j] + r * (v[i - 1][j] + v[i + 1][j]);
        upper[j] = -r / pivot;
        right[j] = (known + r * right[j - 1]) / pivot;
      }
      for (int j = n - 2; j > 0; j--)
        u[i][j] = right[j] - upper[j] * u[i][j + 1];
    }
  }
}

void Benchmark(void) {
  int steps = RUNTIME_SIZE(150), n = RUNTIME_SIZE(1000);
  void *u = NewDoubles(n * n), *v = NewDoubles(n * n);
  Start();
  Adi(steps, n, 0.4, u, v);
  Stop();
}
