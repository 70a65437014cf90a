// Builds a graph with a custom operator, compiles it with a custom pass, and
// runs it.

#include "swish.h"

#include <cmath>
#include <cstdio>
#include <variant>
#include <vector>

#include "polyloom/api.h"

namespace {

using polyloom::Tensor;

int halved = 0;

// With a beta of 0, swish needs no exponential.
std::vector<Tensor> Halve(const polyloom::Operands& inputs,
                          const polyloom::Attributes& attributes) {
  if (std::get<double>(attributes.at("beta")) != 0) return {};
  ++halved;
  return {*inputs[0] / 2};
}

}  // namespace

int main() {
  RegisterSwish();
  polyloom::RegisterPass("simplify swish", [](polyloom::Sdfg& sdfg) {
    sdfg.Replace("swish", Halve);
  });

  polyloom::Sdfg sdfg;
  const Tensor x =
      sdfg.Input("x", POLYLOOM_FLOAT32, {polyloom::Size::Symbol("n")});
  sdfg.Output("y", polyloom::Call("swish", {x}, {{"beta", 1.5}})[0]);
  sdfg.Output("z", polyloom::Call("swish", {x}, {{"beta", 0.0}})[0]);
  const polyloom::Program program = polyloom::Compile(sdfg);

  const std::vector<float> values = {-3, -0.5, 0, 1, 4};
  const auto outputs = program.Run({polyloom::Array::Of({5}, values)});
  const std::vector<float> y = outputs[0].Elements<float>();
  const std::vector<float> z = outputs[1].Elements<float>();
  bool ok = halved == 1;
  for (size_t i = 0; i < values.size(); ++i) {
    const double expected = values[i] / (1 + std::exp(-1.5 * values[i]));
    std::printf("%g: %g (expected %g), %g\n", values[i], y[i], expected, z[i]);
    ok = ok && std::abs(y[i] - expected) < 1e-6 && z[i] == values[i] / 2;
  }

  try {
    program.Run({});
    ok = false;
  } catch (const polyloom::Error& error) {
    std::printf("without inputs: %s\n", error.what());
  }
  return ok ? 0 : 1;
}
