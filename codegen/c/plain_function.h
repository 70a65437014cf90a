#ifndef POLYLOOM_CODEGEN_C_PLAIN_FUNCTION_H_
#define POLYLOOM_CODEGEN_C_PLAIN_FUNCTION_H_

#include <string>
#include <vector>

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom::c {

// Takes the elements of a graph's inputs, which must not overlap.
using PlainFunction = void(const void* const* inputs);

struct PlainSource {
  std::string text;
  // Of each graph's function. Graphs that differ only in names share one.
  std::vector<std::string> names;
};

// Prints graphs that have no symbols, and no containers but inputs. The code
// needs no runtime, runs on one thread, and rounds as the interpreter does.
PlainSource PrintPlainFunctions(absl::Span<const Sdfg> graphs);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_PLAIN_FUNCTION_H_
