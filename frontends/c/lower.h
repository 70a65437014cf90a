#ifndef POLYLOOM_FRONTENDS_C_LOWER_H_
#define POLYLOOM_FRONTENDS_C_LOWER_H_

#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "frontends/c/index_reader.h"
#include "frontends/c/liveness.h"
#include "frontends/c/parameters.h"
#include "sdfg/sdfg.h"

namespace polyloom::c_frontend {

// The statements of a region as nodes. Subscripts are as the source has them,
// and containers still lack their roles and their outermost sizes.
struct Draft {
  Sdfg sdfg;
  // The variable behind each container, if any.
  std::vector<const Variable*> variables;
  Assumptions assumptions;
  bool has_inert_pragmas = false;  // In a function that it calls.
};

enum class Subscripts : uint8_t { kAffine, kAlsoFromMemory };

// An error starts with the file and line of the statement that is refused.
absl::StatusOr<Draft> Lower(Run run, const Function& function,
                            Parameters& parameters, Subscripts subscripts);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_LOWER_H_
