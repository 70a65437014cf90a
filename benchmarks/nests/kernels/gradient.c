// The gradient of a least-squares problem: r = A x - b, then g = A' r.

#include "../harness.h"

void Gradient(int m, int n, const double* a, const double* x, const double* b,
              double* r, double* g) {
  for (int i = 0; i < m; i++) {
    r[i] = -b[i];
    for (int j = 0; j < n; j++) r[i] += a[i * n + j] * x[j];
  }
  for (int j = 0; j < n; j++) {
    g[j] = 0;
    for (int i = 0; i < m; i++) g[j] += a[i * n + j] * r[i];
  }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(2300), n = RUNTIME_SIZE(1950);
  double *a = NewDoubles(m * n), *x = NewDoubles(n), *b = NewDoubles(m);
  double *r = NewDoubles(m), *g = NewDoubles(n);
  Start();
  Gradient(m, n, a, x, b, r, g);
  Stop();
}
