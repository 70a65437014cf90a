#ifndef POLYLOOM_COMPILER_CC_REMARKS_H_
#define POLYLOOM_COMPILER_CC_REMARKS_H_

#include <functional>
#include <string_view>

#include "compiler/c_source.h"

namespace polyloom {

// Has `tell` called with a line for each region that is taken, which says what
// was done, and with one for each loop that computes and is left.
void ListenForRemarks(CSourceOptions& options,
                      std::function<void(std::string_view)> tell);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_REMARKS_H_
