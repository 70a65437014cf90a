// Prints the graph of swish(x @ w), for any number of rows.

#include <iostream>

#include "polyloom/api.h"
#include "swish.h"

int main() {
  RegisterSwish();
  polyloom::Sdfg sdfg;
  const polyloom::Tensor x =
      sdfg.Input("x", POLYLOOM_FLOAT32, {polyloom::Size::Symbol("rows"), 3});
  const polyloom::Tensor w = sdfg.Constant(
      "w", polyloom::Array::Of<float>({3, 2}, {1, -1, 0.5, 2, -2, 0.25}));
  const polyloom::Tensor product = polyloom::Call("matmul", {x, w})[0];
  sdfg.Output("scores", polyloom::Call("swish", {product}, {{"beta", 1.0}})[0]);

  // The compiler that polyloom_library runs knows only the built-in operators.
  sdfg.Replace("swish", Swish);
  std::cout << sdfg.ToJson();
}
