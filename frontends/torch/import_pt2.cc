#include "frontends/torch/import_pt2.h"

#include <cstddef>
#include <filesystem>
#include <ranges>
#include <string>
#include <vector>

#include "frontends/torch/aten/lower_graph.h"
#include "frontends/torch/aten/strides.h"
#include "frontends/torch/pt2/read_program.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Calls pass row-major arguments, for which such a trace need not hold.
absl::Status CheckExamplesAreRowMajor(const torch::Graph& graph,
                                      const torch::StrideObservers& observers) {
  for (const auto& [input, observer] : observers) {
    const std::string& name = graph.inputs[input];
    if (torch::IsContiguous(graph.metas.at(name).value())) continue;
    return Unsupported("the example of ", name,
                       " was not contiguous, and strides decide the effect of ",
                       observer, "; export with contiguous() of each input");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Sdfg> ImportPt2(const std::filesystem::path& path,
                               std::vector<size_t>* row_major_inputs) {
  ASSIGN_OR_RETURN(const torch::Graph graph,
                   At(path.string(), torch::ReadProgram(path)));
  torch::StrideObservers observers;
  ASSIGN_OR_RETURN(Sdfg sdfg,
                   At(path.string(), torch::LowerGraph(graph, observers)));
  RETURN_IF_ERROR(
      At(path.string(), CheckExamplesAreRowMajor(graph, observers)));
  if (row_major_inputs != nullptr) {
    const auto inputs = std::views::keys(observers);
    row_major_inputs->assign(inputs.begin(), inputs.end());
  }
  sdfg.name = path.stem().string();
  return sdfg;
}

}  // namespace polyloom
