// The Floyd-Warshall algorithm, on integer distances.

#include "../harness.h"

void ShortestPaths(int n, int d[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (d[i][k] + d[k][j] < d[i][j]) d[i][j] = d[i][k] + d[k][j];
}

void Benchmark(void) {
  int n = RUNTIME_SIZE(1800);
  void* d = NewInts(n * n, 1000000);
  Start();
  ShortestPaths(n, d);
  Stop();
}
