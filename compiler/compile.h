#ifndef POLYLOOM_COMPILER_COMPILE_H_
#define POLYLOOM_COMPILER_COMPILE_H_

#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "codegen/openmp/generate.h"
#include "compiler/native/host_cpu.h"
#include "passes/target.h"
#include "sdfg/sdfg.h"

namespace polyloom {

struct CompileOptions {
  bool optimize = true;
  FloatMode float_mode = FloatMode::kRelaxed;
  std::string cpu{kNativeCpu};
  // The number of threads until a caller sets it. 0 leaves it to OpenMP.
  int threads = 0;
  // Of the library's functions and weights file.
  std::string name = "model";
  // Told of each stage as it starts.
  std::function<void(std::string_view stage)> progress = [](std::string_view) {
  };
  // Told of each part of the program that stays slow, and why.
  std::function<void(std::string_view message)> remark = [](std::string_view) {
  };
};

struct CompiledLibrary {
  openmp::LibrarySource generated;
  std::string binary;  // The bytes of the shared library.
};

// Each goes one stage further than the one before. Move the graph in, so that
// weights are freed as passes replace them.
absl::StatusOr<Sdfg> Optimize(Sdfg sdfg, const CompileOptions& options = {});
absl::StatusOr<openmp::LibrarySource> CompileToSource(
    Sdfg sdfg, const CompileOptions& options = {});
absl::StatusOr<CompiledLibrary> Compile(Sdfg sdfg,
                                        const CompileOptions& options = {});

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_COMPILE_H_
