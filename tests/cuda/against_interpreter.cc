// Usage: against_interpreter MODEL TOLERANCE [INPUT]...
//
// Compiles a model for CUDA with all instructions, and compares its results
// with the interpreter's. Each INPUT holds the bytes of one array, of the
// input's typical shape.

#include <algorithm>
#include <cstddef>
#include <iostream>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/compile.h"
#include "compiler/files.h"
#include "compiler/import.h"
#include "compiler/program.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// The outputs, followed by the inputs as they are left.
template <typename Run>
absl::StatusOr<std::vector<Array>> Results(std::vector<Array> inputs, Run run) {
  ASSIGN_OR_RETURN(std::vector<Array> results, run(absl::MakeSpan(inputs)));
  results.insert(results.end(), inputs.begin(), inputs.end());
  return results;
}

// A difference in float32's rounding may flip the last bit of a half.
double LeastTolerance(DType dtype) {
  if (dtype == DType::kBfloat16) return 0x1p-7;
  return dtype == DType::kFloat16 ? 0x1p-10 : 0;
}

absl::Status Compare(const std::string& model, double tolerance,
                     absl::Span<char* const> files) {
  ASSIGN_OR_RETURN(const Sdfg sdfg, Import(model));
  std::vector<Array> inputs = RandomInputs(sdfg, /*seed=*/1);
  for (size_t i = 0; i < files.size(); ++i) {
    ASSIGN_OR_RETURN(const std::string bytes, ReadFile(files[i]));
    Array& input = inputs.at(i);
    ASSIGN_OR_RETURN(input,
                     Array::FromBytes(input.dtype(), input.shape(), bytes));
  }
  ASSIGN_OR_RETURN(const std::vector<Array> expected,
                   Results(inputs, [&](absl::Span<Array> arrays) {
                     return Interpret(sdfg, arrays);
                   }));
  ASSIGN_OR_RETURN(const Program program,
                   Program::Compile(sdfg, {.target = TargetKind::kCuda}));
  const auto run = [&](absl::Span<Array> arrays) {
    return program.Run(arrays);
  };
  ASSIGN_OR_RETURN(const std::vector<Array> actual, Results(inputs, run));
  for (size_t i = 0; i < expected.size(); ++i) {
    const testing::AssertionResult is_close =
        AllClose({actual.at(i)}, {expected[i]},
                 std::max(tolerance, LeastTolerance(expected[i].dtype())));
    if (!is_close) return Invalid("result ", i, ": ", is_close.message());
  }
  // This call is a graph, and its threads run in another order.
  ASSIGN_OR_RETURN(const std::vector<Array> again, Results(inputs, run));
  return again == actual ? absl::OkStatus()
                         : Invalid("a second call gives other bits");
}

}  // namespace
}  // namespace polyloom

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  const absl::Status status = polyloom::Compare(
      argv[1], std::stod(argv[2]), absl::MakeSpan(argv + 3, argv + argc));
  if (!status.ok()) std::cerr << status.message() << "\n";
  return status.ok() ? 0 : 1;
}
