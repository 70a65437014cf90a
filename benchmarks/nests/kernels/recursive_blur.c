// Exponential smoothing of an image in all four directions, in single
// precision.

#include "../harness.h"

void Blur(int height, int width, float a, float image[height][width]) {
  for (int y = 0; y < height; y++) {
    float state = image[y][0];
    for (int x = 0; x < width; x++)
      image[y][x] = state = a * image[y][x] + (1 - a) * state;
    for (int x = width - 1; x >= 0; x--)
      image[y][x] = state = a * image[y][x] + (1 - a) * state;
  }
  for (int x = 0; x < width; x++) {
    float state = image[0][x];
    for (int y = 0; y < height; y++)
      image[y][x] = state = a * image[y][x] + (1 - a) * state;
    for (int y = height - 1; y >= 0; y--)
      image[y][x] = state = a * image[y][x] + (1 - a) * state;
  }
}

void Benchmark(void) {
  int height = RUNTIME_SIZE(2400), width = RUNTIME_SIZE(3840);
  void* image = NewFloats(height * width);
  Start();
  Blur(height, width, 0.3f, image);
  Stop();
}
