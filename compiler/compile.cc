#include "compiler/compile.h"

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "codegen/cuda/generate.h"
#include "codegen/library/faults.h"
#include "codegen/openmp/generate.h"
#include "codegen/openmp/units.h"
#include "compiler/cpu_target.h"
#include "compiler/cuda/nvrtc.h"
#include "compiler/cuda/vendor.h"
#include "compiler/native/build_library.h"
#include "compiler/native_evaluator.h"
#include "compiler/pipeline.h"
#include "passes/gpu/lower_to_threads.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom {
namespace {

bool HasReferee(const CompileOptions& options) {
  return options.referee && options.target == TargetKind::kCuda &&
         options.optimize;
}

absl::StatusOr<library::Source> CompileToC(Sdfg sdfg,
                                           const CompileOptions& options) {
  ASSIGN_OR_RETURN(const Sdfg optimized, Optimize(std::move(sdfg), options));
  options.progress("printing C");
  return openmp::Generate(optimized,
                          {.name = options.name,
                           .metadata = options.metadata,
                           .strict = options.float_mode == FloatMode::kStrict,
                           .threads = options.threads});
}

absl::StatusOr<cuda::Generated> CompileToCuda(Sdfg sdfg,
                                              const CompileOptions& options) {
  ASSIGN_OR_RETURN(const cuda::Options printing, CudaOptionsOf(options));
  ASSIGN_OR_RETURN(Sdfg optimized, Optimize(std::move(sdfg), options));
  options.progress("printing CUDA");
  return PrintCuda(std::move(optimized), printing);
}

absl::StatusOr<CompiledLibrary> CompileForCpu(Sdfg sdfg,
                                              const CompileOptions& options) {
  ASSIGN_OR_RETURN(library::Source generated,
                   CompileToC(std::move(sdfg), options));
  options.progress("building native code");
  ASSIGN_OR_RETURN(std::string binary,
                   BuildFromUnits(openmp::SplitIntoUnits(generated.source),
                                  {.cpu = options.cpu}));
  return CompiledLibrary{std::move(generated), std::move(binary)};
}

absl::StatusOr<CompiledLibrary> CompileForGpu(Sdfg sdfg,
                                              const CompileOptions& options) {
  ASSIGN_OR_RETURN(cuda::Generated generated,
                   CompileToCuda(std::move(sdfg), options));
  options.progress("building kernels");
  ASSIGN_OR_RETURN(std::string binary, BuildCuda(generated));
  return CompiledLibrary{std::move(generated.library), std::move(binary)};
}

}  // namespace

std::string_view Name(TargetKind target) {
  return target == TargetKind::kCuda ? "cuda" : "openmp";
}

std::optional<TargetKind> TargetNamed(std::string_view name) {
  for (const TargetKind target : {TargetKind::kOpenmp, TargetKind::kCuda}) {
    if (Name(target) == name) return target;
  }
  return std::nullopt;
}

std::optional<VendorLibraries> VendorLibrariesNamed(std::string_view name) {
  if (name == "auto") return VendorLibraries::kWhereInstalled;
  if (name == "on") return VendorLibraries::kOn;
  if (name == "off") return VendorLibraries::kOff;
  return std::nullopt;
}

absl::StatusOr<cuda::Options> CudaOptionsOf(const CompileOptions& options) {
  ASSIGN_OR_RETURN(const int architecture, ArchitectureOf(options.gpu));
  return cuda::Options{.name = options.name,
                       .metadata = options.metadata,
                       .strict = options.float_mode == FloatMode::kStrict,
                       .architecture = architecture,
                       .starts_early = options.optimize};
}

absl::StatusOr<Sdfg> Optimize(Sdfg sdfg, const CompileOptions& options) {
  if (HasReferee(options)) {
    return options.referee->Optimize(std::move(sdfg), options);
  }
  RETURN_IF_ERROR(Validate(sdfg));
  ASSIGN_OR_RETURN(const Target target,
                   TargetOfCpu(options.cpu, options.cpu_features));
  std::optional<GpuTarget> gpu;
  if (options.target == TargetKind::kCuda) {
    ASSIGN_OR_RETURN(const int architecture, ArchitectureOf(options.gpu));
    gpu = GpuTarget::ForSm(architecture);
  }
  const auto may_use = [&](gpu::VendorLibrary library) {
    return options.vendor_libraries == VendorLibraries::kWhereInstalled
               ? IsInstalled(library)
               : options.vendor_libraries == VendorLibraries::kOn;
  };
  return RunPipeline(std::move(sdfg),
                     {.optimize = options.optimize,
                      .float_mode = options.float_mode,
                      .narrowing = options.narrowing,
                      .target = target,
                      .gpu = gpu,
                      .vendor = {.may_use = may_use,
                                 .tf32_products = options.tf32_products,
                                 .tf32_convolutions = options.tf32_convolutions,
                                 .applies_relu = options.vendor_relu},
                      .chooser = options.chooser,
                      .evaluator = EvaluateNatively,
                      .progress = options.progress,
                      .remark = options.remark,
                      .wants_all_remarks = options.wants_all_remarks,
                      .observe = options.observe});
}

absl::StatusOr<library::Source> CompileToSource(Sdfg sdfg,
                                                const CompileOptions& options) {
  if (options.target == TargetKind::kOpenmp) {
    return CompileToC(std::move(sdfg), options);
  }
  ASSIGN_OR_RETURN(cuda::Generated generated,
                   CompileToCuda(std::move(sdfg), options));
  return std::move(generated.library);
}

absl::StatusOr<CompiledLibrary> Compile(Sdfg sdfg,
                                        const CompileOptions& options) {
  return options.target == TargetKind::kCuda
             ? CompileForGpu(std::move(sdfg), options)
             : CompileForCpu(std::move(sdfg), options);
}

absl::StatusOr<cuda::Generated> PrintCuda(Sdfg optimized,
                                          const cuda::Options& options) {
  library::EndLoopsAtFaults(optimized, library::Device::kGpu);
  gpu::LowerToThreads(optimized);
  return cuda::Generate(optimized, options);
}

absl::StatusOr<std::string> BuildCuda(const cuda::Generated& generated) {
  ASSIGN_OR_RETURN(const cuda::Image image,
                   CompileKernels(generated.device, generated.architecture));
  // The host only launches, so it may as well suit any CPU.
  return BuildSharedLibrary(generated.WithImage(image),
                            {.cpu = "x86-64", .optimization_level = 1});
}

}  // namespace polyloom
