#ifndef POLYLOOM_SDFG_SUPPORT_STATUS_H_
#define POLYLOOM_SDFG_SUPPORT_STATUS_H_

#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace polyloom {

// The error for input that is wrong.
template <typename... Pieces>
absl::Status Invalid(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// The error for input that is right, but beyond what the callee handles.
template <typename... Pieces>
absl::Status Unsupported(const Pieces&... pieces) {
  return absl::UnimplementedError(absl::StrCat(pieces...));
}

// Puts "`place`: " in front of an error's message.
inline absl::Status At(std::string_view place, const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(place, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> At(std::string_view place, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return At(place, result.status());
}

}  // namespace polyloom

#define RETURN_IF_ERROR(expression)                       \
  do {                                                    \
    if (absl::Status error = (expression); !error.ok()) { \
      return error;                                       \
    }                                                     \
  } while (false)

#define ASSIGN_OR_RETURN(target, ...) \
  POLYLOOM_ASSIGN(POLYLOOM_JOIN(result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define POLYLOOM_ASSIGN(result, target, ...)           \
  auto result = (__VA_ARGS__);                         \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
#define POLYLOOM_JOIN(a, b) POLYLOOM_JOIN_EXPANDED(a, b)
#define POLYLOOM_JOIN_EXPANDED(a, b) a##b

#endif  // POLYLOOM_SDFG_SUPPORT_STATUS_H_
