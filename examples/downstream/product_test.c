#include "product.h"

#include <stdio.h>

enum { N = 100 };
static double a[N * N], b[N * N], c[N * N];

int main(void) {
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) {
      a[i * N + j] = i + j;
      b[i * N + j] = j;
    }
  }
  product(N, a, b, c);
  for (int i = 0; i < N; i++) {
    for (int j = 0; j < N; j++) {
      const int row_sum = N * i + N * (N - 1) / 2;
      if (c[i * N + j] != row_sum * j) {
        printf("c[%d][%d] is %g, not %d\n", i, j, c[i * N + j], row_sum * j);
        return 1;
      }
    }
  }
  return 0;
}
