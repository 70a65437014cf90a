#include "sdfg/interpreter/instruction.h"

#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <type_traits>
#include <utility>

#include "absl/log/check.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/symbolic/interval.h"

namespace polyloom {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr uint8_t kIntegerPoison = 0xA5;

template <typename T>
Word Pack(T value) {
  Word word = 0;
  std::memcpy(&word, &value, sizeof(T));
  return word;
}

template <typename T>
T Unpack(Word word) {
  T value;
  std::memcpy(&value, &word, sizeof(T));
  return value;
}

// What a step sees of the machine.
struct State {
  const TapeStep* self;
  Word* registers;

  template <typename T = int64_t>
  T Operand(int position) const {
    return Unpack<T>(registers[self->operands[position]]);
  }
  // What the first four operands point to; see Handlers::kSubscript.
  char* Address() const {
    char* start = Operand<char*>(0);
    const auto subscript = Operand<Word>(1);
    if (start == nullptr || subscript >= Operand<Word>(2)) return nullptr;
    return start + (subscript * Operand<Word>(3));
  }
  Word& result() const { return registers[self->result]; }

  const TapeStep* Next() const { return self + 1; }
  const TapeStep* Jump() const { return self + self->immediate; }
};

// The tail call gives each handler its own, well predicted jump.
template <typename Step>
const TapeStep* StepAndGoOn(const TapeStep* self, Word* registers) {
  const TapeStep* next = Step{}(State{self, registers});
  if (next == nullptr) return self;
  [[clang::musttail]] return next->handler(next, registers);
}

// The handler for a lambda that returns the next instruction, or null to fail.
template <typename Step>
constexpr Handler Thread(Step /*step*/) {
  return StepAndGoOn<Step>;
}

template <typename Result, typename... Types, typename Function>
constexpr Handler Pure(Function /*function*/) {
  return Thread([](State state) {
    [&]<int... kPositions>(std::integer_sequence<int, kPositions...>) {
      state.result() = Pack(
          static_cast<Result>(Function{}(state.Operand<Types>(kPositions)...)));
    }(std::make_integer_sequence<int, sizeof...(Types)>());
    return state.Next();
  });
}

template <typename T>
Handler FloatHandler(ScalarOp op) {
  // clang-format off
  switch (op) {
    using enum ScalarOp;
    case kNeg:   return Pure<T, T>(std::negate());
    case kAbs:   return Pure<T, T>([](T a) { return std::abs(a); });
    case kAdd:   return Pure<T, T, T>(std::plus());
    case kSub:   return Pure<T, T, T>(std::minus());
    case kMul:   return Pure<T, T, T>(std::multiplies());
    case kDiv:   return Pure<T, T, T>(std::divides());
    case kRem:   return Pure<T, T, T>([](T a, T b) { return std::fmod(a, b); });
    case kSqrt:  return Pure<T, T>([](T a) { return std::sqrt(a); });
    case kExp:   return Pure<T, T>([](T a) { return std::exp(a); });
    case kLog:   return Pure<T, T>([](T a) { return std::log(a); });
    case kTanh:  return Pure<T, T>([](T a) { return std::tanh(a); });
    case kErf:   return Pure<T, T>([](T a) { return std::erf(a); });
    case kSin:   return Pure<T, T>([](T a) { return std::sin(a); });
    case kCos:   return Pure<T, T>([](T a) { return std::cos(a); });
    case kTan:   return Pure<T, T>([](T a) { return std::tan(a); });
    case kAsin:  return Pure<T, T>([](T a) { return std::asin(a); });
    case kAcos:  return Pure<T, T>([](T a) { return std::acos(a); });
    case kAtan:  return Pure<T, T>([](T a) { return std::atan(a); });
    case kSinh:  return Pure<T, T>([](T a) { return std::sinh(a); });
    case kCosh:  return Pure<T, T>([](T a) { return std::cosh(a); });
    case kAsinh: return Pure<T, T>([](T a) { return std::asinh(a); });
    case kAcosh: return Pure<T, T>([](T a) { return std::acosh(a); });
    case kAtanh: return Pure<T, T>([](T a) { return std::atanh(a); });
    case kErfc:  return Pure<T, T>([](T a) { return std::erfc(a); });
    case kFlushedExp2:
    case kExp2:  return Pure<T, T>([](T a) { return std::exp2(a); });
    case kExpm1: return Pure<T, T>([](T a) { return std::expm1(a); });
    case kLog2:  return Pure<T, T>([](T a) { return std::log2(a); });
    case kLog10: return Pure<T, T>([](T a) { return std::log10(a); });
    case kLog1p: return Pure<T, T>([](T a) { return std::log1p(a); });
    case kCbrt:  return Pure<T, T>([](T a) { return std::cbrt(a); });
    case kFloor: return Pure<T, T>([](T a) { return std::floor(a); });
    case kCeil:  return Pure<T, T>([](T a) { return std::ceil(a); });
    case kTrunc: return Pure<T, T>([](T a) { return std::trunc(a); });
    case kRound: return Pure<T, T>([](T a) { return std::nearbyint(a); });
    case kRoundAway:
      return Pure<T, T>([](T a) { return std::round(a); });
    case kAtan2:
      return Pure<T, T, T>([](T a, T b) { return std::atan2(a, b); });
    case kHypot:
      return Pure<T, T, T>([](T a, T b) { return std::hypot(a, b); });
    case kCopysign:
      return Pure<T, T, T>([](T a, T b) { return std::copysign(a, b); });
    case kNextafter:
      return Pure<T, T, T>([](T a, T b) { return std::nextafter(a, b); });
    case kPow:   return Pure<T, T, T>([](T a, T b) { return std::pow(a, b); });
    default:     return nullptr;
  }
  // clang-format on
}

// The two divisors on which the processor's division may trap are set apart.
template <typename T>
Word Quotient(T a, T b) {
  if (std::cmp_equal(b, -1)) return -static_cast<Word>(a);
  return b == 0 ? 0 : a / b;
}

template <typename T>
T Remainder(T a, T b) {
  return b == 0 || std::cmp_equal(b, -1) ? 0 : a % b;
}

// Arithmetic is done on words, where it wraps.
template <typename T>
Handler IntegerHandler(ScalarOp op) {
  constexpr Word kWidth = 8 * sizeof(T);
  switch (op) {
    using enum ScalarOp;
    case kNeg:
      return Pure<T, Word>(std::negate());
    case kAbs:
      return Pure<T, T>([](T a) { return Quotient<T>(a, a < T{} ? -1 : 1); });
    case kAdd:
      return Pure<T, Word, Word>(std::plus());
    case kSub:
      return Pure<T, Word, Word>(std::minus());
    case kMul:
      return Pure<T, Word, Word>(std::multiplies());
    case kDiv:
      return Pure<T, T, T>([](T a, T b) { return Quotient(a, b); });
    case kRem:
      return Pure<T, T, T>([](T a, T b) { return Remainder(a, b); });
    case kNot:
      return Pure<T, Word>(std::bit_not());
    case kShl:
      return Pure<T, Word, Word>(
          [](Word a, Word b) { return a << b % kWidth; });
    case kShr:
      return Pure<T, T, Word>([](T a, Word b) { return a >> b % kWidth; });
    default:
      return nullptr;
  }
}

template <typename T>
Handler TypedHandler(ScalarOp op) {
  switch (op) {
    using enum ScalarOp;
    case kMin:
      return Pure<T, T, T>(
          [](T a, T b) { return b < a || std::isnan(b) ? b : a; });
    case kMax:
      return Pure<T, T, T>(
          [](T a, T b) { return a < b || std::isnan(b) ? b : a; });
    case kAnd:
      return Pure<Word, Word, Word>(std::bit_and());
    case kOr:
      return Pure<Word, Word, Word>(std::bit_or());
    case kXor:
      return Pure<Word, Word, Word>(std::bit_xor());
    case kEq:
      return Pure<bool, T, T>(std::equal_to());
    case kNe:
      return Pure<bool, T, T>(std::not_equal_to());
    case kLt:
      return Pure<bool, T, T>(std::less());
    case kLe:
      return Pure<bool, T, T>(std::less_equal());
    default:
      break;
  }
  if constexpr (std::is_floating_point_v<T>) {
    return FloatHandler<T>(op);
  } else if constexpr (std::is_same_v<T, bool>) {
    return op == ScalarOp::kNot ? Pure<T, T>(std::logical_not()) : nullptr;
  } else {
    return IntegerHandler<T>(op);
  }
}

template <typename To, typename From>
To Convert(From value) {
  if constexpr (HalfType<From>) {
    return Convert<To>(static_cast<float>(value));
  } else if constexpr (HalfType<To>) {
    return static_cast<To>(static_cast<float>(value));
  } else if constexpr (FloatType<From> && std::is_integral_v<To>) {
    // C++ leaves this undefined for values out of range.
    return static_cast<To>(Literal::Float(DTypeOf<To>(), value).AsInt());
  } else {
    return static_cast<To>(value);
  }
}

constexpr Word kPoisonWord = kIntegerPoison * (~Word{0} / 0xFF);

}  // namespace

Word ToWord(const Literal& literal) {
  return Dispatch(literal.dtype(),
                  [&]<typename T>(T) { return Pack(literal.As<T>()); });
}

uint8_t PoisonByte(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return IsFloat(dtype) ? 0xFF : kIntegerPoison;
}

Handler Handlers::Of(ScalarOp op, DType dtype) {
  if (op == ScalarOp::kBitcast) return kCopy;
  if (op == ScalarOp::kSelect) {
    return Pure<Word, bool, Word, Word>(
        [](bool condition, Word a, Word b) { return condition ? a : b; });
  }
  const Handler handler = Dispatch(dtype, [&]<typename T>(T) -> Handler {
    if constexpr (HalfType<T>)
      return nullptr;
    else
      return TypedHandler<T>(op);
  });
  CHECK(handler != nullptr) << Name(op) << " on " << Name(dtype);
  return handler;
}

Handler Handlers::Cast(DType from, DType to) {
  return Dispatch(from, [&]<typename From>(From) {
    return Dispatch(to, []<typename To>(To) {
      return Pure<To, From>([](From value) { return Convert<To>(value); });
    });
  });
}

const Handler Handlers::kCopy = Pure<Word, Word>(std::identity());

const Handler Handlers::kAddProduct = Pure<Word, Word, Word, Word>(
    [](Word a, Word b, Word c) { return a + (b * c); });

const Handler Handlers::kFloorDiv =
    Pure<Word, int64_t, int64_t>([](int64_t a, int64_t b) -> Word {
      if (b == 0) return kPoisonWord;
      return b == -1 ? Quotient(a, b) : FloorQuotient(a, b);
    });

const Handler Handlers::kMod =
    Pure<Word, int64_t, int64_t>([](int64_t a, int64_t b) -> Word {
      if (b == 0) return kPoisonWord;
      return b == -1 ? 0 : FloorRemainder(a, b);
    });

const Handler Handlers::kSubscript = Thread([](State state) {
  state.result() = Pack(state.Address());
  return state.Next();
});

Handler Handlers::Load(DType dtype) {
  return Dispatch(dtype, []<typename T>(T) {
    return Thread([](State state) -> const TapeStep* {
      Word value = 0;
      if (state.Operand<bool>(4)) {
        const char* address = state.Address();
        if (address == nullptr) return nullptr;
        std::memcpy(&value, address, sizeof(T));
      }
      state.result() = value;
      return state.Next();
    });
  });
}

Handler Handlers::Store(DType dtype) {
  return Dispatch(dtype, []<typename T>(T) {
    return Thread([](State state) -> const TapeStep* {
      if (state.Operand<bool>(4)) {
        char* address = state.Address();
        if (address == nullptr) return nullptr;
        const auto value = state.Operand<Word>(5);
        std::memcpy(address, &value, sizeof(T));
      }
      return state.Next();
    });
  });
}

const Handler Handlers::kFill = Thread([](State state) {
  std::memset(state.Operand<void*>(0), state.Operand<uint8_t>(1),
              state.Operand(2));
  return state.Next();
});

const Handler Handlers::kRequire = Thread([](State state) {
  return state.Operand<bool>(0) ? state.Next() : nullptr;
});

const Handler Handlers::kThrowIfCancelled = Thread([](State state) {
  ThrowIfCancelled();
  return state.Next();
});

const Handler Handlers::kJump =
    Thread([](State state) { return state.Jump(); });

const Handler Handlers::kJumpUnless = Thread([](State state) {
  return state.Operand<bool>(0) ? state.Next() : state.Jump();
});

const Handler Handlers::kRepeat = Thread([](State state) {
  const int64_t step = state.Operand(0);
  const int64_t end = state.Operand(1);
  int64_t next = 0;
  if (__builtin_add_overflow(Unpack<int64_t>(state.result()), step, &next) ||
      (step > 0 ? next >= end : next <= end)) {
    return state.Next();
  }
  state.result() = next;
  return state.Jump();
});

const Handler Handlers::kHalt = [](const TapeStep*, Word*) -> const TapeStep* {
  return nullptr;
};

}  // namespace polyloom
