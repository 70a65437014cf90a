// Loop nests whose dependences and schedules are known. The tests find a line
// by the name in the comment at its end.

#include <math.h>

void Product(int n, double a[n][n], double b[n][n], double c[n][n]) {
  for (int i = 0; i < n; i++)
    for (int k = 0; k < n; k++)
      for (int j = 0; j < n; j++) c[i][j] += a[i][k] * b[k][j];  // product
}

void Prefix(int n, double* x) {
  for (int i = 1; i < n; i++) x[i] = x[i - 1] * 0.5 + x[i];  // prefix
}

void Backwards(int n, double* x) {
  for (int i = n - 2; i >= 0; i--) x[i] = x[i + 1] * 0.5;  // backwards
}

void EveryThird(int n, double* x) {
  for (int i = 4; i < n; i += 3) x[i] = x[i - 3] * 0.5;  // third
}

void Interleaved(int n, double* x) {
  for (int i = 0; i < n; i++) x[2 * i] = x[2 * i + 1] * 0.5;  // interleaved
}

void Shift(int n, double* x) {
  for (int i = 0; i < n; i++) x[i] = x[i + 1];  // shift
}

void Halo(int n, double* x) {
  for (int i = 0; i < n; i++) x[i] = x[i - 1] * 0.5;  // halo
}

void UnknownDistance(int n, int k, double* x) {
  for (int i = 0; i < n; i++) x[i + k] = x[i] * 0.5;  // distance
}

void Flat(int n, int m, double* a) {
  for (int i = 1; i < n; i++)
    for (int j = 0; j < m; j++)
      a[i * m + j] = a[(i - 1) * m + j] * 0.5;  // flat
}

void Slanted(double a[60][80]) {
  for (int i = 1; i < 60; i++)
    for (int j = 0; j < 79; j++) a[i][j] = a[i - 1][j + 1] * 0.5;  // slanted
}

double Sum(int n, const double* x) {
  double s = 0;
  for (int i = 0; i < n; i++) s += x[i];  // sum
  return s;
}

void Smooth(int n, const double* x, double* y, double* z) {
  double level = 0;
  for (int i = 0; i < n; i++) {
    y[i] = level;                // smooth_read
    level = level * 0.5 + x[i];  // smooth_write
    z[i] = x[i] * x[i];          // smooth_aside
  }
}

void Named(double a[4000][4000], double b[4000][4000]) {
  for (int i = 0; i < 4000; i++)
    for (int j = 0; j < 4000; j++) {
      double t = a[i][j] + 1;  // named
      b[i][j] = t * t;         // squared
    }
}

void Columns(double a[4000][4000]) {
  for (int j = 0; j < 4000; j++)
    for (int i = 1; i < 4000; i++) a[i][j] = a[i - 1][j] * 0.5;  // columns
}

void Jacobi(int steps, int n, double u[n][n], double v[n][n]) {
  for (int t = 0; t < steps; t++) {
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        v[i][j] = u[i - 1][j] + u[i + 1][j] + u[i][j - 1];  // jacobi
    for (int i = 1; i < n - 1; i++)
      for (int j = 1; j < n - 1; j++)
        u[i][j] = v[i - 1][j] + v[i + 1][j] + v[i][j + 1];  // jacobi_back
  }
}

void Blur(int n, const double* x, double* y, double* z) {
  for (int i = 0; i < n; i++) y[i] = x[i] * x[i];          // blur_source
  for (int i = 0; i < n - 1; i++) z[i] = y[i] + y[i + 1];  // blur
}

void Conditional(int n, const double* x, double* y) {
  for (int i = 0; i < n; i++)
    if (x[i] > 0) y[i] = 1;  // conditional
}

void Rare(int n, const double* x, double* y) {
  for (int i = 0; i < n; i++)
    if (x[i] > 0) y[i] = sin(x[i]);  // rare
}

void Sines(int n, double* x) {
  for (int i = 0; i < n; i++) x[i] = sin(x[i]);  // sines
}

void Histogram(int n, const int* bin, int* count) {
  for (int i = 0; i < n; i++)  // histogram_loop
    count[bin[i]]++;
}

void Halve(int n, double* x) {
  while (x[0] > 1)                            // halve_loop
    for (int i = 0; i < n; i++) x[i] *= 0.5;  // halve
}

void Tiny(double* x) {
  for (int i = 0; i < 3; i++)                      // tiny
    for (int j = 0; j < 3; j++) x[3 * i + j] = 0;  // tiny_inside
}

void Pragma(int n, double* x) {
#pragma GCC unroll 2
  for (int i = 0; i < n; i++) x[i] = 0;  // pragma
}

int Counter(int n, double* x) {
  int i;
  for (i = 0; i < n; i++)  // counter_loop
    x[i] = 0;              // counter
  return i;
}
