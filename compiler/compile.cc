#include "compiler/compile.h"

#include <string>
#include <utility>

#include "compiler/cpu_target.h"
#include "compiler/native/build_library.h"
#include "compiler/pipeline.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom {

absl::StatusOr<Sdfg> Optimize(Sdfg sdfg, const CompileOptions& options) {
  RETURN_IF_ERROR(Validate(sdfg));
  ASSIGN_OR_RETURN(const Target target, TargetOfCpu(options.cpu));
  return RunPipeline(std::move(sdfg), {.optimize = options.optimize,
                                       .float_mode = options.float_mode,
                                       .target = target,
                                       .progress = options.progress,
                                       .remark = options.remark});
}

absl::StatusOr<openmp::LibrarySource> CompileToSource(
    Sdfg sdfg, const CompileOptions& options) {
  ASSIGN_OR_RETURN(const Sdfg optimized, Optimize(std::move(sdfg), options));
  options.progress("printing C");
  return openmp::Generate(optimized,
                          {.name = options.name,
                           .strict = options.float_mode == FloatMode::kStrict,
                           .threads = options.threads});
}

absl::StatusOr<CompiledLibrary> Compile(Sdfg sdfg,
                                        const CompileOptions& options) {
  ASSIGN_OR_RETURN(openmp::LibrarySource generated,
                   CompileToSource(std::move(sdfg), options));
  options.progress("building native code");
  ASSIGN_OR_RETURN(std::string binary,
                   BuildSharedLibrary(generated.source, {.cpu = options.cpu}));
  return CompiledLibrary{std::move(generated), std::move(binary)};
}

}  // namespace polyloom
