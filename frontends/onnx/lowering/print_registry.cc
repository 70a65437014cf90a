// Prints the newest opset, and then a line for each lowering: its operator,
// first opset, inputs and limits, with tabs between them.

#include <iostream>

#include "frontends/onnx/lowering/registry.h"

int main() {
  std::cout << polyloom::onnx::kNewestOpset << '\n';
  for (const auto& [op, forms] : polyloom::onnx::Registry()) {
    for (const polyloom::onnx::Lowering& lowering : forms) {
      std::cout << op << '\t' << lowering.since << '\t' << lowering.inputs
                << '\t' << lowering.limits << '\n';
    }
  }
}
