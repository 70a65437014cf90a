#ifndef POLYLOOM_SDFG_SCALAR_H_
#define POLYLOOM_SDFG_SCALAR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/dtype.h"
#include "sdfg/memlet.h"

namespace polyloom {

// Operands have one type, which is also the result's, unless noted. Integers
// wrap around. No operation traps, so any may be evaluated speculatively.
//
// A half is only read, selected, bitcast, and cast to and from float32. Any
// other operation on halves is built as one in float32 between two casts.
enum class ScalarOp : uint8_t {
  // Leaves.
  kLiteral,
  kIndex,  // A symbolic integer, as int64.
  kHolds,  // A predicate, as bool.
  kRead,

  // To bool: x != 0. Float to integer: truncates; the value is unspecified for
  // NaN and out of range. Integer to integer: wraps.
  kCast,
  kBitcast,  // Between types of one size, other than bool.

  // Integers and floats.
  kNeg,
  kAbs,
  kAdd,
  kSub,
  kMul,
  kDiv,  // Integers truncate, and x / 0 is 0.
  kRem,  // Has the sign of the dividend; for integers x % 0 is 0.

  // Any type. NaN in either operand gives NaN; of equal operands, such as 0.0
  // and -0.0, the first is the result.
  kMin,
  kMax,

  // Floats.
  kSqrt,
  kExp,
  kLog,
  kTanh,
  kErf,
  kSin,
  kCos,
  kTan,
  kAsin,
  kAcos,
  kAtan,
  kSinh,
  kCosh,
  kAsinh,
  kAcosh,
  kAtanh,
  kErfc,
  kExp2,
  kFlushedExp2,  // The same, but it may flush a subnormal result to zero.
  kExpm1,
  kLog2,
  kLog10,
  kLog1p,
  kCbrt,
  kFloor,
  kCeil,
  kTrunc,
  kRound,      // Halves go to the even neighbour.
  kRoundAway,  // Halves go away from zero, as in C.
  kAtan2,
  kHypot,
  kCopysign,
  kNextafter,
  kPow,

  // Bitwise on integers, logical on bool.
  kNot,
  kAnd,
  kOr,
  kXor,
  // Integers. The count is taken modulo the width; kShr keeps a sign.
  kShl,
  kShr,

  // See sdfg/words.h. Two values of one or two bytes, as an unsigned integer of
  // twice that size.
  kJoin,
  // Of two words, the sum of the products of their parts.
  kDotHalves,      // Of bfloat16, giving float32. It may flush subnormals.
  kDotBytes,       // Of int8, giving int32.
  kDotMixedBytes,  // Of uint8 and int8, giving int32.

  // Any type, giving bool.
  kEq,
  kNe,
  kLt,
  kLe,

  kSelect,  // (bool, T, T), giving T.
};

// The enumerator's name in lower case, as in "add".
std::string_view Name(ScalarOp op);
std::optional<ScalarOp> ScalarOpNamed(std::string_view name);
// The number of operands.
int Arity(ScalarOp op);
// On bool, kAdd is kOr and kMul is kAnd.
ScalarOp OpOf(Combiner combiner, DType dtype);

// An immutable expression graph for one value, well typed by construction.
// Copies share their nodes.
class Scalar {
 public:
  static Scalar Of(Literal literal);
  static Scalar Index(SymInt index);
  static Scalar Holds(Predicate predicate);
  static Scalar Read(Memlet memlet, DType dtype);

  // Fails if the operands do not suit `op`. `target` is the result type of
  // kCast and kBitcast, and is ignored otherwise.
  static absl::StatusOr<Scalar> TryApply(ScalarOp op,
                                         std::vector<Scalar> operands,
                                         std::optional<DType> target = {});
  // The same for operands that are known to suit.
  static Scalar Apply(ScalarOp op, std::vector<Scalar> operands,
                      std::optional<DType> target = {});

  ScalarOp op() const;
  DType dtype() const;
  absl::Span<const Scalar> operands() const;

  // Each requires the leaf of its kind.
  const Literal& literal() const;
  const SymInt& index() const;
  const Predicate& predicate() const;
  const Memlet& memlet() const;

  // The same for all copies of one node; a key for memoizing.
  const void* identity() const { return node_.get(); }

  // Structural: how nodes are shared does not matter.
  friend bool operator==(const Scalar& a, const Scalar& b);

 private:
  struct Data;
  explicit Scalar(Data data);

  std::shared_ptr<const Data> node_;
};

Scalar operator+(const Scalar& a, const Scalar& b);
Scalar operator-(const Scalar& a, const Scalar& b);
Scalar operator*(const Scalar& a, const Scalar& b);
Scalar operator/(const Scalar& a, const Scalar& b);
Scalar Select(const Scalar& condition, const Scalar& if_true,
              const Scalar& if_false);
// `value` itself if it has that type.
Scalar Cast(const Scalar& value, DType dtype);
// `value` as a literal of the type of `like`.
Scalar LiteralLike(const Scalar& like, double value);

// Every node of `root` once, operands before their users.
std::vector<Scalar> PostOrder(const Scalar& root);

// Rebuilds `root` from the leaves up, keeping shared nodes shared. `replace`
// gets each node once, with its operands already replaced.
Scalar Rewrite(const Scalar& root,
               absl::FunctionRef<Scalar(const Scalar&)> replace);

Scalar Substitute(const Scalar& root, const Bindings& bindings);

// `value` where `predicate` holds, and `otherwise` elsewhere. The reads of
// `value` are guarded too, so they may be out of bounds elsewhere.
Scalar Guard(const Predicate& predicate, const Scalar& value,
             const Scalar& otherwise);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SCALAR_H_
