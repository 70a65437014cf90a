#ifndef POLYLOOM_SDFG_WORDS_H_
#define POLYLOOM_SDFG_WORDS_H_

// A word holds two halves or four bytes in 32 bits, the first one lowest. A
// product of narrow operands is a plain contraction of words, whose term is a
// dot product.

#include <cstdint>

#include "absl/types/span.h"
#include "sdfg/scalar.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// `parts` have one type, and 32 bits in all.
Scalar WordOf(absl::Span<const Scalar> parts);

// The part at `position` of a word of such parts.
Scalar PartOfWord(const Scalar& word, const SymInt& position, DType dtype);

bool IsDot(ScalarOp op);

// The meaning of a join or a dot product, in the other operations. Any other
// node stays as it is.
Scalar SpelledOut(const Scalar& node);

// `value` as a machine loads it: each join of neighbours in memory is one read,
// whose type is wider than its container's. That is no longer valid in a graph.
Scalar WithWideReads(const Sdfg& sdfg, const Scalar& value);

// How many elements of its container such a read takes.
int64_t ElementsInRead(const Sdfg& sdfg, const Scalar& read);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_WORDS_H_
