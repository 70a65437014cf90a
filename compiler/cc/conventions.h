#ifndef POLYLOOM_COMPILER_CC_CONVENTIONS_H_
#define POLYLOOM_COMPILER_CC_CONVENTIONS_H_

// What a command line's flags mean to the real compiler. It is asked, since the
// answers depend on its make, its version and its configuration.

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cc/process.h"
#include "compiler/cc/real_compiler.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom {

absl::StatusOr<c_frontend::FloatRules> FindFloatRules(
    const RealCompiler& compiler, const Words& flags);

// The features that generated code may use: those of `cpu` and those that
// `flags` add, without those that they forbid.
absl::StatusOr<std::vector<std::string>> FindCpuFeatures(
    const RealCompiler& compiler, const Words& flags, std::string_view cpu);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_CONVENTIONS_H_
