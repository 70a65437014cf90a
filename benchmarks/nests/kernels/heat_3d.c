// The heat equation in a cube, by explicit steps.

#include "../harness.h"

#define N SIZE(130)
#define STEPS SIZE(300)

double u[N][N][N], next[N][N][N];

void Heat(double r) {
  int t, i, j, k;
  for (t = 0; t < STEPS; t++) {
    for (i = 1; i < N - 1; i++)
      for (j = 1; j < N - 1; j++)
        for (k = 1; k < N - 1; k++)
          next[i][j][k] =
              (1 - 6 * r) * u[i][j][k] +
              r * (u[i - 1][j][k] + u[i + 1][j][k] + u[i][j - 1][k] +
                   u[i][j + 1][k] + u[i][j][k - 1] + u[i][j][k + 1]);
    for (i = 1; i < N - 1; i++)
      for (j = 1; j < N - 1; j++)
        for (k = 1; k < N - 1; k++) u[i][j][k] = next[i][j][k];
  }
}

void Benchmark(void) {
  UseDoubles(u, N * N * N);
  UseDoubles(next, N * N * N);
  Start();
  Heat(0.1);
  Stop();
}
