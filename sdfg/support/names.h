#ifndef POLYLOOM_SDFG_SUPPORT_NAMES_H_
#define POLYLOOM_SDFG_SUPPORT_NAMES_H_

#include <algorithm>
#include <optional>
#include <string_view>

#include "absl/types/span.h"

namespace polyloom {

// The enumerator whose number is the position of `name` among `names`.
template <typename Enum>
std::optional<Enum> EnumNamed(absl::Span<const std::string_view> names,
                              std::string_view name) {
  const auto* found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SUPPORT_NAMES_H_
