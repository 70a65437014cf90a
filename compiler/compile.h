#ifndef POLYLOOM_COMPILER_COMPILE_H_
#define POLYLOOM_COMPILER_COMPILE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "codegen/cuda/generate.h"
#include "codegen/cuda/options.h"
#include "codegen/library/source.h"
#include "compiler/cuda/gpu.h"
#include "compiler/native/host_cpu.h"
#include "passes/choices.h"
#include "passes/float_mode.h"
#include "passes/narrowing.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom {

enum class TargetKind : uint8_t { kOpenmp, kCuda };

// "openmp" or "cuda".
std::string_view Name(TargetKind target);
std::optional<TargetKind> TargetNamed(std::string_view name);

// Whether large products on a GPU go to cuBLASLt and cuDNN.
enum class VendorLibraries : uint8_t { kWhereInstalled, kOn, kOff };

// For "auto", "on" or "off".
std::optional<VendorLibraries> VendorLibrariesNamed(std::string_view name);

struct CompileOptions;

// Decides what a GPU's code may use beyond the plain kernels, by checks on the
// device or their stored verdicts: see device/referee.h. Thread-safe.
class Referee {
 public:
  virtual ~Referee() = default;

  // Takes the place of the function of that name, and of the chooser.
  virtual absl::StatusOr<Sdfg> Optimize(Sdfg sdfg,
                                        const CompileOptions& options) = 0;
  // False once it has had to do without the device, so that the next
  // compilation may do better.
  virtual bool IsFinal() = 0;
};

struct CompileOptions {
  TargetKind target = TargetKind::kOpenmp;
  bool optimize = true;
  FloatMode float_mode = FloatMode::kRelaxed;
  Narrowing narrowing;
  std::string cpu{kNativeCpu};
  // For a C file: if there are any, the features to use in place of the CPU's.
  std::vector<std::string> cpu_features;
  std::string gpu{kNativeGpu};
  VendorLibraries vendor_libraries = VendorLibraries::kWhereInstalled;
  // Whether those libraries may round float32 operands to TF32.
  bool tf32_products = false;
  bool tf32_convolutions = false;
  // Whether they may apply a ReLU, which need not keep a NaN.
  bool vendor_relu = false;
  // The number of threads until a caller sets it. 0 is OpenMP's number.
  int threads = 0;
  // Of the library's functions and weights file.
  std::string name = "model";
  // Any text, which comes back in the library's description.
  std::string metadata;
  // Overrules the cost models for a CPU, if set: see tune/use_recipes.h.
  Chooser chooser;
  // The same for a GPU.
  std::shared_ptr<Referee> referee;
  // Equal for those that answer alike. One without it bypasses the cache.
  std::string chooser_identity;
  // Told of each stage as it starts.
  std::function<void(std::string_view stage)> progress = [](std::string_view) {
  };
  // Told of candidates that fail on the device, and of checks that cannot run.
  std::function<void(std::string_view)> warn = [](std::string_view) {};
  // Told of each part of the program that stays slow, and why.
  RemarkHandler remark = [](const Remark&) {};
  // Whether it is also told of all that the passes do and miss.
  bool wants_all_remarks = false;
  // Shown the graph as it comes in, with no stage, and after each one, if set.
  std::function<void(std::string_view stage, const Sdfg&)> observe;
};

struct CompiledLibrary {
  library::Source generated;  // For CUDA, the source is a .cu file.
  std::string binary;         // The bytes of the shared library.
};

// What `options` mean for the CUDA target's printer.
absl::StatusOr<cuda::Options> CudaOptionsOf(const CompileOptions& options);

// Each goes one stage further than the one before. Move the graph in, so that
// weights are freed as passes replace them.
absl::StatusOr<Sdfg> Optimize(Sdfg sdfg, const CompileOptions& options = {});
absl::StatusOr<library::Source> CompileToSource(
    Sdfg sdfg, const CompileOptions& options = {});
absl::StatusOr<CompiledLibrary> Compile(Sdfg sdfg,
                                        const CompileOptions& options = {});

// The steps behind Optimize() for a GPU. The second gives a shared library.
absl::StatusOr<cuda::Generated> PrintCuda(Sdfg optimized,
                                          const cuda::Options& options);
absl::StatusOr<std::string> BuildCuda(const cuda::Generated& generated);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_COMPILE_H_
