// The fewest multiplications for each run i ... j of a chain of matrices.

#include "../harness.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))

void MatrixChain(int n, const int size[n + 1], int cost[n][n]) {
  for (int i = n - 1; i >= 0; i--) {
    cost[i][i] = 0;
    for (int j = i + 1; j < n; j++) {
      cost[i][j] = 1 << 30;
      for (int k = i; k < j; k++)
        cost[i][j] = MIN(cost[i][j], cost[i][k] + cost[k + 1][j] +
                                         (size[i] + 1) * (size[k + 1] + 1) *
                                             (size[j + 1] + 1));
    }
  }
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(2100);
  void *size = NewInts(n + 1, 50), *cost = NewInts(n * n, 100);
  Start();
  MatrixChain(n, size, cost);
  Stop();
}
