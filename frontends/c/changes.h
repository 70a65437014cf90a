#ifndef POLYLOOM_FRONTENDS_C_CHANGES_H_
#define POLYLOOM_FRONTENDS_C_CHANGES_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "frontends/c/liveness.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// What some statements change by name, also in the functions that they inline.
class Changes {
 public:
  explicit Changes(Run run);

  // In the order of the text. Those that it declares count too.
  const std::vector<const Variable*>& assigned() const { return in_order_; }
  bool Assigns(const Variable& variable) const {
    return assigned_.contains(&variable);
  }
  bool StoresInto(const Variable& array) const {
    return stored_.contains(&array);
  }

 private:
  void Add(const Stmt& stmt, size_t calls_deep);
  void Assign(const Variable* variable);

  std::vector<const Variable*> in_order_;
  absl::flat_hash_set<const Variable*> assigned_;
  absl::flat_hash_set<const Variable*> stored_;
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_CHANGES_H_
