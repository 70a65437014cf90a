#include "sdfg/value.h"

#include <bit>
#include <cstdint>
#include <variant>

namespace polyloom {

bool Value::operator==(const Value& other) const {
  const auto* a = std::get_if<double>(&content);
  const auto* b = std::get_if<double>(&other.content);
  if (a == nullptr || b == nullptr) return content == other.content;
  return std::bit_cast<uint64_t>(*a) == std::bit_cast<uint64_t>(*b);
}

}  // namespace polyloom
