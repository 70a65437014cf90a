#include "frontends/torch/import_pt2.h"

#include <filesystem>
#include <string>

#include "frontends/torch/aten/lower_graph.h"
#include "frontends/torch/aten/strides.h"
#include "frontends/torch/pt2/read_program.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Calls pass row-major arguments, for which such a trace need not hold.
absl::Status CheckExamplesAreRowMajor(const torch::Graph& graph,
                                      const std::string& stride_observer) {
  for (const std::string& name : graph.inputs) {
    if (torch::IsContiguous(graph.metas.at(name).value())) continue;
    return Unsupported("the example of ", name,
                       " was not contiguous, and strides decide the effect of ",
                       stride_observer,
                       "; export with contiguous() of each input");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Sdfg> ImportPt2(const std::filesystem::path& path,
                               bool* observes_strides) {
  ASSIGN_OR_RETURN(const torch::Graph graph,
                   At(path.string(), torch::ReadProgram(path)));
  std::string observer;
  ASSIGN_OR_RETURN(Sdfg sdfg,
                   At(path.string(), torch::LowerGraph(graph, observer)));
  if (!observer.empty()) {
    RETURN_IF_ERROR(
        At(path.string(), CheckExamplesAreRowMajor(graph, observer)));
  }
  if (observes_strides != nullptr) *observes_strides = !observer.empty();
  sdfg.name = path.stem().string();
  return sdfg;
}

}  // namespace polyloom
