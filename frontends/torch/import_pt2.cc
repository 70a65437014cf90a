#include "frontends/torch/import_pt2.h"

#include <filesystem>

#include "frontends/torch/aten/lower_graph.h"
#include "frontends/torch/pt2/read_program.h"
#include "sdfg/support/status.h"

namespace polyloom {

absl::StatusOr<Sdfg> ImportPt2(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(const torch::Graph graph,
                   At(path.string(), torch::ReadProgram(path)));
  ASSIGN_OR_RETURN(Sdfg sdfg, At(path.string(), torch::LowerGraph(graph)));
  sdfg.name = path.stem().string();
  return sdfg;
}

}  // namespace polyloom
