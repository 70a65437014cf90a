#ifndef POLYLOOM_FRONTENDS_TORCH_IMPORT_PT2_H_
#define POLYLOOM_FRONTENDS_TORCH_IMPORT_PT2_H_

#include <filesystem>

#include "absl/status/statusor.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Reads a program that `torch.export.save` wrote; see docs/pytorch.md. Nothing
// is unpickled. An error begins with the file's name.
//
// `observes_strides` is set to whether eager may give other results on inputs
// that are not row-major.
absl::StatusOr<Sdfg> ImportPt2(const std::filesystem::path& path,
                               bool* observes_strides = nullptr);

}  // namespace polyloom

#endif  // POLYLOOM_FRONTENDS_TORCH_IMPORT_PT2_H_
