#ifndef POLYLOOM_CODEGEN_OPENMP_TEAM_H_
#define POLYLOOM_CODEGEN_OPENMP_TEAM_H_

#include <string>

namespace polyloom::openmp {

// The C that runs kernels on threads: see runtime/team.c. It needs the names of
// <stdbool.h> and <stdint.h>, and PL_ANY_CPU, the attribute for functions that
// may run on a CPU for which the rest was not compiled.
std::string TeamRuntime();

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_TEAM_H_
