#ifndef POLYLOOM_COMPILER_CC_COMPARE_OUTPUT_H_
#define POLYLOOM_COMPILER_CC_COMPARE_OUTPUT_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"

namespace polyloom {

// Compares what an optimized program prints with what the plain one prints, and
// returns a summary, or an error that gives the first difference.
//
// White space aside, all must be equal except numbers with a point or an
// exponent. Those may differ by one in their last digit, plus `tolerance` times
// their size. A word that differs between `plain` and `plain_again`, such as a
// time, is not compared.
absl::StatusOr<std::string> CompareOutput(std::string_view optimized,
                                          std::string_view plain,
                                          std::string_view plain_again,
                                          double tolerance);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_COMPARE_OUTPUT_H_
