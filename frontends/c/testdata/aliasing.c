// Memory that two names reach.

#include "harness.h"

void Smooth(int n, double* out, const double* in) {
#pragma scop
  for (int i = 0; i < n; i++) out[i] = in[i - 1] + in[i + 1];
#pragma endscop
}

void Scale(int n, double* x, const double* factor) {
#pragma scop
  for (int i = 0; i < n; i++) x[i] += *factor;
#pragma endscop
}

struct Counts {
  int size;
  int values[700];
};

// `out` may reach the bound.
void Clear(struct Counts* counts, int* out) {
#pragma scop
  for (int i = 0; i < counts->size; i++) out[i] = 300 - i;
#pragma endscop
  a[0][0] = counts->size + counts->values[400] + counts->values[100];
}

struct Matrix {
  int rows, columns;
  double* data;
};

void Add(int steps, struct Matrix* to, const struct Matrix* from) {
#pragma scop
  for (int t = 0; t < steps; t++)
    for (int i = 0; i < to->rows; i++)
      for (int j = 0; j < to->columns; j++)
        to->data[i * to->columns + j] += from->data[j * from->columns + i];
#pragma endscop
}

double total;

void Sum(int n, const double* x) {
#pragma scop
  for (int i = 0; i < n; i++) total += x[i / 1000];
#pragma endscop
  a[0][0] = total;
}

void Widen(int n) {
  static long long wide[500];
  wide[7] = 1;
#pragma scop
  for (int i = 0; i < n; i++) wide[i] += i;
#pragma endscop
  a[0][0] = (double)wide[7];
}

int main(void) {
  double* flat = (double*)a;
  RUN(1, Smooth(500, (double*)b, flat + 1));
  RUN(1, Smooth(500, flat + 502, flat + 1));
  RUN(0, Smooth(500, flat + 501, flat + 1));
  RUN(1, Smooth(500, flat, flat + 501));
  RUN(0, Smooth(500, flat + 1, flat + 501));
  RUN(0, Smooth(0, NULL, NULL));
  RUN(1, Scale(500, flat, flat + 500));
  RUN(0, Scale(500, flat, flat + 250));

  static struct Counts counts = {600, {0}};
  RUN(1, Clear(&counts, counts.values));
  RUN(0, Clear(&counts, (int*)&counts));

  struct Matrix x = {30, 40, flat}, y = {40, 31, (double*)b};
  RUN(1, Add(2, &x, &y));
  RUN(0, Add(0, NULL, NULL));
  y.data = flat + 1000;
  RUN(0, Add(1, &x, &y));

  RUN(1, Sum(900, flat));
  total = 0x1p-290;
  RUN(0, Sum(300, &total));
  RUN(1, Widen(500));
  return 0;
}
