// Applies a reflection from the left: w = A' v, then A -= tau v w'.

#include "../harness.h"

#define M SIZE(2200)
#define N SIZE(1900)

static double a[M][N], v[M], w[N];

static void Reflect(double tau) {
  for (int j = 0; j < N; j++) {
    w[j] = 0;
    for (int i = 0; i < M; i++) w[j] += v[i] * a[i][j];
  }
  for (int i = 0; i < M; i++)
    for (int j = 0; j < N; j++) a[i][j] -= tau * v[i] * w[j];
}

void Benchmark(void) {
  UseDoubles(a, M * N);
  UseDoubles(v, M);
  UseDoubles(w, N);
  Start();
  Reflect(6.0 / M);
  Stop();
}
