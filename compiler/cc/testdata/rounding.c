// Loops that show each liberty with floating point.

#include <fenv.h>
#include <stdio.h>

enum { N = 100000 };
double h[N], a[N], b[N];

#define KERNEL __attribute__((noinline))

static double Square(double x) { return x * x; }

KERNEL void InExpression(int n) {
  for (int i = 0; i < n; i++) b[i] = h[i] * h[i] - a[i];
}

KERNEL void AcrossStatements(int n) {
  for (int i = 0; i < n; i++) {
    double square = h[i] * h[i];
    b[i] = square - a[i];
  }
}

KERNEL void AcrossCall(int n) {
  for (int i = 0; i < n; i++) b[i] = Square(h[i]) - a[i];
}

KERNEL void WithOtherUse(int n) {
  for (int i = 0; i < n; i++) {
    double square = h[i] * h[i];
    b[i] = square > 0 ? square - a[i] : square;
  }
}

KERNEL void Subtract(int n) {
  for (int i = 0; i < n; i++) b[i] -= h[i] * h[i];
}

// It overflows unless the factors stay in order.
KERNEL double Product(int n) {
  double product = 1;
  for (int i = 0; i < n; i++) product *= b[i];
  return product;
}

static void Report(const char* name, void (*kernel)(int)) {
  for (int i = 0; i < N; i++) b[i] = a[i];
  kernel(N);
  int zeros = 0;
  for (int i = 0; i < N; i++) zeros += b[i] == 0;
  printf("%s %s\n", name, zeros == N ? "rounds" : "contracts");
}
#define REPORT(kernel) Report(#kernel, kernel)

int main(int count, char** words) {
  if (count > 1) fesetround(FE_UPWARD);
  for (int i = 0; i < N; i++) h[i] = 1 + i / 7.0, a[i] = h[i] * h[i];
  if (count > 1) return REPORT(Subtract), 0;
  REPORT(InExpression);
  REPORT(AcrossStatements);
  REPORT(AcrossCall);
  REPORT(WithOtherUse);
  for (int i = 0; i < N; i++) b[i] = i % 2 ? 0.5 : 2;
  printf("Product %s\n", Product(N) == 1 ? "keeps" : "reorders");
}
