#include "compiler/cli/c_commands.h"

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/c_source.h"
#include "compiler/cc/whole_program.h"
#include "compiler/program.h"
#include "compiler/usable_inputs.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

WholeProgram ProgramOf(const Request& request) {
  // A C compiler would take NAME.C for C++.
  const Words source = LanguageOf(request.model) == request.language()
                           ? Words{request.model}
                           : Words{"-xc", request.model, "-xnone"};
  return {request.c_flags + source + request.companions,
          request.program_arguments,
          request.options,
          request.recipes,
          request.takes_all_loops,
          request.language()};
}

// About how many statements run, with symbols at their typical values and outer
// iterators as in `outer`.
double Work(const Body& body, const Bindings& outer) {
  double work = 0;
  for (const Node& node : body) {
    if (const auto* loop = node.As<Loop>()) {
      const int64_t begin = Typical(Substitute(loop->begin, outer));
      const int64_t length = Typical(Substitute(loop->end, outer)) - begin;
      Bindings inner = outer;
      inner[loop->iterator.name] = begin + (length / 2);
      const int64_t trips = std::max<int64_t>(length / loop->step, 0);
      work += static_cast<double>(trips) * Work(loop->body, inner);
    } else if (const auto* branch = node.As<Branch>()) {
      work += Work(branch->then_body, outer) + Work(branch->else_body, outer);
    } else {
      ++work;
    }
  }
  return work;
}

// The file's regions as models, which take all symbols from inputs' shapes.
absl::StatusOr<std::vector<Sdfg>> RegionsAsModels(const Request& request) {
  if (!request.companions.empty() || !request.program_arguments.empty()) {
    return Invalid(request.model, ": has no main to take --with or arguments");
  }
  ASSIGN_OR_RETURN(std::vector<Sdfg> regions,
                   ImportCSource(request.model, CSourceOptionsOf(request)));
  if (regions.empty()) {
    return Invalid(request.model, ": has neither a main nor a loop nest");
  }
  for (Sdfg& region : regions) {
    if (IsTooLarge(region)) {
      return Invalid(request.model, ": the sizes guessed for ", region.name,
                     " are too large; call it from a main");
    }
    AddSizeInputs(region);
  }
  return regions;
}

absl::StatusOr<std::vector<double>> TimeRegion(Request request,
                                               const Sdfg& region,
                                               bool optimize) {
  request.options.optimize &= optimize;
  if (!optimize) request.options.target = TargetKind::kOpenmp;
  ASSIGN_OR_RETURN(const Program program,
                   Program::Compile(region, request.options));
  return TimeProgram(request, program);
}

}  // namespace

bool IsTooLarge(const Sdfg& region) {
  constexpr double kMostWork = 5e10;
  constexpr int64_t kMostBytes = int64_t{1} << 30;
  const auto is_huge = [](const Container& container) {
    return Typical(container.ByteCount()) > kMostBytes;
  };
  return Work(region.body, {}) > kMostWork ||
         std::ranges::any_of(region.containers(), is_huge);
}

CSourceOptions CSourceOptionsOf(const Request& request) {
  CSourceOptions options{.compile = request.options,
                         .language = request.language(),
                         .flags = request.c_flags,
                         .takes_all_loops = request.takes_all_loops};
  options.compile.remark = PrintRemark;
  return options;
}

absl::Status RunCCommand(const Request& request) {
  ASSIGN_OR_RETURN(const bool has_main,
                   HasMain(request.model, request.language(), request.c_flags));
  if (!has_main) return Invalid(request.model, ": has no main");
  ASSIGN_OR_RETURN(const int status,
                   At(request.model, RunWholeProgram(ProgramOf(request))));
  if (status == 0) return absl::OkStatus();
  return Invalid(request.model, ": the program exits with status ", status);
}

absl::Status CheckCCommand(const Request& request) {
  ASSIGN_OR_RETURN(const bool has_main,
                   HasMain(request.model, request.language(), request.c_flags));
  if (has_main) {
    ASSIGN_OR_RETURN(const std::string summary,
                     At(request.model, CheckWholeProgram(ProgramOf(request),
                                                         request.tolerance)));
    absl::PrintF("ok     %s: %s\n", request.model, summary);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::vector<Sdfg> regions, RegionsAsModels(request));
  absl::Status status;
  for (const Sdfg& region : regions) {
    status.Update(CheckGraph(request, region, request.options,
                             absl::StrCat(region.name, ", ")));
  }
  return status;
}

absl::Status BenchCCommand(const Request& request) {
  ASSIGN_OR_RETURN(const bool has_main,
                   HasMain(request.model, request.language(), request.c_flags));
  if (has_main) {
    ASSIGN_OR_RETURN(const ProgramTimes times,
                     At(request.model,
                        TimeWholeProgram(ProgramOf(request), request.seconds)));
    PrintTimes(request, request.model, times.optimized, times.plain);
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const std::vector<Sdfg> regions, RegionsAsModels(request));
  for (const Sdfg& region : regions) {
    const std::string name = absl::StrCat(request.model, ", ", region.name);
    ASSIGN_OR_RETURN(const auto optimized,
                     At(name, TimeRegion(request, region, true)));
    ASSIGN_OR_RETURN(const auto plain,
                     At(name, TimeRegion(request, region, false)));
    PrintTimes(request, name, optimized, plain);
  }
  return absl::OkStatus();
}

}  // namespace polyloom
