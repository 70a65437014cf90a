#ifndef POLYLOOM_COMPILER_CC_SOURCE_OPTIONS_H_
#define POLYLOOM_COMPILER_CC_SOURCE_OPTIONS_H_

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/c_source.h"
#include "compiler/cc/arguments.h"
#include "compiler/cc/conventions.h"
#include "compiler/cc/real_compiler.h"

namespace polyloom {

// What one command line of `polyloom cc` means for each of its sources.
class SourceOptions {
 public:
  SourceOptions(const CcArguments& arguments, const RealCompiler& compiler,
                CompileOptions options)
      : arguments_(arguments),
        compiler_(compiler),
        options_(std::move(options)) {}

  bool WantsSpeed() const;

  // Generated code takes the liberties that the real compiler would, unless
  // --fp says otherwise. An error says why the source has to stay as it is.
  absl::StatusOr<CSourceOptions> For(const std::string& source,
                                     Language language);

  // What a rewritten copy of `source` needs in front of the user's flags, once
  // For() has succeeded.
  Words AddedFlags(const std::string& source) const;

 private:
  c_frontend::FloatRules RulesFor(const Expansion& expansion) const;
  absl::StatusOr<std::vector<SourceLocation>> DoubtfulLines(
      const std::string& source, const Expansion& expected) const;

  const CcArguments& arguments_;
  const RealCompiler& compiler_;
  CompileOptions options_;
  // Of the last source, and its language.
  std::optional<Conventions> conventions_;
  Language language_ = Language::kC;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_SOURCE_OPTIONS_H_
