#ifndef POLYLOOM_CODEGEN_C_OPERATIONS_H_
#define POLYLOOM_CODEGEN_C_OPERATIONS_H_

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "codegen/c/code.h"
#include "codegen/c/prelude.h"
#include "sdfg/dtype.h"
#include "sdfg/scalar.h"

namespace polyloom::c {

// An expression with its type.
struct Typed {
  Code code;
  Type type;
  bool is_number = false;  // A literal other than NaN.
};

// An expression for exactly `literal`. NaN and infinity are in GNU C.
Typed PrintLiteral(const Literal& literal);

// Prints the operations of sdfg/scalar.h, on scalars and on vectors, with
// their exact meaning and without undefined behaviour. A result is a vector if
// an operand is one. The text of each operand appears once in it.
class Operations {
 public:
  explicit Operations(Prelude& prelude) : prelude_(prelude) {}

  // As PrintLiteral, for any dialect.
  Typed Number(const Literal& literal);

  // Any operation other than a leaf, kCast and kBitcast.
  Typed Apply(ScalarOp op, std::vector<Typed> operands);
  // A step of a reduction.
  Typed Merge(Combiner combiner, const Typed& a, const Typed& b);
  // `sum` plus the dot product `op` of two words.
  Typed AddDot(ScalarOp op, const Typed& sum, const Typed& a, const Typed& b);
  Typed Cast(const Typed& value, DType target);
  Typed Bitcast(const Typed& value, DType target);

  // `value`, which no compiler may contract or fold with an operation on it.
  Typed Rounded(const Typed& value);

  // `value` itself if it has that many lanes already.
  Typed Broadcast(const Typed& value, int64_t lanes);
  // The vector of the given scalars.
  Typed Gather(absl::Span<const Typed> scalars);
  Typed Lane(const Typed& vector, int64_t lane);
  // Combines all lanes by `op`, as a balanced tree.
  Typed Reduce(ScalarOp op, const Typed& vector);

 private:
  using Parameters = const std::vector<Typed>&;

  // Calls a helper function that is named after `stem` and the type of its
  // last argument, and whose statements `body` gives.
  Typed CallHelper(std::string_view stem, Type result,
                   absl::Span<const Typed> arguments,
                   absl::FunctionRef<std::string(Parameters)> body);

  Typed Wrapping(ScalarOp op, const Typed& a, const Typed& b);
  Typed IntegerDivision(ScalarOp op, const Typed& a, const Typed& b);
  Typed IntegerAbs(const Typed& a);
  Typed Extreme(ScalarOp op, const Typed& a, const Typed& b);
  std::string ByLibmvec(ScalarOp op, Type type, bool is_binary);
  Typed MathFunction(ScalarOp op, absl::Span<const Typed> operands);
  Typed Compare(ScalarOp op, const Typed& a, const Typed& b);
  Typed Select(const Typed& condition, const Typed& a, const Typed& b);
  Typed Join(const Typed& low, const Typed& high);
  Typed Truncate(const Typed& value, DType target);
  // Between a half and float32, in half.cc.
  Typed WidenHalf(const Typed& value);
  Typed RoundToHalf(const Typed& value, DType target);
  // C's own conversion, lane by lane.
  Typed Convert(const Typed& value, DType target);

  Prelude& prelude_;
};

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_OPERATIONS_H_
