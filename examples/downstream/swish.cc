#include "swish.h"

#include <variant>
#include <vector>

#include "polyloom/api.h"

std::vector<polyloom::Tensor> Swish(const polyloom::Operands& inputs,
                                    const polyloom::Attributes& attributes) {
  const polyloom::Tensor& x = *inputs[0];
  const double beta = std::get<double>(attributes.at("beta"));
  return {x / (1 + polyloom::Elementwise("exp", {-beta * x}))};
}

void RegisterSwish() {
  polyloom::Operator swish;
  swish.name = "swish";
  swish.define = Swish;
  swish.attribute_names = {"beta"};
  polyloom::RegisterOperator(swish);
}
