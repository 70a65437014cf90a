#ifndef POLYLOOM_CODEGEN_OPENMP_UNITS_H_
#define POLYLOOM_CODEGEN_OPENMP_UNITS_H_

#include <string>
#include <string_view>
#include <vector>

namespace polyloom::openmp {

// Spreads the kernels of a library's source over translation units that can be
// compiled side by side. They depend on the source alone, not on the machine.
std::vector<std::string> SplitIntoUnits(std::string_view source);

}  // namespace polyloom::openmp

#endif  // POLYLOOM_CODEGEN_OPENMP_UNITS_H_
