#ifndef POLYLOOM_COMPILER_PIPELINE_H_
#define POLYLOOM_COMPILER_PIPELINE_H_

#include <functional>
#include <optional>
#include <string_view>

#include "absl/status/statusor.h"
#include "passes/choices.h"
#include "passes/float_mode.h"
#include "passes/gpu/vendor_calls.h"
#include "passes/graph/evaluator.h"
#include "passes/narrowing.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"
#include "targets/cpu.h"
#include "targets/gpu.h"

namespace polyloom {

struct PipelineOptions {
  // Without this, library nodes are only expanded, maps given to a GPU's
  // threads as they are, and memory planned.
  bool optimize = true;
  FloatMode float_mode = FloatMode::kRelaxed;
  Narrowing narrowing;
  Target target;
  // If set, the result is made of kernels for this GPU, and `target` is unused.
  std::optional<GpuTarget> gpu;
  // Which library nodes stay, as calls on that GPU.
  gpu::VendorOptions vendor;
  // Overrules the cost models, if set.
  Chooser chooser;
  // Folds constants faster than the interpreter, if set.
  Evaluator evaluator;
  // Told of each stage as it starts, if set.
  std::function<void(std::string_view stage)> progress;
  // Told of each part of the program that stays slow, and why, if set.
  RemarkHandler remark;
  // Whether it is also told of all that the passes do and miss.
  bool wants_all_remarks = false;
  // Shown the graph as it comes in, with no stage, and after each one, if set.
  std::function<void(std::string_view stage, const Sdfg&)> observe;
};

// Takes any valid graph to one that a target can print: it has no library
// nodes, and every temporary has its place in the arena.
absl::StatusOr<Sdfg> RunPipeline(Sdfg sdfg, const PipelineOptions& options);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PIPELINE_H_
