#ifndef POLYLOOM_PASSES_CONTRACTION_CODE_FACTORS_H_
#define POLYLOOM_PASSES_CONTRACTION_CODE_FACTORS_H_

// Finds the quantized factors of a sum, through the nests that compute them.

#include <cstddef>
#include <cstdint>
#include <optional>

#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "sdfg/sdfg.h"

namespace polyloom {

inline Scalar Int32(int64_t value) {
  return Scalar::Of(Literal::Int(DType::kInt32, value));
}

// (code - zero) * scale where `exists` holds, and 0 elsewhere.
struct CodeFactor {
  Scalar code;  // A byte.
  Scalar zero = Int32(0);
  std::optional<Scalar> scale;
  Predicate exists;

  ContainerId container() const { return ReadsOf(code).front().container; }

  // The same value, with a code of the other sign.
  void Flip();
  // In int32, and the zero where it does not exist.
  Scalar WideCode() const;
};

struct CodeFactors {
  CodeFactor a;
  CodeFactor b;
};

// Those of the product that `update`, at `position`, adds up. Their zeros and
// scales are the same along `sharing`. Where that is not all of its terms, a
// code may be any formula of constants, such as a half of a byte.
std::optional<CodeFactors> FindFactors(const Sdfg& sdfg, const Usage& usage,
                                       const Nest& update, size_t position,
                                       const Dimensions& sharing);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CONTRACTION_CODE_FACTORS_H_
