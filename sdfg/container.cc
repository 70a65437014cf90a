#include "sdfg/container.h"

#include <array>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sdfg/support/names.h"

namespace polyloom {
namespace {

constexpr std::array<std::string_view, 7> kRoleNames = {
    "input", "inout", "output", "constant", "temporary", "local", "fault"};
constexpr std::array<std::string_view, 4> kStorageNames = {
    "default", "shared", "per_thread", "swizzled"};

}  // namespace

std::string_view Name(Role role) { return kRoleNames[static_cast<int>(role)]; }

std::optional<Role> RoleNamed(std::string_view name) {
  return EnumNamed<Role>(kRoleNames, name);
}

std::string_view Name(Storage storage) {
  return kStorageNames[static_cast<int>(storage)];
}

std::optional<Storage> StorageNamed(std::string_view name) {
  return EnumNamed<Storage>(kStorageNames, name);
}

SymInt Container::ByteCount() const { return Product(shape) * ByteSize(dtype); }

std::vector<int> Container::Order() const {
  if (!layout.order.empty()) return layout.order;
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

SymInt Container::Offset(const Indices& subscripts) const {
  CHECK_EQ(subscripts.size(), shape.size());
  SymInt offset;
  for (const int dimension : Order()) {
    offset = offset * shape[dimension] + subscripts[dimension];
  }
  return offset;
}

std::string TypeString(DType dtype, const Shape& shape) {
  return absl::StrCat(Name(dtype), "[", absl::StrJoin(shape, ", "), "]");
}

std::optional<std::vector<int64_t>> StaticShape(const Shape& shape) {
  std::vector<int64_t> sizes;
  for (const SymInt& size : shape) {
    const std::optional<int64_t> constant = size.AsConstant();
    if (!constant) return std::nullopt;
    sizes.push_back(*constant);
  }
  return sizes;
}

}  // namespace polyloom
