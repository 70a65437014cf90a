#include "compiler/cli/workloads.h"

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "compiler/c_source.h"
#include "compiler/cli/c_commands.h"
#include "compiler/import.h"
#include "compiler/usable_inputs.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

absl::StatusOr<std::vector<Workload>> RegionsOf(const Request& request) {
  const InputsFor inputs_for =
      [&request](const Program& program) -> absl::StatusOr<std::vector<Array>> {
    ASSIGN_OR_RETURN(std::vector<Array> inputs, CallInputs(request, program));
    std::ranges::for_each(inputs, MakeWellConditioned);
    return inputs;
  };
  ASSIGN_OR_RETURN(std::vector<Sdfg> regions,
                   ImportCSource(request.model, CSourceOptionsOf(request)));
  std::vector<Workload> workloads;
  for (Sdfg& region : regions) {
    std::string name = absl::StrCat(request.model, ", ", region.name);
    if (IsTooLarge(region)) {
      absl::FPrintF(stderr, "%s: skipped: the guessed sizes are too large\n",
                    name);
      continue;
    }
    AddSizeInputs(region);
    workloads.push_back({std::move(name), std::move(region), inputs_for});
  }
  if (workloads.empty()) {
    return Invalid(request.model, ": has no loop nest that can run on its own");
  }
  return workloads;
}

}  // namespace

absl::StatusOr<std::vector<Workload>> WorkloadsOf(const Request& request) {
  if (request.IsC()) return RegionsOf(request);
  std::vector<Workload> one(1);
  one[0].name = request.model;
  ASSIGN_OR_RETURN(one[0].sdfg, Import(request.model, request.import));
  one[0].inputs_for = [&request](const Program& program) {
    return CallInputs(request, program);
  };
  return one;
}

}  // namespace polyloom
