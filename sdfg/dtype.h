#ifndef POLYLOOM_SDFG_DTYPE_H_
#define POLYLOOM_SDFG_DTYPE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

namespace polyloom {

// An element type. A bool is one byte that holds 0 or 1. The numbers are part
// of the C interface of compiled libraries, and never change.
enum class DType : uint8_t {
  kBool = 0,
  kInt8 = 1,
  kInt16 = 2,
  kInt32 = 3,
  kInt64 = 4,
  kUint8 = 5,
  kUint16 = 6,
  kUint32 = 7,
  kUint64 = 8,
  kFloat32 = 9,
  kFloat64 = 10,
  // The halves are for storage: see sdfg/scalar.h.
  kFloat16 = 11,
  kBfloat16 = 12,
};
inline constexpr int kDTypeCount = 13;

using Float16 = _Float16;
using Bfloat16 = __bf16;

template <typename T>
concept HalfType = std::is_same_v<T, Float16> || std::is_same_v<T, Bfloat16>;
template <typename T>
concept FloatType = std::is_floating_point_v<T> || HalfType<T>;

// Returns `visit(T{})`, where T is the C++ type of `dtype`.
template <typename Visitor>
constexpr decltype(auto) Dispatch(DType dtype, Visitor visit) {
  // clang-format off
  switch (dtype) {
    case DType::kBool:    return visit(bool{});
    case DType::kInt8:    return visit(int8_t{});
    case DType::kInt16:   return visit(int16_t{});
    case DType::kInt32:   return visit(int32_t{});
    case DType::kInt64:   return visit(int64_t{});
    case DType::kUint8:   return visit(uint8_t{});
    case DType::kUint16:  return visit(uint16_t{});
    case DType::kUint32:  return visit(uint32_t{});
    case DType::kUint64:  return visit(uint64_t{});
    case DType::kFloat32: return visit(float{});
    case DType::kFloat64: return visit(double{});
    case DType::kFloat16: return visit(Float16{});
    case DType::kBfloat16: return visit(Bfloat16{});
  }
  // clang-format on
  __builtin_unreachable();
}

template <typename T>
consteval DType DTypeOf() {
  auto dtype = DType::kBool;
  while (!Dispatch(dtype, []<typename U>(U) { return std::is_same_v<T, U>; })) {
    dtype = static_cast<DType>(static_cast<int>(dtype) + 1);
  }
  return dtype;
}

int64_t ByteSize(DType dtype);
bool IsFloat(DType dtype);
bool IsHalf(DType dtype);
// The type in which `dtype` is computed with: float32 for a half.
DType Widened(DType dtype);
// False for bool.
bool IsInteger(DType dtype);
// True for floats and signed integers.
bool IsSigned(DType dtype);

// NumPy's name, as in "float32".
std::string_view Name(DType dtype);
std::optional<DType> DTypeNamed(std::string_view name);

// One value of an element type.
class Literal {
 public:
  Literal() = default;
  // Converts `value` to `dtype`, as ScalarOp::kCast does.
  static Literal Float(DType dtype, double value);
  static Literal Int(DType dtype, int64_t value);

  DType dtype() const { return dtype_; }
  double AsDouble() const;
  // A uint64 above the range of int64 wraps.
  int64_t AsInt() const;
  // The value, given the C++ type of dtype().
  template <typename T>
  T As() const {
    if constexpr (HalfType<T>)
      return static_cast<T>(As<float>());
    else if constexpr (FloatType<T>)
      return static_cast<T>(AsDouble());
    else
      return static_cast<T>(AsInt());
  }

  // The shortest text that reads back exactly: "true", "-3", "0.1", "1.0",
  // "-0.0", "1e-05", "inf", "-inf", "nan".
  std::string ToString() const;

  // Compares bits: NaN equals itself, and 0.0 differs from -0.0.
  bool operator==(const Literal&) const = default;

 private:
  DType dtype_ = DType::kBool;
  int64_t bits_ = 0;  // The integer, or a float's value as a double.
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_DTYPE_H_
