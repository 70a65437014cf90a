#include "sdfg/attributes.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "sdfg/sdfg.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

constexpr std::array<std::string_view, std::variant_size_v<Attribute>>
    kKindNames = {"int",  "float",  "string",  "tensor",  "subgraph",  "size",
                  "ints", "floats", "strings", "tensors", "subgraphs", "sizes"};

bool SameBits(double a, double b) {
  return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b);
}

bool Same(const Attribute& a, const Attribute& b) {
  if (a.index() != b.index()) return false;
  if (const auto* number = std::get_if<double>(&a)) {
    return SameBits(*number, std::get<double>(b));
  }
  if (const auto* numbers = std::get_if<std::vector<double>>(&a)) {
    return std::ranges::equal(*numbers, std::get<std::vector<double>>(b),
                              SameBits);
  }
  return a == b;
}

}  // namespace

Subgraph::Subgraph(Sdfg sdfg)
    : sdfg_(std::make_shared<const Sdfg>(std::move(sdfg))) {}

bool Subgraph::operator==(const Subgraph& other) const {
  return *sdfg_ == *other.sdfg_;
}

std::string_view KindName(const Attribute& attribute) {
  return kKindNames[attribute.index()];
}

Attributes& Attributes::Set(std::string name, Attribute value) {
  entries_.insert_or_assign(std::move(name), std::move(value));
  return *this;
}

bool Attributes::Remove(std::string_view name) {
  return entries_.erase(std::string(name)) > 0;
}

bool Attributes::operator==(const Attributes& other) const {
  return std::ranges::equal(
      entries_, other.entries_, [](const auto& a, const auto& b) {
        return a.first == b.first && Same(a.second, b.second);
      });
}

absl::Status Attributes::Missing(std::string_view name) {
  return Invalid("attribute \"", absl::CEscape(name), "\" is missing");
}

absl::Status Attributes::WrongKind(std::string_view name, size_t wanted) const {
  return Invalid("attribute \"", absl::CEscape(name), "\" is of kind ",
                 KindName(entries_.find(name)->second), ", not ",
                 kKindNames[wanted]);
}

}  // namespace polyloom
