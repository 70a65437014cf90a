// Prints a line for each overload: its name, a tab, and its schema. That is
// "derived" for an in-place or copying form, and "query" for one that is
// answered while lowering.

#include <iostream>
#include <string_view>

#include "frontends/torch/aten/evaluator.h"
#include "frontends/torch/aten/registry.h"

int main() {
  for (const auto& [name, overload] : polyloom::torch::Registry()) {
    std::cout << name << '\t'
              << (overload.derived ? "derived" : overload.lowering.schema)
              << '\n';
  }
  for (const std::string_view name : polyloom::torch::QueryNames()) {
    std::cout << name << "\tquery\n";
  }
}
