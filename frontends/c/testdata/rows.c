// Arrays of pointers, whose rows a call has to check.

#include "harness.h"

static double* of_a[kRows];
static double* of_b[kRows];

// Row i of the table is row `step` * i of the array, wrapped around.
static double** Table(double** table, double (*rows)[kColumns], int step) {
  for (int i = 0; i < kRows; ++i) table[i] = rows[i * step % kRows];
  return table;
}

static double** A(int step) { return Table(of_a, a, step); }
static double** B(int step) { return Table(of_b, b, step); }

static void Smooth(int n, int m, double** to, double** from) {
  for (int i = 1; i < n - 1; ++i) {
    for (int j = 1; j < m - 1; ++j) {
      to[i][j] = from[i - 1][j] + (from[i + 1][j] > from[i][j - 1]);
    }
  }
}

static void Multiply(int n, double** c, double** x, double** y) {
  for (int i = 0; i < n; ++i) {
    double* row = c[i];
    for (int j = 0; j < n; ++j) {
      for (int k = 0; k < n; ++k) row[j] += x[i][k] * y[k][j];
    }
  }
}

static void Transpose(int n, double** to, double* const* from) {
  for (int i = 0; i < n; ++i) {
    for (int j = 0; j < i; ++j) to[i][j] = from[j][i];
  }
}

static void AddColumns(double* sums, double** from) {
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < kColumns; ++j) sums[j] += from[i][j];
  }
}

// The even rows are one matrix, and the odd ones another.
static void Interleaved(void) {
  A(2);
  for (int i = 0; i < kRows / 2; ++i) of_b[i] = a[2 * i + 1];
  Smooth(kRows / 2, kColumns, of_a, of_b);
}

static void RowsThatOverlap(void) {
  for (int i = 0; i < kRows; ++i) of_a[i] = a[0] + i * (kColumns - 3);
  Smooth(kRows, kColumns, of_a, B(1));
}

// Only some rows exist, and the data tell which.
static void Guarded(double** rows, const double* has_row) {
  for (int i = 0; i < kRows; ++i) {
    for (int j = 0; j < 100; ++j) {
      if (has_row[i] > 100) rows[i][j] = 1;
    }
  }
}

enum { kPlanes = 6, kHeight = kRows / kPlanes };

static void Stencil(double*** to, double*** from) {
  for (int i = 1; i < kPlanes - 1; ++i) {
    for (int j = 1; j < kHeight - 1; ++j) {
      for (int k = 0; k < kColumns; ++k) {
        to[i][j][k] = from[i - 1][j][k] + from[i][j + 1][k] - from[i + 1][j][k];
      }
    }
  }
}

// The planes that the loops do not reach are no planes at all.
static void Planes(double** to, double** from) {
  double** volatile nowhere = (double**)8;
  double** x[kPlanes] = {nowhere, to + 8, to + 16, to + 24, to + 32, nowhere};
  double** y[kPlanes] = {from, from + 8, from + 16, from + 24, from + 32, from};
  Stencil(x, y);
}

static void Coarsen(double*** to, double*** from) {
  for (int i = 0; i < kPlanes / 2; ++i) {
    for (int j = 0; j < kHeight / 2; ++j) {
      for (int k = 0; k < kColumns; ++k) {
        to[2 * i + 1][j][k] = from[2 * i][2 * j][k] - from[2 * i][2 * j + 1][k];
      }
    }
  }
}

static void EveryOtherPlane(double** to, double** from) {
  double** volatile nowhere = (double**)8;
  double** x[kPlanes] = {nowhere, to, nowhere, to + 8, nowhere, to + 16};
  double** y[kPlanes] = {from + 24, nowhere,   from + 32,
                         nowhere,   from + 16, nowhere};
  Coarsen(x, y);
}

int main(void) {
  RUN(1, EveryOtherPlane(A(1), B(1)));
  RUN(0, EveryOtherPlane(A(1), of_a));
  RUN(1, Smooth(kRows, kColumns, A(1), B(1)));
  RUN(1, Smooth(kRows, kColumns, A(kRows - 1), B(7)));
  RUN(1, Smooth(kRows, kColumns, A(5), B(0)));
  RUN(0, Smooth(kRows, kColumns, A(2), B(1)));
  RUN(0, Smooth(kRows, kColumns, A(5), Table(of_b, a, 1)));
  RUN(0, Smooth(kRows, 0, NULL, NULL));
  RUN(1, Multiply(kRows - 1, A(1), B(5), of_b));
  RUN(0, Multiply(9, A(1), B(1), of_a));
  RUN(1, Transpose(kRows, A(7), B(1)));
  RUN(1, AddColumns(a[0], B(1)));
  RUN(0, AddColumns(b[9] + 1, B(1)));
  RUN(1, Interleaved());
  RUN(0, RowsThatOverlap());
  RUN(0, Guarded(NULL, a[0]));
  RUN(1, Planes(A(1), B(5)));
  RUN(0, Planes(A(1), of_a));
}
