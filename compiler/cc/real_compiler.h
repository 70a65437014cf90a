#ifndef POLYLOOM_COMPILER_CC_REAL_COMPILER_H_
#define POLYLOOM_COMPILER_CC_REAL_COMPILER_H_

#include <string>

#include "absl/status/statusor.h"
#include "compiler/cc/arguments.h"
#include "compiler/cc/expansion.h"
#include "compiler/cc/process.h"

namespace polyloom {

// The compiler that Polyloom stands in for: $POLYLOOM_CC or else `cc`, and for
// C++ $POLYLOOM_CXX or else `c++`.
class RealCompiler {
 public:
  explicit RealCompiler(Language driver);

  // Returns its exit status.
  absl::StatusOr<int> Run(const Words& arguments) const;

  // If it fails, the error is its first line that reports one.
  absl::StatusOr<Captured> Capture(const Words& arguments) const;

  // The linker flags for threads, which take effect only if the C library lacks
  // them. Unlike -pthread, they leave the meaning of sources as it is.
  Words FindThreadLibrary(const CcArguments& arguments) const;

  absl::StatusOr<Expansion> Expand(const std::string& source,
                                   const Words& flags) const;
  // The same, as far as it gets in spite of errors.
  absl::StatusOr<Expansion> ExpandAnyway(const std::string& source,
                                         const Words& flags) const;

 private:
  Words command_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_REAL_COMPILER_H_
