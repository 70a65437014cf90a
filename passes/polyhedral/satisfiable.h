#ifndef POLYLOOM_PASSES_POLYHEDRAL_SATISFIABLE_H_
#define POLYLOOM_PASSES_POLYHEDRAL_SATISFIABLE_H_

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// Asks isl small questions about symbols, and remembers the answers.
class Solver {
 public:
  // Whether some values of the symbols may make all of `zeros` zero, and none
  // of `conditions` negative. A product of symbols, or a quotient by one,
  // counts as one more unknown. It is false only if isl proves so within a
  // small quota.
  bool MayHold(absl::Span<const SymInt> zeros,
               absl::Span<const SymInt> conditions = {});

 private:
  absl::flat_hash_map<std::string, bool> answers_;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_SATISFIABLE_H_
