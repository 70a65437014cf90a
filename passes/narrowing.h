#ifndef POLYLOOM_PASSES_NARROWING_H_
#define POLYLOOM_PASSES_NARROWING_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace polyloom {

enum class Precision : uint8_t { kAsGiven, kBfloat16, kInt8, kInt4 };

inline constexpr std::array<std::string_view, 4> kPrecisionNames = {
    "", "bfloat16", "int8", "int4"};

inline std::string_view Name(Precision precision) {
  return kPrecisionNames[static_cast<int>(precision)];
}

inline std::optional<Precision> PrecisionNamed(std::string_view name) {
  for (int i = 0; const std::string_view known : kPrecisionNames) {
    if (known == name) return static_cast<Precision>(i);
    ++i;
  }
  return std::nullopt;
}

// The accuracy that a user gives up for speed.
struct Narrowing {
  Precision weights = Precision::kAsGiven;  // In which they are stored.
  Precision compute = Precision::kAsGiven;  // In which layers multiply.

  // Empty if the two go together.
  std::string_view Conflict() const {
    using enum Precision;
    if (compute == kInt4)
      return "no layer computes in int4; use bfloat16 or int8";
    return compute == kInt8 && weights == kBfloat16
               ? "computing in int8 takes weights in int8 or int4"
               : "";
  }

  bool operator==(const Narrowing&) const = default;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_NARROWING_H_
