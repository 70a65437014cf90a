#ifndef PRODUCT_H_
#define PRODUCT_H_

// c = a @ b, for matrices of n by n.
void product(int n, const double* a, const double* b, double* c);

#endif  // PRODUCT_H_
