#ifndef POLYLOOM_CODEGEN_LIBRARY_HEADER_H_
#define POLYLOOM_CODEGEN_LIBRARY_HEADER_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "sdfg/sdfg.h"

namespace polyloom::library {

// The number of inputs that have an initial value.
int64_t StateCount(const Sdfg& sdfg);

// The header of a library whose functions start with the identifier `prefix`.
std::string PrintHeader(const Sdfg& sdfg, std::string_view prefix,
                        std::string_view weights_file, bool has_device);

}  // namespace polyloom::library

#endif  // POLYLOOM_CODEGEN_LIBRARY_HEADER_H_
