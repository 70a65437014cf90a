#ifndef POLYLOOM_SDFG_VALUE_H_
#define POLYLOOM_SDFG_VALUE_H_

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "sdfg/array.h"
#include "sdfg/memlet.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// A value of a source program. The last two kinds, a symbolic size and the
// contents of a container, may be unknown until run time; a value free of
// them is a constant. See Sdfg::TryInsertConstant.
struct Value {
  struct None {
    bool operator==(const None&) const = default;
  };
  struct Device {
    std::string kind;    // As in "cpu".
    int64_t index = -1;  // Negative for the default one.
    bool operator==(const Device&) const = default;
  };
  struct Enum {
    std::string type;
    std::string member;
    int64_t number = 0;
    bool operator==(const Enum&) const = default;
  };
  struct List {
    std::vector<Value> elements;
    bool operator==(const List&) const = default;
  };
  struct Tuple {
    std::vector<Value> elements;
    bool operator==(const Tuple&) const = default;
  };
  // In order of insertion; `values[i]` belongs to `keys[i]`.
  struct Dict {
    std::vector<Value> keys;
    std::vector<Value> values;
    bool operator==(const Dict&) const = default;
  };

  std::variant<None, bool, int64_t, double, std::string, Device, Enum, Array,
               List, Tuple, Dict, SymInt, ContainerId>
      content;

  // Floats compare by their bits.
  bool operator==(const Value& other) const;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_VALUE_H_
