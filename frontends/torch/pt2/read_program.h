#ifndef POLYLOOM_FRONTENDS_TORCH_PT2_READ_PROGRAM_H_
#define POLYLOOM_FRONTENDS_TORCH_PT2_READ_PROGRAM_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"

namespace polyloom::torch {

// Reads a .pt2 file. The graph's weights keep it open, to load from it later.
absl::StatusOr<Graph> ReadProgram(const std::filesystem::path& path);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_PT2_READ_PROGRAM_H_
