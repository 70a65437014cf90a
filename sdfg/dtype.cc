#include "sdfg/dtype.h"

#include <array>
#include <bit>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "sdfg/support/names.h"

namespace polyloom {
namespace {

constexpr std::array<std::string_view, kDTypeCount> kNames = {
    "bool",   "int8",   "int16",   "int32",   "int64",   "uint8",   "uint16",
    "uint32", "uint64", "float32", "float64", "float16", "bfloat16"};

// Truncates, and keeps clear of C++'s undefined conversions.
int64_t Truncate(double value) {
  constexpr double kTwoTo63 = 0x1p63;
  if (value >= kTwoTo63 && value < 2 * kTwoTo63) {
    return static_cast<int64_t>(static_cast<uint64_t>(value));
  }
  return value >= -kTwoTo63 && value < kTwoTo63 ? static_cast<int64_t>(value)
                                                : 0;
}

}  // namespace

int64_t ByteSize(DType dtype) {
  return Dispatch(dtype, []<typename T>(T) { return int64_t{sizeof(T)}; });
}

bool IsFloat(DType dtype) {
  return Dispatch(dtype, []<typename T>(T) { return FloatType<T>; });
}

bool IsHalf(DType dtype) {
  return Dispatch(dtype, []<typename T>(T) { return HalfType<T>; });
}

DType Widened(DType dtype) { return IsHalf(dtype) ? DType::kFloat32 : dtype; }

bool IsInteger(DType dtype) { return dtype != DType::kBool && !IsFloat(dtype); }

bool IsSigned(DType dtype) {
  return Dispatch(
      dtype, []<typename T>(T) { return FloatType<T> || std::is_signed_v<T>; });
}

std::string_view Name(DType dtype) { return kNames[static_cast<int>(dtype)]; }

std::optional<DType> DTypeNamed(std::string_view name) {
  return EnumNamed<DType>(kNames, name);
}

Literal Literal::Float(DType dtype, double value) {
  if (dtype == DType::kBool) return Int(dtype, value != 0 ? 1 : 0);
  if (!IsFloat(dtype)) return Int(dtype, Truncate(value));
  Literal literal;
  literal.dtype_ = dtype;
  if (dtype != DType::kFloat64) {
    // A half is rounded twice, as in PyTorch.
    const auto single = static_cast<float>(value);
    value = dtype == DType::kFloat16
                ? static_cast<float>(static_cast<Float16>(single))
            : dtype == DType::kBfloat16
                ? static_cast<float>(static_cast<Bfloat16>(single))
                : single;
  }
  // One NaN, so that the text form loses nothing.
  literal.bits_ = std::bit_cast<int64_t>(std::isnan(value) ? NAN : value);
  return literal;
}

Literal Literal::Int(DType dtype, int64_t value) {
  return Dispatch(dtype, [&]<typename T>(T) {
    if constexpr (HalfType<T>) {
      return Float(dtype, static_cast<float>(value));
    } else if constexpr (FloatType<T>) {
      return Float(dtype, static_cast<T>(value));
    } else {
      Literal literal;
      literal.dtype_ = dtype;
      literal.bits_ = static_cast<int64_t>(static_cast<T>(value));
      return literal;
    }
  });
}

double Literal::AsDouble() const {
  if (IsFloat(dtype_)) return std::bit_cast<double>(bits_);
  return dtype_ == DType::kUint64
             ? static_cast<double>(static_cast<uint64_t>(bits_))
             : static_cast<double>(bits_);
}

int64_t Literal::AsInt() const {
  return IsFloat(dtype_) ? Truncate(AsDouble()) : bits_;
}

std::string Literal::ToString() const {
  if (dtype_ == DType::kBool) return bits_ != 0 ? "true" : "false";
  if (dtype_ == DType::kUint64) {
    return std::to_string(static_cast<uint64_t>(bits_));
  }
  if (!IsFloat(dtype_)) return std::to_string(bits_);
  std::array<char, 32> buffer{};
  const auto print = [&](auto value) {
    return std::string(buffer.begin(),
                       std::to_chars(buffer.begin(), buffer.end(), value).ptr);
  };
  const std::string text = Widened(dtype_) == DType::kFloat32
                               ? print(static_cast<float>(AsDouble()))
                               : print(AsDouble());
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

}  // namespace polyloom
