#include "codegen/cuda/splice.h"

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/code.h"
#include "codegen/c/escape.h"
#include "codegen/cuda/host.h"
#include "codegen/cuda/region_c.h"
#include "codegen/library/call_checks.h"
#include "codegen/library/signature.h"
#include "codegen/library/source.h"
#include "sdfg/support/status.h"

namespace polyloom::cuda {
namespace {

// Whether one of `predicates` holds, over a routine's `symbols`.
std::string PrintAny(const std::vector<Predicate>& predicates, const Sdfg& sdfg,
                     c::Prelude& prelude) {
  std::vector<std::string> alternatives;
  for (const Predicate& predicate : predicates) {
    if (predicate.always()) return "true";
    std::vector<std::string> conditions;
    for (const SymInt& condition : predicate.conditions()) {
      conditions.push_back(absl::StrCat(
          library::Checked(sdfg.symbols, prelude, condition), " >= 0"));
    }
    alternatives.push_back(
        absl::StrCat("(", absl::StrJoin(conditions, " && "), ")"));
  }
  return alternatives.empty() ? "false" : absl::StrJoin(alternatives, " || ");
}

void PrintCoverages(absl::Span<const Coverage> coverages, const Sdfg& bound,
                    c::Prelude& prelude, c::Writer& out) {
  const std::vector<ContainerId> inputs = bound.Inputs();
  out.Line("const pl_coverage coverages[] = {");
  for (size_t i = 0; const Coverage& coverage : coverages) {
    out.Line("    {", PrintAny(coverage.is_accessed, bound, prelude), ",");
    out.Line("     ", PrintAny(coverage.is_written, bound, prelude), ",");
    out.Line("     ", PrintAny(coverage.is_written_first, bound, prelude), ", ",
             ByteSize(bound[inputs[i++]].dtype), "},");
  }
  out.Line("    {false, false, false, 0}};");
}

}  // namespace

Splice::Splice(const Options& options, library::FileScope scope)
    : scope_(std::move(scope)),
      public_prefix_(
          absl::StrCat(scope_.prefix, c::Identifier(options.name), "_")),
      module_(options, public_prefix_) {}

absl::StatusOr<std::string> Splice::Add(
    Sdfg lowered, absl::Span<const Coverage> coverages,
    const CallContract& contract, absl::Span<const std::string> arguments) {
  RETURN_IF_ERROR(library::BindToContract(lowered, contract));
  const std::string execute = absl::StrCat("pl_execute_", routines_.size());
  ASSIGN_OR_RETURN(HostFunction host,
                   PrintHost(lowered, execute, library::WeightsFile(lowered),
                             prelude_, module_));
  c::Writer body(1);
  const std::string parameters =
      library::PrintChecks(lowered, contract, /*least_work=*/1, prelude_, body);
  PrintCoverages(coverages, lowered, prelude_, body);
  body.Line("return ok && pl_offload(", execute, ", ", lowered.Inputs().size(),
            ", spans, coverages, symbols, arena);");
  const std::string name =
      absl::StrCat(public_prefix_, "run_", routines_.size());
  routines_.push_back({std::move(host.text),
                       absl::StrCat("bool ", name, "(", parameters, ")"),
                       body.text()});
  return absl::StrCat(name, "(", absl::StrJoin(arguments, ", "), ")");
}

std::string Splice::Text(const Image& image) const {
  return library::Isolate(Host("static "), scope_,
                          PrintImage(image, scope_.prefix));
}

std::string Splice::Standalone() const {
  return module_.Standalone(library::Section("Host") + Host("extern \"C\" "));
}

std::string Splice::Declarations() const {
  std::string text;
  for (const Routine& routine : routines_) {
    absl::StrAppend(&text, scope_.is_cpp ? "extern \"C\" " : "",
                    routine.declarator, ";\n");
  }
  return library::Isolate(text, scope_);
}

std::string Splice::Host(const std::string& linkage) const {
  std::string text = absl::StrCat(library::RoutineRuntime(), prelude_.text(),
                                  module_.HostSource(), kRegionC);
  for (const auto& [execute, declarator, body] : routines_) {
    absl::StrAppend(&text, "\n", execute, "\n", linkage, declarator, " {\n",
                    body, "}\n");
  }
  return text;
}

}  // namespace polyloom::cuda
