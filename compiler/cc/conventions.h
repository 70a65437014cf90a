#ifndef POLYLOOM_COMPILER_CC_CONVENTIONS_H_
#define POLYLOOM_COMPILER_CC_CONVENTIONS_H_

// What a command line's flags mean to the real compiler. It is asked, since the
// answers depend on its make, its version and its configuration.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/cc/process.h"
#include "compiler/cc/real_compiler.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom {

struct Conventions {
  c_frontend::FloatRules rules;
  // Of the vectors that it makes of a plain loop, or 0 if it makes none.
  int64_t vector_bytes = 0;
};

absl::StatusOr<Conventions> FindConventions(const RealCompiler& compiler,
                                            const Words& flags);

// The math functions of `source` for which it may call those of libmvec.
absl::StatusOr<std::vector<std::string>> FindVectorFunctions(
    const RealCompiler& compiler, const Words& flags, const Expansion& source);

// The features that generated code may use: those of `cpu` and those that
// `flags` add, without those that they forbid.
absl::StatusOr<std::vector<std::string>> FindCpuFeatures(
    const RealCompiler& compiler, const Words& flags, std::string_view cpu);

// The flags with which Clang reads the standard library of C++ that it does.
absl::StatusOr<Words> FindCppLibrary(const RealCompiler& compiler,
                                     const Words& flags);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_CONVENTIONS_H_
