#include "codegen/cuda/generate.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "codegen/c/code.h"
#include "codegen/cuda/host.h"
#include "codegen/cuda/model_c.h"
#include "codegen/cuda/module.h"
#include "codegen/cuda/recording_c.h"
#include "codegen/library/signature.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::cuda {
namespace {

// Defines which of the graph's tensors have to cross to the device and back.
std::string PrintUsages(const Sdfg& sdfg) {
  const Node all = {Map{.body = sdfg.body}};
  const std::vector<ContainerId> used = ContainersOf(all);
  const std::vector<ContainerId> written = ContainersOf(all, Access::kWrite);
  c::Writer out;
  out.Line(
      "static const struct {\n  bool goes_in, comes_back;\n} pl_usages[] = {");
  for (const ContainerId id : library::ArgumentsOf(sdfg)) {
    // An input that is only written keeps its other elements that way.
    const bool goes_in =
        sdfg[id].role != Role::kOutput && std::ranges::count(used, id) > 0;
    out.Line("    {", goes_in ? "true" : "false", ", ",
             std::ranges::count(written, id) > 0 ? "true" : "false", "},");
  }
  out.Line("    {false, false}};");
  out.Line("#define PL_HAS_WEIGHTS ",
           std::ranges::any_of(used, [&](ContainerId id) {
             return sdfg[id].role == Role::kConstant;
           }));
  return out.text();
}

}  // namespace

std::string Generated::WithImage(const Image& image) const {
  return PrintImage(image, "pl_") + host;
}

absl::StatusOr<Generated> Generate(const Sdfg& sdfg, const Options& options) {
  library::WeightsFile weights(sdfg);
  c::Prelude prelude;
  Module module(options, library::PrefixOf(options.name) + "_");
  ASSIGN_OR_RETURN(const HostFunction execute,
                   PrintHost(sdfg, "pl_execute", weights, prelude, module));
  const std::string code = absl::StrCat(
      library::Section("CUDA"), module.HostSource(), PrintUsages(sdfg),
      "#define PL_REPLAYS ", execute.is_replayable,
      "\n#define PL_CALLS_VENDORS ", execute.calls_vendors, "\n\n", kRecordingC,
      kModelC, library::Section("Launches"), execute.text);
  ASSIGN_OR_RETURN(library::Source library,
                   library::Assemble(sdfg,
                                     {.name = options.name,
                                      .metadata = options.metadata,
                                      .has_device = true},
                                     std::move(weights), prelude, code));
  std::string host =
      std::exchange(library.source, module.Standalone(library.source));
  return Generated{std::move(library), module.DeviceSource(), std::move(host),
                   module.AnonymousSource(), module.Architecture()};
}

}  // namespace polyloom::cuda
