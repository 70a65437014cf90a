#ifndef POLYLOOM_CODEGEN_C_FUNCTION_H_
#define POLYLOOM_CODEGEN_C_FUNCTION_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "codegen/c/code.h"
#include "codegen/c/prelude.h"
#include "sdfg/sdfg.h"

namespace polyloom::c {

// The containers whose last axis lies behind arrays of pointers. For each level
// of those, the bytes from one pointer to the next.
using RowSteps = absl::flat_hash_map<ContainerId, std::vector<int64_t>>;

struct FunctionOptions {
  // Keeps the order of floating-point reductions.
  bool strict = false;
  // Numbers all names, so that code that differs only in names is equal text.
  bool anonymous = false;
  // Where containers are not in the function's own memory: the macro that takes
  // an element's type and address, and gives its value.
  std::string_view loader;
  RowSteps row_steps;
};

// The body of a C function while it is printed. It names what the code
// mentions, and notes what of that has to be passed in.
class Function {
 public:
  Function(const Sdfg& sdfg, Prelude& prelude, FunctionOptions options)
      : sdfg_(sdfg), prelude_(prelude), options_(std::move(options)) {}

  const Sdfg& sdfg() const { return sdfg_; }
  Prelude& prelude() const { return prelude_; }
  bool strict() const { return options_.strict; }
  std::string_view loader() const { return options_.loader; }
  const RowSteps& row_steps() const { return options_.row_steps; }
  Writer& out() { return out_; }

  // A container is a pointer to its first element, and a symbol an integer.
  std::string NameOf(ContainerId id);
  std::string NameOf(const Symbol& symbol);
  // Names a symbol that the function declares itself, as a variable that has to
  // hold the values of `held`.
  std::string DeclareIterator(const Symbol& iterator, Interval held = {});
  // Whether a symbol's variable is an int32_t, rather than an int64_t.
  bool IsNarrow(const Symbol& symbol) const;
  std::string_view TypeOf(const Symbol& symbol) const {
    return IsNarrow(symbol) ? "int32_t" : "int64_t";
  }
  // A name that nothing else has.
  std::string NewTemporary();

  // What has been mentioned and not declared, in order of first mention.
  const std::vector<ContainerId>& free_containers() const {
    return free_containers_;
  }
  const std::vector<Symbol>& free_symbols() const { return free_symbols_; }

 private:
  bool FitsNarrow(Interval values) const;
  std::string NewName(std::string_view wish);

  const Sdfg& sdfg_;
  Prelude& prelude_;
  FunctionOptions options_;
  Writer out_{1};
  absl::flat_hash_set<std::string> taken_;
  absl::flat_hash_map<ContainerId, std::string> container_names_;
  absl::flat_hash_map<std::string, std::string> symbol_names_;
  absl::flat_hash_map<std::string, bool> is_narrow_;
  std::vector<ContainerId> free_containers_;
  std::vector<Symbol> free_symbols_;
  int64_t temporaries_ = 0;
};

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_FUNCTION_H_
