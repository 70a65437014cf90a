// Complex numbers, as far as they need no recovery of infinities.

#include <complex.h>

#include "harness.h"

typedef double complex Number;

enum { kCount = kCells / 2 };

#define X ((Number*)a)
#define Y ((Number*)b)

static void Combine(Number* x, const Number* y, double scale, Number shift) {
  for (int i = 0; i < kCount; ++i) x[i] = scale * conj(y[i]) - x[i] / 4 + shift;
}

// Each part needs the other's old value.
static void Swap(Number* x) {
  for (int i = 0; i < kCount; ++i) x[i] = cimag(x[i]) + creal(x[i]) * I;
}

static void Sum(Number* x, const Number* y) {
  Number sum = 1;
  for (int i = 0; i < kCount; ++i) {
    const float complex narrow = -y[i];
    sum += 2 - narrow;
  }
  x[0] = sum;
}

static void Store(Number* to, const Number* from) { *to = *from; }

static void Escaping(Number* x, const Number* y) {
  Number last = 0;
  const Number* seen = &last;
  for (int i = 0; i < kCount; ++i) last = y[i] + x[i];
  Store(x, seen);
}

static void Product(Number* x, const Number* y) {
  for (int i = 0; i < kCount; ++i) x[i] *= y[i];
}

int main(void) {
  RUN(1, Combine(X, Y, 2, 1 + I));
  RUN(0, Combine(X, X, 2, I));
  RUN(1, Swap(X));
  RUN(1, Sum(X, Y));
  RUN(1, Escaping(X, Y));
  RUN(0, Product(X, Y));
}
