#ifndef POLYLOOM_FRONTENDS_C_THREADING_H_
#define POLYLOOM_FRONTENDS_C_THREADING_H_

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "frontends/c/liveness.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// What a program's OpenMP directives say of a region.
struct Threading {
  // The innermost statement of each loop that the source runs on threads.
  std::vector<SourceLocation> shared;
  // A C expression for their number, in which 0 is OpenMP's own. Or else empty.
  std::string threads;
  bool is_in_team = false;  // Each of the program's threads runs it by itself.
  // Whether it is right only if the file is compiled without OpenMP.
  bool ignores_pragmas = false;
};

// Fails unless `run` means what it would without its directives.
absl::StatusOr<Threading> ReadThreading(Run run, const Function& function);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_THREADING_H_
