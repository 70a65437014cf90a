// The covariance of the columns of X.

#include "../harness.h"

void Covariance(int samples, int n, double x[samples][n], double mean[n],
                double c[n][n]) {
  for (int i = 0; i < n; i++) {
    double sum = 0;
    for (int s = 0; s < samples; s++) sum += x[s][i];
    mean[i] = sum / samples;
  }
  for (int i = 0; i < n; i++)
    for (int j = 0; j <= i; j++) {
      double sum = 0;
      for (int s = 0; s < samples; s++)
        sum += (x[s][i] - mean[i]) * (x[s][j] - mean[j]);
      c[i][j] = c[j][i] = sum / (samples - 1);
    }
}

void Benchmark(void) {
  int samples = RUNTIME_SIZE(1500), n = RUNTIME_SIZE(1100);
  void *x = NewDoubles(samples * n), *mean = NewDoubles(n),
       *c = NewDoubles(n * n);
  Start();
  Covariance(samples, n, x, mean, c);
  Stop();
}
