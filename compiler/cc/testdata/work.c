// A product with packed panels, and a loop whose results depend on the
// floating-point mode.

#include "work.h"

void Work(const float a[N][N], float c[N][N], float x[LENGTH]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      for (int k = 0; k < N; k++) c[i][j] += a[i][k] * a[k][j];
  for (int i = 0; i < LENGTH; i++) x[i] *= 1e-10f;
}
