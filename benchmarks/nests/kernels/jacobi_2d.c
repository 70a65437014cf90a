// Jacobi's method for Laplace's equation, on grids of 125 MB together.

#include "../harness.h"

void Jacobi(int steps, int n, double u[n][n], double v[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] =
            0.25 * (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1]);
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] =
            0.25 * (v[i - 1][j] + v[i + 1][j] + v[i][j - 1] + v[i][j + 1]);
  }
}

void Benchmark(void) {
  int steps = RUNTIME_SIZE(100), n = RUNTIME_SIZE(2800);
  void *u = NewDoubles(n * n), *v = NewDoubles(n * n);
  Start();
  Jacobi(steps, n, u, v);
  Stop();
}
