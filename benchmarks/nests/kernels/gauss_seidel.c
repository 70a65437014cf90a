// Gauss-Seidel sweeps for Poisson's equation.

#include "../harness.h"

void GaussSeidel(int sweeps, int n, double h, const double* f, double* u) {
  for (int s = 0; s < sweeps; s++)
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i * n + j] =
            (u[(i - 1) * n + j] + u[(i + 1) * n + j] + u[i * n + j - 1] +
             u[i * n + j + 1] - h * h * f[i * n + j]) /
            4;
}

void Benchmark(void) {
  int sweeps = RUNTIME_SIZE(200), n = RUNTIME_SIZE(1900);
  double *f = NewDoubles(n * n), *u = NewDoubles(n * n);
  Start();
  GaussSeidel(sweeps, n, 0.1, f, u);
  Stop();
}
