// Diffusion along a rod. There is too little work in a step for threads.

#include "../harness.h"

void Diffuse(int steps, int n, double* u, double* next) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      next[i] = 0.25 * u[i - 1] + 0.5 * u[i] + 0.25 * u[i + 1];
    for (int i = 1; i < n - 1; i++) u[i] = next[i];
  }
}

void Benchmark(void) {
  int steps = RUNTIME_SIZE(1500), n = RUNTIME_SIZE(2000);
  double *u = NewDoubles(n), *next = NewDoubles(n);
  Start();
  Diffuse(steps, n, u, next);
  Stop();
}
