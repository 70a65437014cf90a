#ifndef POLYLOOM_PYTHON_BINDINGS_CALL_H_
#define POLYLOOM_PYTHON_BINDINGS_CALL_H_

#include <optional>

#include "absl/types/span.h"
#include "compiler/program.h"

namespace polyloom::python {

// Where a call runs: on the host's threads, or on a GPU's stream.
struct Venue {
  int threads = 0;
  bool borrows = false;  // See Program::BorrowThreads.
  std::optional<void*> stream;
  absl::Span<char> workspace;
};

// Raises the library's error. It needs no lock of the interpreter.
void Call(Program& program, absl::Span<const polyloom_tensor> inputs,
          absl::Span<const polyloom_tensor> outputs, const Venue& venue);

}  // namespace polyloom::python

#endif  // POLYLOOM_PYTHON_BINDINGS_CALL_H_
