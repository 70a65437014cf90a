// The linear predictor of a signal from its autocorrelation r(0) ... r(n).

#include "../harness.h"

void Levinson(int n, const double* r, double* a, double* previous) {
  double error = r[0];
  for (int m = 1; m <= n; m++) {
    double residual = r[m];
    for (int j = 1; j < m; j++) residual -= a[j] * r[m - j];
    double reflection = residual / error;
    for (int j = 1; j < m; j++) previous[j] = a[j];
    for (int j = 1; j < m; j++)
      a[j] = previous[j] - reflection * previous[m - j];
    a[m] = reflection;
    error *= 1 - reflection * reflection;
  }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(4000);
  double *r = NewDoubles(n + 1), *a = NewDoubles(n + 1),
         *previous = NewDoubles(n + 1);
  r[0] = 2 * n;
  Start();
  Levinson(n, r, a, previous);
  Stop();
}
