// The distance from each point of one set to the nearest point of another.

#include <math.h>

#include "../harness.h"

void NearestDistances(int m, int n, int d, const double* p, const double* q,
                      double* distance) {
  for (int i = 0; i < m; i++) {
    double nearest = INFINITY;
    for (int j = 0; j < n; j++) {
      double square = 0;
      for (int k = 0; k < d; k++) {
        double difference = p[i * d + k] - q[j * d + k];
        square += difference * difference;
      }
      if (square < nearest) nearest = square;
    }
    distance[i] = sqrt(nearest);
  }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(3000), n = RUNTIME_SIZE(2500), d = RUNTIME_SIZE(100);
  double *p = NewDoubles(m * d), *q = NewDoubles(n * d),
         *distance = NewDoubles(m);
  Start();
  NearestDistances(m, n, d, p, q, distance);
  Stop();
}
