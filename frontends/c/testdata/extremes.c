// Maxima and minima of floats, among NaNs, infinities and zeros of both signs.

#include <math.h>

#include "harness.h"

enum { kLength = 700 };

void Doubles(int n, const double* x, double start) {
  double most = start, least = start, back = start, size = start, top = start;
  int place = -1;
#pragma scop
  for (int i = 0; i < n; i++) {
    if (x[i] > most) most = x[i];
    least = -x[i] < least ? -x[i] : least;
    if (size < fabs(x[i])) size = fabs(x[i]);
  }
  for (int i = n - 1; i >= 0; i -= 2)
    if (x[i] > back) back = x[i];
  for (int i = 0; i < n; i++)
    if (x[i] > top) top = x[i], place = i;
#pragma endscop
  printf("%g %g %g %g %g %d\n", most, least, back, size, top, place);
}

void Floats(int n, const double* x, double start) {
  float most = (float)start, rounded[kLength];
  for (int i = 0; i < n; i++) rounded[i] = (float)x[i];
#pragma scop
  for (int i = 0; i < n; i++)
    if (rounded[i] > most) most = rounded[i];
#pragma endscop
  printf("%g\n", (double)most);
}

int main(void) {
  const double values[] = {-3, NAN, -0.0, 0.0, -INFINITY, 2, INFINITY};
  double x[kLength];
  unsigned random = 1;
  for (int trial = 0; trial < 7 * 7 * 3; trial++) {
    for (int i = 0; i < kLength; i++) {
      random = random * 1664525 + 1013904223;
      x[i] =
          values[random >> 24 > 5 ? (unsigned)trial % 2
                                  : (random >> 8) % (unsigned)(1 + trial / 21)];
    }
    RUN(1, Doubles(kLength - trial, x, values[trial % 7]));
    RUN(1, Floats(kLength - trial, x, values[trial % 7]));
  }
  return 0;
}
