// Yee's scheme for a transverse magnetic wave, with a source on one wall.

#include "../harness.h"

void Yee(int steps, int nx, int ny, double c, const double source[steps],
         double ez[nx][ny], double hx[nx][ny], double hy[nx][ny]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 0; i < nx; i++)
      for (int j = 0; j < ny - 1; j++)
        hx[i][j] -= c * (ez[i][j + 1] - ez[i][j]);
    for (int i = 0; i < nx - 1; i++)
      for (int j = 0; j < ny; j++) hy[i][j] += c * (ez[i + 1][j] - ez[i][j]);
    for (int i = 1; i < nx - 1; i++)
      for (int j = 1; j < ny - 1; j++)
        ez[i][j] += c * (hy[i][j] - hy[i - 1][j] - hx[i][j] + hx[i][j - 1]);
    for (int j = 0; j < ny; j++) ez[0][j] = source[t];
  }
}

void Benchmark(void) {
  int steps = RUNTIME_SIZE(400), nx = RUNTIME_SIZE(1100),
      ny = RUNTIME_SIZE(1300);
  void *source = NewDoubles(steps), *ez = NewDoubles(nx * ny);
  void *hx = NewDoubles(nx * ny), *hy = NewDoubles(nx * ny);
  Start();
  Yee(steps, nx, ny, 0.5, source, ez, hx, hy);
  Stop();
}
