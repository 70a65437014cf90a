// The Levenshtein distance between all prefixes of two strings.

#include "../harness.h"

void EditDistance(int m, int n, const int* s, const int* t,
                  int d[m + 1][n + 1]) {
  for (int i = 0; i <= m; i++) d[i][0] = i;
  for (int j = 0; j <= n; j++) d[0][j] = j;
  for (int i = 1; i <= m; i++)
    for (int j = 1; j <= n; j++) {
      int best = d[i - 1][j - 1] + (s[i - 1] != t[j - 1]);
      if (d[i - 1][j] + 1 < best) best = d[i - 1][j] + 1;
      if (d[i][j - 1] + 1 < best) best = d[i][j - 1] + 1;
      d[i][j] = best;
    }
}

void Benchmark(void) {
  int m = RUNTIME_SIZE(4500), n = RUNTIME_SIZE(5000);
  void *s = NewInts(m, 4), *t = NewInts(n, 4),
       *d = NewInts((m + 1) * (n + 1), 100);
  Start();
  EditDistance(m, n, s, t, d);
  Stop();
}
