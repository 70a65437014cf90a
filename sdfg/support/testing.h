#ifndef POLYLOOM_SDFG_SUPPORT_TESTING_H_
#define POLYLOOM_SDFG_SUPPORT_TESTING_H_

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/support/status.h"

namespace polyloom {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

// Matches a Status or StatusOr that is an error whose message holds `text`.
MATCHER_P(FailsWith, text, "") {
  const absl::Status status = StatusOf(arg);
  *result_listener << "the status is " << status;
  return !status.ok() && status.message().find(text) != std::string::npos;
}

}  // namespace polyloom

#define EXPECT_OK(...) \
  EXPECT_EQ(::polyloom::StatusOf(__VA_ARGS__), absl::OkStatus())
#define ASSERT_OK(...) \
  ASSERT_EQ(::polyloom::StatusOf(__VA_ARGS__), absl::OkStatus())

#define ASSERT_OK_AND_ASSIGN(target, ...) \
  POLYLOOM_ASSERT_ASSIGN(POLYLOOM_JOIN(result_, __LINE__), target, __VA_ARGS__)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define POLYLOOM_ASSERT_ASSIGN(result, target, ...) \
  auto result = (__VA_ARGS__);                      \
  ASSERT_OK(result);                                \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#endif  // POLYLOOM_SDFG_SUPPORT_TESTING_H_
