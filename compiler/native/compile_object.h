#ifndef POLYLOOM_COMPILER_NATIVE_COMPILE_OBJECT_H_
#define POLYLOOM_COMPILER_NATIVE_COMPILE_OBJECT_H_

#include <stop_token>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace polyloom {

// LlvmTools::compile, without the lock.
absl::StatusOr<std::string> CompileObject(std::string_view c_source,
                                          absl::Span<const std::string> flags,
                                          const std::stop_token& stop);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_NATIVE_COMPILE_OBJECT_H_
