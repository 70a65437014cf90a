#ifndef POLYLOOM_COMPILER_NATIVE_LINK_LIBRARY_H_
#define POLYLOOM_COMPILER_NATIVE_LINK_LIBRARY_H_

#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace polyloom {

// LlvmTools::link, without the lock.
absl::StatusOr<std::string> LinkLibrary(
    absl::Span<const std::string_view> inputs,
    absl::Span<const std::string> flags);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_LINK_LIBRARY_H_
