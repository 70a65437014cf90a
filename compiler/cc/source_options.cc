#include "compiler/cc/source_options.h"

#include <filesystem>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "passes/append.h"
#include "sdfg/support/status.h"

namespace polyloom {

using c_frontend::FloatRules;
using Contraction = FloatRules::Contraction;

bool SourceOptions::WantsSpeed() const {
  if (options_.target == TargetKind::kCuda) return true;
  const CcArgument* level = arguments_.Last({"-O"});
  return level == nullptr || level->value.find_first_of("0gsz") != 0;
}

absl::StatusOr<CSourceOptions> SourceOptions::For(const std::string& source,
                                                  Language language) {
  if (const Words flags = arguments_.With({Use::kForbidding}); !flags.empty()) {
    return Unsupported("generated code cannot honour ", flags.front());
  }
  if (std::exchange(language_, language) != language) conventions_.reset();
  const Words flags =
      arguments_.With({Use::kMeaning, Use::kOther}) + Words{FlagFor(language)};
  ASSIGN_OR_RETURN(const Expansion expansion, compiler_.Expand(source, flags));
  if (!conventions_) {
    ASSIGN_OR_RETURN(options_.cpu_features,
                     FindCpuFeatures(compiler_, flags, options_.cpu));
    ASSIGN_OR_RETURN(conventions_, FindConventions(compiler_, flags));
  }
  const FloatRules rules = RulesFor(expansion);
  CSourceOptions options = {
      .compile = options_,
      .language = language,
      .flags = arguments_.With({Use::kMeaning}),
      .contraction = rules.contraction,
      .sets_errno = rules.sets_errno,
      .real_vector_bytes = conventions_->vector_bytes,
      .takes_all_loops = arguments_.Last({"--all-loops"}) != nullptr};
  if (language == Language::kCpp) {
    ASSIGN_OR_RETURN(const Words library, FindCppLibrary(compiler_, flags));
    options.flags = options.flags + library;
  }
  options.compile.float_mode =
      rules.is_strict ? FloatMode::kStrict : FloatMode::kRelaxed;
  if (!rules.is_strict && !rules.sets_errno) {
    ASSIGN_OR_RETURN(options.vector_functions,
                     FindVectorFunctions(compiler_, flags, expansion));
  }
  ASSIGN_OR_RETURN(options.doubtful_lines, DoubtfulLines(source, expansion));
  Append(options.doubtful_lines, expansion.LinesWithOwnFloatRules());
  return options;
}

FloatRules SourceOptions::RulesFor(const Expansion& expansion) const {
  FloatRules rules =
      expansion.HasOwnFloatRules() ? FloatRules() : conventions_->rules;
  if (const CcArgument* fp = arguments_.Last({"--fp"})) {
    const CcArgument* contract = arguments_.Last({"-ffp-contract="});
    rules.is_strict = fp->value == "strict";
    rules.contraction =
        rules.is_strict || (contract != nullptr && contract->value == "off")
            ? Contraction::kNever
            : Contraction::kAnywhere;
  }
  return rules;
}

Words SourceOptions::AddedFlags(const std::string& source) const {
  const std::filesystem::path home =
      std::filesystem::path(source).parent_path();
  Words added = {"-iquote", home.empty() ? "." : home.native(), "-O2",
                 FlagFor(language_)};
  // That level must not change how the rest of the source rounds.
  if (arguments_.Last({"-O"}) == nullptr &&
      conventions_->rules.contraction == Contraction::kNever) {
    added.emplace_back("-ffp-contract=off");
  }
  return added;
}

// Clang has other macros, and lacks the unknown flags. Fails if even the real
// compiler would read other code in the copy than it does in the source.
absl::StatusOr<std::vector<SourceLocation>> SourceOptions::DoubtfulLines(
    const std::string& source, const Expansion& expected) const {
  const Words as_clang = {
      "-D__clang__", absl::StrCat("-D__clang_major__=", __clang_major__),
      "-D__clang_minor__=0", "-D__GNUC__=4", "-D__GNUC_MINOR__=2"};
  const Words added = AddedFlags(source);
  // Some system headers refuse that mixture of macros.
  ASSIGN_OR_RETURN(
      const Expansion of_clang,
      compiler_.ExpandAnyway(
          source, added + as_clang + arguments_.With({Use::kMeaning})));
  std::vector<SourceLocation> lines = expected.Differences(of_clang);
  if (lines.empty()) return lines;
  ASSIGN_OR_RETURN(
      const Expansion of_copy,
      compiler_.Expand(source,
                       added + arguments_.With({Use::kMeaning, Use::kOther})));
  const std::vector<SourceLocation> changed = expected.Differences(of_copy);
  if (changed.empty()) return lines;
  return Unsupported(changed.front().ToString(),
                     " depends on the level of optimization");
}

}  // namespace polyloom
