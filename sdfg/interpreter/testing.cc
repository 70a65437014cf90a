#include "sdfg/interpreter/testing.h"

#include <cmath>
#include <cstddef>
#include <cstdint>

namespace polyloom {
namespace {

bool IsClose(const Literal& actual, const Literal& expected, double tolerance) {
  const double wanted = expected.AsDouble();
  if (!IsFloat(expected.dtype()) || !std::isfinite(wanted)) {
    return actual == expected;
  }
  return std::abs(actual.AsDouble() - wanted) <=
         tolerance * (1 + std::abs(wanted));
}

}  // namespace

testing::AssertionResult AllClose(absl::Span<const Array> actual,
                                  absl::Span<const Array> expected,
                                  double tolerance) {
  if (actual.size() != expected.size()) {
    return testing::AssertionFailure() << "there are " << actual.size()
                                       << " arrays, not " << expected.size();
  }
  for (size_t i = 0; i < actual.size(); ++i) {
    const Array& got = actual[i];
    const Array& wanted = expected[i];
    if (got.TypeString() != wanted.TypeString()) {
      return testing::AssertionFailure()
             << "array " << i << " is a " << got.TypeString() << ", not a "
             << wanted.TypeString();
    }
    for (int64_t position = 0; position < got.size(); ++position) {
      if (IsClose(got.At(position), wanted.At(position), tolerance)) continue;
      return testing::AssertionFailure()
             << "element " << position << " of array " << i << ", a "
             << got.TypeString() << ", is " << got.At(position).ToString()
             << ", not " << wanted.At(position).ToString();
    }
  }
  return testing::AssertionSuccess();
}

}  // namespace polyloom
