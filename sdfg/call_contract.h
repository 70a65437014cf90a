#ifndef POLYLOOM_SDFG_CALL_CONTRACT_H_
#define POLYLOOM_SDFG_CALL_CONTRACT_H_

#include <cstdint>
#include <vector>

#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// A symbol that stands for an expression of others.
struct Definition {
  Symbol symbol;
  SymInt value;
};

// How a program that has only integers and pointers calls a graph, and what
// must hold for the graph to mean what the program does. A call passes the
// `arguments`, a pointer for each of the graph's inputs, and one for each of
// `observed_bytes`. It may run the graph if:
//
// - each argument is in the range of its symbol;
// - no requirement is negative;
// - no input that is written overlaps another, or an observed object.
//
// The graph's symbols are among the arguments and definitions.
struct CallContract {
  std::vector<Symbol> arguments;
  std::vector<Definition> definitions;
  std::vector<SymInt> requirements;
  // For each input, the elements from the pointer to the start of its
  // container.
  std::vector<SymInt> origins;
  // The sizes of the objects from which the caller has read the arguments.
  std::vector<int64_t> observed_bytes;
  // An upper bound on the number of assignments that the program would make.
  SymInt work;
  // Whether math functions may report both domain and range errors, of which
  // errno has to hold the last. If a call meets both, the program must run its
  // own statements afterwards, which is safe: they read no array element that
  // the graph has changed, and the caller restores the scalars.
  bool may_mix_errors = false;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_CALL_CONTRACT_H_
