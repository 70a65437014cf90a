// Functions of the file that a region takes in.

#include "harness.h"

static double factor = 3;

static double Clamp(double x, double most) {
  if (x > most) return most;
  if (x < -most) {
    return -most;
  }
  x *= 2;
  return x;
}

static double Dot(int n, const double* x, const double* y) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += x[i] * y[i];
  return sum;
}

static void Scale(int n, double* row) {
  while (n-- > 0) *row++ *= factor;
}

static int Find(int n, const double* row) {
  for (int i = 0; i < n; i++)
    if (row[i] == 0) return i;
  return -1;
}

void Nested(int n) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++)
      a[i][j] = Clamp(Clamp(b[i][j], 9), 7) - Clamp(j, 5);
#pragma endscop
}

// The inner call would overwrite the first parameter of the outer one.
void InLaterArgument(int n) {
#pragma scop
  for (int i = 0; i < n; i++)
    for (int j = 0; j < n; j++) a[i][j] = Clamp(b[i][j], Clamp(j, 5));
#pragma endscop
}

void WithLoops(int n) {
#pragma scop
  for (int i = 0; i < n; i++) {
    for (int j = 0; j < n; j++) a[i][j] = Dot(n, b[i], b[j]);
    Scale(n, a[i]);
  }
#pragma endscop
}

// Here the name of the callee's global means another variable.
void Hidden(int n, double factor) {
#pragma scop
  for (int i = 0; i < n; i++) Scale(n, a[i]);
#pragma endscop
  b[0][0] = factor;
}

void LeavesALoop(int n) {
#pragma scop
  for (int i = 0; i < n; i++) a[i][0] = Find(n, b[i]);
#pragma endscop
}

int main(void) {
  RUN(1, Nested(40));
  RUN(0, InLaterArgument(40));
  RUN(1, WithLoops(40));
  RUN(0, Hidden(40, 5));
  RUN(0, LeavesALoop(40));
  return 0;
}
