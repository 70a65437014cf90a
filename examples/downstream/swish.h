#ifndef SWISH_H_
#define SWISH_H_

#include <vector>

#include "polyloom/api.h"

// x * sigmoid(beta * x), where beta is a float attribute.
std::vector<polyloom::Tensor> Swish(const polyloom::Operands& inputs,
                                    const polyloom::Attributes& attributes);

// Makes that the library node "swish".
void RegisterSwish();

#endif  // SWISH_H_
