#ifndef POLYLOOM_SDFG_CALL_CONTRACT_H_
#define POLYLOOM_SDFG_CALL_CONTRACT_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "sdfg/dtype.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// A symbol that stands for an expression of others.
struct Definition {
  Symbol symbol;
  SymInt value;
};

// A look at the elements from `first` to `last` of an array, which gives the
// values of two symbols. There has to be an element.
struct Scan {
  enum class Kind : uint8_t {
    kValues,
    kRisingValues,  // None may be below the one before it.
    kLengths,       // Of std::vectors, whose own elements have `step` bytes.
  };

  Kind kind;
  DType dtype;
  SymInt first;
  SymInt last;
  int64_t step;
  Symbol least;
  Symbol most;

  bool operator==(const Scan&) const = default;
};

// The subscripts that lead to some rows, at each level of pointers.
struct RowBox {
  std::vector<SymInt> least;
  std::vector<SymInt> most;
  // Under two levels, only every so many of the first are followed.
  int64_t plane_stride = 1;

  bool operator==(const RowBox&) const = default;
};

// An input whose rows lie apart, behind one or two levels of pointers.
struct RowTable {
  size_t input;
  // The bytes from one pointer to the next, at each level.
  std::vector<int64_t> steps;
  // The rows that the graph may touch. Each has to exist.
  std::vector<RowBox> boxes;
  SymInt first_column;
};

// How a program that has only integers and pointers calls a graph, and what
// must hold for the graph to mean what the program does. A call passes the
// `arguments`, and a pointer for each of the graph's inputs, of
// `observed_bytes` and of the `scans`. It may run the graph if:
//
// - each argument, and each result of a scan, is in the range of its symbol;
// - no requirement is negative;
// - no input that is written overlaps another, or an observed object, and
//   none of its rows overlaps another.
//
// The graph's symbols are among the arguments, scans and definitions.
struct CallContract {
  std::vector<Symbol> arguments;
  std::vector<Scan> scans;  // Each may use the results of those before it.
  std::vector<Definition> definitions;
  std::vector<SymInt> requirements;
  // For each input, the elements from the pointer to the start of its
  // container.
  std::vector<SymInt> origins;
  std::vector<RowTable> tables;
  // The sizes of the objects from which the caller has read the arguments.
  std::vector<int64_t> observed_bytes;
  // About the number of assignments that the program would make.
  SymInt work;
  // Whether math functions may report both domain and range errors, of which
  // errno has to hold the last. If a call meets both, the program must run its
  // own statements afterwards, which is safe: they read no array element that
  // the graph has changed, and the caller restores the scalars.
  bool may_mix_errors = false;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_CALL_CONTRACT_H_
