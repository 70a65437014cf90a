#ifndef POLYLOOM_SDFG_INTERPRETER_TESTING_H_
#define POLYLOOM_SDFG_INTERPRETER_TESTING_H_

#include "absl/types/span.h"
#include "gtest/gtest.h"
#include "sdfg/array.h"
#include "sdfg/interpreter/random_inputs.h"  // IWYU pragma: export

namespace polyloom {

// Whether the arrays have the same types and shapes, and each float is within
// tolerance*(1 + |expected|). NaN matches only NaN; infinities and integers
// match exactly.
testing::AssertionResult AllClose(absl::Span<const Array> actual,
                                  absl::Span<const Array> expected,
                                  double tolerance);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_INTERPRETER_TESTING_H_
