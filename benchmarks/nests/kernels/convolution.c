// A bank of 3 x 3 filters over the channels of an image, in single precision.

#include "../harness.h"

void Convolve(int filters, int channels, int n,
              float image[channels][n + 2][n + 2],
              float weight[filters][channels][3][3], float out[filters][n][n]) {
  for (int f = 0; f < filters; f++)
    for (int y = 0; y < n; y++)
      for (int x = 0; x < n; x++) {
        float sum = 0;
        for (int c = 0; c < channels; c++)
          for (int dy = 0; dy < 3; dy++)
            for (int dx = 0; dx < 3; dx++)
              sum += weight[f][c][dy][dx] * image[c][y + dy][x + dx];
        out[f][y][x] = sum;
      }
}

void Benchmark(void) {
  int filters = RUNTIME_SIZE(80), channels = RUNTIME_SIZE(60),
      n = RUNTIME_SIZE(150);
  void* image = NewFloats(channels * (n + 2) * (n + 2));
  void *weight = NewFloats(filters * channels * 9),
       *out = NewFloats(filters * n * n);
  Start();
  Convolve(filters, channels, n, image, weight, out);
  Stop();
}
