// A triangular product, whose threads take uneven chunks, a stencil in time,
// and a loop that needs masks.

enum { N = 150 };

void Nests(const double a[N][N], double c[N][N], double u[N - 1][N]) {
  for (int i = 0; i < N; i++)
    for (int j = 0; j <= i; j++)
      for (int k = 0; k < N; k++) c[i][j] += a[i][k] * a[j][k];
  for (int t = 0; t < 4; t++) {
    for (int i = 1; i < N - 1; i++)
      for (int j = 1; j < N - 1; j++)
        u[i][j] = (c[i - 1][j] + c[i + 1][j] + c[i][j - 1] + c[i][j + 1]) / 4;
    for (int i = 1; i < N - 1; i++)
      for (int j = 1; j < N - 1; j++) c[i][j] = u[i][j];
  }
  for (int i = 0; i < N; i++)
    for (int j = 0; j < N; j++)
      if (a[i][j] > 0.5) c[i][j] /= a[i][j];
}
