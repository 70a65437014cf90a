#ifndef POLYLOOM_FRONTENDS_TORCH_IMPORT_PT2_H_
#define POLYLOOM_FRONTENDS_TORCH_IMPORT_PT2_H_

#include <cstddef>
#include <filesystem>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Reads a program that `torch.export.save` wrote; see docs/pytorch.md. Nothing
// is unpickled. An error begins with the file's name.
//
// `row_major_inputs` is set to the positions of the inputs for which eager may
// give other results if they are not row-major.
absl::StatusOr<Sdfg> ImportPt2(const std::filesystem::path& path,
                               std::vector<size_t>* row_major_inputs = nullptr);

}  // namespace polyloom

#endif  // POLYLOOM_FRONTENDS_TORCH_IMPORT_PT2_H_
