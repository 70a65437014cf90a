// Prints each overload and its schema, for the test that compares them with
// PyTorch's.

#include <iostream>

#include "frontends/torch/aten/registry.h"

int main() {
  for (const auto& [name, overload] : polyloom::torch::Registry()) {
    if (overload.derived) continue;
    std::cout << name << ' ' << overload.lowering.schema << '\n';
  }
}
