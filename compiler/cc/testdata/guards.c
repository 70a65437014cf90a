// Conditions that keep loops from memory, and from floating-point exceptions.
// It prints what each loop has computed, raised and left in errno.

#define _GNU_SOURCE
#include <errno.h>
#include <fenv.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum { N = 1 << 20, PAGE = 4096 };
static double x[N], y[N], z[N];
static int counts[N];
static const float gains[1024] = {0.25f, 0.5f, 1};
static const float peak = 2;
static const int shortest[200][200] = {{0}};

#define KERNEL __attribute__((noinline)) void

KERNEL Clamp(int n, float* v) {
  for (int i = 0; i < n; i++)
    if (v[i] > 1) v[i] = 1;
}

KERNEL RaisePeak(int n, const float* v, float* most) {
  for (int i = 0; i < n; i++)
    if (*most < v[i]) *most = v[i];
}

KERNEL Relax(int n, int d[n][n]) {
  for (int k = 0; k < n; k++)
    for (int i = 0; i < n; i++)
      for (int j = 0; j < n; j++)
        if (d[i][k] + d[k][j] < d[i][j]) d[i][j] = d[i][k] + d[k][j];
}

KERNEL AddWhere(int n, const int* wanted, const short* from, float* to) {
  for (int i = 0; i < n; i++)
    if (wanted[i]) to[i] += from[i];
}

KERNEL Divide(int n) {
  for (int i = 0; i < n; i++)
    if (x[i] != 0) y[i] /= x[i];
}

KERNEL Invert(int n) {
  for (int i = 0; i < n; i++) z[i] = x[i] != 0 ? 1 / x[i] : 0;
}

KERNEL Branch(int n) {
  for (int i = 0; i < n; i++) {
    if (x[i] < 0) {
      z[i] = sqrt(-x[i]);
    } else if (x[i] > 0 && 1 / x[i] < 0.6) {
      double big = y[i] * 1e300;
      z[i] = big / x[i];
    } else {
      counts[i] = (int)y[i];
    }
  }
}

KERNEL Logarithms(int n) {
  for (int i = 0; i < n; i++) z[i] = x[i] > 0 ? log(x[i]) : fmax(y[i], NAN);
}

KERNEL Roots(int n) {
  for (int i = 0; i < n; i++) z[i] = sqrt(y[i]);
}

KERNEL UnusedRoots(int n) {
  for (int i = 0; i < n; i++) {
    double root = sqrt(y[i]);
    if (y[i] > 0) z[i] = root;
  }
}

KERNEL AllLogarithms(int n) {
  for (int i = 0; i < n; i++) z[i] = log(y[i]);
}

KERNEL LogarithmsInPlace(int n) {
  for (int i = 0; i < n; i++) y[i] = log(y[i]);
}

static void Report(const char* name, void (*kernel)(int)) {
  errno = EINTR;
  feclearexcept(FE_ALL_EXCEPT);
  kernel(N - 3);
  const int error = errno, raised = fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
  unsigned long sum = 0;
  for (int i = 0; i < N; i++) {
    unsigned long bits[2];
    memcpy(&bits[0], &y[i], 8);
    memcpy(&bits[1], &z[i], 8);
    sum = sum * 31 + bits[0] * 3 + bits[1] + counts[i];
  }
  printf("%s: %lx, errno %d, raised %x\n", name, sum, error, raised);
}
#define REPORT(kernel) Report(#kernel, kernel)

// Memory of which only the first `bytes` can be accessed.
static void* Fenced(int bytes) {
  char* pages = mmap(0, 16 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  mprotect(pages, PAGE, PROT_READ | PROT_WRITE);
  return pages + PAGE - bytes;
}

int main(void) {
  Clamp(1024, (float*)gains);
  RaisePeak(1024, gains, (float*)&peak);
  Relax(200, (int (*)[200])shortest);
  short* from = Fenced(37 * sizeof *from);
  float* to = Fenced(37 * sizeof *to);
  for (int i = 0; i < 37; i++) counts[i] = from[i] = i % 3;
  AddWhere(1000, counts, from, to);
  printf("%g %g %g\n", to[34], to[35], to[36]);

  for (int i = 0; i < N; i++) x[i] = i % 5 - 2, y[i] = i % 5 == 0 ? 1e200 : i;
  REPORT(Divide);
  REPORT(Invert);
  REPORT(Branch);
  REPORT(Logarithms);
  feenableexcept(FE_DIVBYZERO | FE_INVALID);
  REPORT(Invert);
  fedisableexcept(FE_ALL_EXCEPT);

  for (int i = 0; i < N; i++) y[i] = i + 1;
  REPORT(Roots);
  y[N - 9] = -1;
  REPORT(Roots);
  REPORT(UnusedRoots);
  REPORT(AllLogarithms);
  y[5] = 0;
  REPORT(AllLogarithms);
  y[N - 8] = 0;
  REPORT(AllLogarithms);
  REPORT(LogarithmsInPlace);
}
