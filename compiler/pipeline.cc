#include "compiler/pipeline.h"

#include <functional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "passes/algorithms/attention_tiler.h"
#include "passes/algorithms/winograd.h"
#include "passes/contraction/choose_layouts.h"
#include "passes/contraction/multiply_codes.h"
#include "passes/contraction/tile_reductions.h"
#include "passes/cpu/attention.h"
#include "passes/cpu/merge_serial_kernels.h"
#include "passes/cpu/parallelize_maps.h"
#include "passes/cpu/schedule_bodies.h"
#include "passes/fusion/fuse_layers.h"
#include "passes/fusion/fuse_nests.h"
#include "passes/fusion/split_reductions.h"
#include "passes/gpu/attention.h"
#include "passes/gpu/box_maps.h"
#include "passes/gpu/cheapen_math.h"
#include "passes/gpu/fuse_kernels.h"
#include "passes/gpu/join_small_kernels.h"
#include "passes/gpu/map_to_threads.h"
#include "passes/gpu/merge_siblings.h"
#include "passes/gpu/pack_codes.h"
#include "passes/gpu/parallelize_loops.h"
#include "passes/gpu/place_barriers.h"
#include "passes/gpu/prefetch_weights.h"
#include "passes/gpu/tf32.h"
#include "passes/gpu/thin_products.h"
#include "passes/gpu/tile_products.h"
#include "passes/graph/elide_copies.h"
#include "passes/graph/fold_batch_norm.h"
#include "passes/graph/fold_constants.h"
#include "passes/graph/fold_masks.h"
#include "passes/graph/inline_producers.h"
#include "passes/graph/merge_projections.h"
#include "passes/graph/narrow_layers.h"
#include "passes/graph/pad_containers.h"
#include "passes/graph/recognize_operators.h"
#include "passes/graph/remove_dead_nodes.h"
#include "passes/graph/share_tables.h"
#include "passes/graph/split_at_conditions.h"
#include "passes/graph/split_formulas.h"
#include "passes/loops/optimize_loops.h"
#include "passes/memory/plan_arena.h"
#include "passes/transforms/block_sums.h"
#include "passes/transforms/expand_math.h"
#include "passes/transforms/reindex.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/cancellation.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom {
namespace {

enum class When : uint8_t {
  kAlways,
  kOptimizing,
  kRelaxed,
  kMayChangeRounding,  // Both optimizing and relaxed.
};

// Whether a stage also runs on the bodies of loops and branches, for a CPU.
enum class Where : uint8_t { kTopLevel, kInBodiesToo };

struct Stage {
  // `pass` takes the graph and perhaps the remarks, and returns a status or
  // nothing.
  template <typename Pass>
  Stage(When when, std::string_view name, Pass pass,
        Where where = Where::kTopLevel)
      : when(when),
        where(where),
        name(name),
        run([pass](Sdfg& sdfg, const Remarks& remarks) {
          const auto call = [&] {
            if constexpr (std::is_invocable_v<Pass, Sdfg&>) {
              return pass(sdfg);
            } else {
              return pass(sdfg, remarks);
            }
          };
          if constexpr (std::is_void_v<decltype(call())>) {
            call();
            return absl::OkStatus();
          } else {
            return call();
          }
        }) {}

  When when;
  Where where;
  std::string_view name;
  std::function<absl::Status(Sdfg&, const Remarks&)> run;
};

bool IsDue(When when, const PipelineOptions& options) {
  const bool is_relaxed = options.float_mode == FloatMode::kRelaxed;
  return (options.optimize || when == When::kAlways ||
          when == When::kRelaxed) &&
         (is_relaxed || when == When::kAlways || when == When::kOptimizing);
}

gpu::Options MappingOptions(const PipelineOptions& options,
                            const Remarks& remarks) {
  return {options.gpu.value_or(GpuTarget()), options.float_mode, remarks,
          options.chooser};
}

// Leaves the calls that a vendor's library or a later stage takes. Both sum in
// an order of their own.
absl::Status Expand(Sdfg& sdfg, const PipelineOptions& options,
                    const Remarks& remarks) {
  if (!options.optimize || options.float_mode == FloatMode::kStrict) {
    return ExpandLibraryNodes(sdfg);
  }
  const gpu::Options mapping = MappingOptions(options, remarks);
  const AttentionTarget attention =
      options.gpu ? gpu::AttentionOnGpu(sdfg, mapping) : AttentionTarget();
  const auto is_tiled_later = [&](const Node& node) {
    return IsTileableAttention(sdfg, node, attention, remarks);
  };
  return options.gpu ? gpu::ExpandForVendorLibraries(sdfg, options.vendor,
                                                     mapping, is_tiled_later)
                     : ExpandLibraryNodesExcept(sdfg, is_tiled_later);
}

auto Folding(const PipelineOptions& options) {
  return [&](Sdfg& sdfg, const Remarks& remarks) {
    return FoldConstantsWith(sdfg, options.evaluator, remarks);
  };
}

// What comes first for every target.
std::vector<Stage> GraphStages(const PipelineOptions& options) {
  using enum When;
  using enum Where;
  return {
      {kOptimizing, "removing dead nodes", RemoveDeadNodes},
      {kMayChangeRounding, "folding batch norms", FoldBatchNorm},
      {kMayChangeRounding, "recognizing operators", RecognizeOperators},
      {kOptimizing, "folding masks", FoldMasks},
      {kOptimizing, "merging projections", MergeProjections},
      {kAlways, "narrowing layers",
       [&](Sdfg& sdfg, const Remarks& remarks) {
         return NarrowLayers(sdfg, options.narrowing, remarks);
       }},
      {kAlways, "expanding library nodes",
       [&](Sdfg& sdfg, const Remarks& remarks) {
         return Expand(sdfg, options, remarks);
       }},
      {kOptimizing, "removing dead maps", RemoveDeadNodes},
      {kOptimizing, "eliding copies", ElideCopies},
      {kOptimizing, "reading halves where they lie",
       [&](Sdfg& sdfg, const Remarks& remarks) {
         const auto multiplies = [&](DType half) {
           return options.gpu ||
                  (half == DType::kBfloat16 && options.target.has_half_dots &&
                   options.float_mode == FloatMode::kRelaxed);
         };
         InlineWidenings(sdfg, multiplies, remarks);
       }},
      {kOptimizing, "keeping weights narrow",
       [&](Sdfg& sdfg, const Remarks& remarks) {
         if (options.gpu) {
           MultiplySignedCodes(sdfg, options.float_mode, remarks);
         } else {
           MultiplyCodes(sdfg, {options.target, options.float_mode, remarks});
         }
         InlineNarrowWeights(sdfg, remarks);
       }},
      {kOptimizing, "folding constants", Folding(options)},
      {kOptimizing, "inlining producers",
       [&](Sdfg& sdfg, const Remarks& remarks) {
         InlineProducersAtACost(sdfg, options.gpu ? gpu::kPointsOfALaunch : 0,
                                remarks);
       },
       kInBodiesToo},
      {kOptimizing, "writing outputs in place", WriteOutputsInPlace},
      {kOptimizing, "splitting reshaped loops", SplitAtDivisions, kInBodiesToo},
  };
}

absl::Status RunOnBody(Sdfg& body, const PipelineOptions& pipeline,
                       const ScheduleOptions& options);

std::vector<Stage> CpuStages(const PipelineOptions& pipeline,
                             const ScheduleOptions& options) {
  using enum When;
  using enum Where;
  const auto on_body = [&](Sdfg& body) {
    return RunOnBody(body, pipeline, options);
  };
  return {
      {kOptimizing, "hoisting constants",
       [&](Sdfg& sdfg, const Remarks& remarks) {
         HoistConstants(sdfg, options.float_mode);
         return Folding(pipeline)(sdfg, remarks);
       }},
      {kOptimizing, "storing narrow values", SplitAtNarrowValues},
      {kOptimizing, "padding containers", PadContainers, kInBodiesToo},
      {kOptimizing, "splitting concatenations", SplitAtConditions},
      {kOptimizing, "choosing layouts",
       [&](Sdfg& sdfg) { ChooseLayouts(sdfg, options.target); }, kInBodiesToo},
      {kOptimizing, "parallelizing irregular maps", ParallelizeMaps,
       kInBodiesToo},
      {kOptimizing, "scheduling loop bodies",
       [&, on_body](Sdfg& sdfg) {
         return ScheduleBodies(sdfg, options, on_body);
       },
       kInBodiesToo},
      {kMayChangeRounding, "tiling attention",
       [&](Sdfg& sdfg) {
         return TileAttention(sdfg, AttentionOnCpu(sdfg, options),
                              options.remarks);
       }},
      {kMayChangeRounding, "applying Winograd",
       [&](Sdfg& sdfg) { ApplyWinograd(sdfg, options); }},
      {kMayChangeRounding, "transforming weights", Folding(pipeline)},
      {kOptimizing, "fusing layers",
       [&](Sdfg& sdfg) { FuseLayers(sdfg, options); }},
      {kOptimizing, "splitting long reductions",
       [&](Sdfg& sdfg) { SplitLongReductions(sdfg, options); }},
      {kOptimizing, "tiling reductions",
       [&](Sdfg& sdfg) { TileReductions(sdfg, options); }, kInBodiesToo},
      {kOptimizing, "sharing tied weights", ShareTables},
      {kOptimizing, "packing weights", Folding(pipeline), kInBodiesToo},
      {kOptimizing, "fusing nests",
       [&](Sdfg& sdfg) { FuseNests(sdfg, options); }, kInBodiesToo},
      // Loops keep their calls of libm, and with them its last bit.
      {kMayChangeRounding, "expanding math functions", ExpandMath},
      {kRelaxed, "blocking long sums", BlockLongSums},
      {kOptimizing, "optimizing loops",
       [&](Sdfg& sdfg) { OptimizeLoops(sdfg, options); }},
      {kOptimizing, "merging serial kernels", MergeSerialKernels},
  };
}

absl::Status RunOnBody(Sdfg& body, const PipelineOptions& pipeline,
                       const ScheduleOptions& options) {
  for (const std::vector<Stage>& stages :
       {GraphStages(pipeline), CpuStages(pipeline, options)}) {
    for (const Stage& stage : stages) {
      if (stage.where == Where::kInBodiesToo && IsDue(stage.when, pipeline)) {
        RETURN_IF_ERROR(stage.run(body, options.remarks));
      }
    }
  }
  return absl::OkStatus();
}

std::vector<Stage> GpuStages(const PipelineOptions& pipeline,
                             const gpu::Options& options) {
  using enum When;
  const auto with_options = [&](auto pass) {
    return [&options, pass](Sdfg& sdfg) { pass(sdfg, options); };
  };
  return {
      {kAlways, "clearing an earlier mapping", gpu::ClearMapping},
      {kOptimizing, "choosing layouts",
       [](Sdfg& sdfg) { ChooseLayouts(sdfg, gpu::kWarpAsVector); }},
      {kOptimizing, "parallelizing loops", with_options(gpu::ParallelizeLoops)},
      {kOptimizing, "boxing maps", gpu::BoxMaps},
      {kOptimizing, "gathering siblings", gpu::GatherSiblings},
      {kMayChangeRounding, "tiling attention",
       [&](Sdfg& sdfg) {
         return TileAttention(sdfg, gpu::AttentionOnGpu(sdfg, options),
                              options.remarks);
       }},
      {kOptimizing, "turning weights",
       [&](Sdfg& sdfg, const Remarks& remarks) {
         gpu::TurnThinWeights(sdfg, options);
         return Folding(pipeline)(sdfg, remarks);
       }},
      {kOptimizing, "packing codes", with_options(gpu::PackCodes)},
      {kOptimizing, "tiling thin products",
       with_options(gpu::TileThinProducts)},
      {kOptimizing, "tiling products", with_options(gpu::TileProducts)},
      {kOptimizing, "packing weights", Folding(pipeline)},
      {kOptimizing, "splitting long reductions",
       with_options(gpu::SplitLongReductions)},
      {kOptimizing, "fusing kernels", with_options(gpu::FuseKernels)},
      {kAlways, "mapping to threads", with_options(gpu::MapToThreads)},
      {kRelaxed, "blocking long sums", BlockLongSums},
      {kOptimizing, "joining small kernels",
       with_options(gpu::JoinSmallKernels)},
      {kMayChangeRounding, "cheapening math functions", gpu::CheapenMath},
      {kAlways, "placing barriers", gpu::PlaceBarriers},
      {kOptimizing, "merging siblings", with_options(gpu::MergeSiblings)},
      {kOptimizing, "prefetching weights", with_options(gpu::PrefetchWeights)},
  };
}

std::vector<Stage> FinalStages() {
  using enum When;
  return {
      {kAlways, "planning memory", PlanArena},
      {kAlways, "validating the result", Validate},
  };
}

}  // namespace

absl::StatusOr<Sdfg> RunPipeline(Sdfg sdfg, const PipelineOptions& options) {
  const Remarks remarks(options.remark, options.wants_all_remarks);
  const ScheduleOptions schedule{options.target, options.float_mode, remarks,
                                 options.chooser};
  gpu::Options mapping = MappingOptions(options, remarks);
  mapping.allows_tf32 = gpu::WhereTf32IsAllowed(
      sdfg, options.vendor.tf32_products, options.vendor.tf32_convolutions);
  if (options.observe) options.observe("", sdfg);
  for (const std::vector<Stage>& stages :
       {GraphStages(options),
        options.gpu ? GpuStages(options, mapping)
                    : CpuStages(options, schedule),
        FinalStages()}) {
    for (const Stage& stage : stages) {
      if (!IsDue(stage.when, options)) continue;
      if (options.progress) options.progress(stage.name);
      RETURN_IF_ERROR(At(stage.name, stage.run(sdfg, remarks)));
      ThrowIfCancelled();
      remarks.Flush();
      if (options.observe) options.observe(stage.name, sdfg);
    }
  }
  return sdfg;
}

}  // namespace polyloom
