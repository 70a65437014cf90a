#ifndef POLYLOOM_PASSES_GPU_KERNEL_H_
#define POLYLOOM_PASSES_GPU_KERNEL_H_

// The parts that all kernels are made of. A new iterator has a name that starts
// with '#', until RewriteHostBodies() gives it a valid one.

#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "passes/analysis/nest.h"
#include "passes/gpu/options.h"
#include "sdfg/sdfg.h"

namespace polyloom::gpu {

// The widest load or store has this many bytes, and at most this many lanes.
inline constexpr int64_t kVectorBytes = 16;
inline constexpr int64_t kMaxLanes = 8;

Dimension NewDimension(std::string_view stem, const SymInt& extent,
                       Schedule schedule = Schedule::kSequential);
// A vector, or nothing at all for one lane.
Dimension LaneDimension(int64_t lanes);

// Whether the lanes of `memlet` make one aligned load or store.
bool IsWide(const Sdfg& sdfg, const Memlet& memlet, const Dimension& lane);
// Whether `predicate` holds in all of these lanes or in none.
bool IsUniform(const Predicate& predicate, const Dimension& lane);
// The most lanes that one access to `dtype` has.
int64_t LanesOf(DType dtype);

// Whether a map in or below `node` has a dimension of that schedule.
bool HasSchedule(const Node& node, Schedule schedule);
bool IsKernel(const Node& node);
bool IsThreadMap(const Node& node);
// The dimensions of `grid` may have any schedule, and there may be none.
Node KernelNode(Dimensions grid, Body body,
                std::vector<ContainerId> locals = {});
// `threads` are a thread dimension, or a warp and a thread dimension.
Node ThreadMap(Dimensions threads, Body body,
               std::vector<ContainerId> locals = {});
ContainerId AddKernelLocal(Sdfg& sdfg, ContainerId like,
                           std::string_view suffix, Shape shape, DType dtype,
                           Storage storage = Storage::kDefault);

// A map that AsNest() turns back into `nest`, whose names it keeps.
Node NestNode(const Nest& nest);

// `body` in a map, or in a branch, unless that would change nothing.
Body Over(Dimensions dimensions, Body body);
Body If(const Predicate& predicate, Body body);

// The number of points of a box. A negative extent counts as zero.
SymInt CountOf(absl::Span<const Dimension> box);
// The point of `box` that comes at `index` in row-major order.
Bindings Unflatten(absl::Span<const Dimension> box, const SymInt& index);

// Substitutes in the expressions that `node` holds outside its bodies.
void SubstituteInHeading(Node& node, const Bindings& bindings);
Body Substituted(Body body, const Bindings& bindings);

// A kernel that runs `body` in one thread for each point of `box`, with its
// last dimension along a warp.
Node ThreadPerPoint(const Dimensions& box, Body body,
                    std::vector<ContainerId> locals, const Options& options);

// Tells of the launch of `kernel`, whose blocks have so many threads.
void RemarkOnLaunch(const Node& kernel, int64_t threads,
                    const Remarks& remarks);
// Tells how many elements a thread of `kernel` loads and stores at once.
void RemarkOnLanes(const Node& kernel, const Dimension& lane,
                   const Remarks& remarks);

}  // namespace polyloom::gpu

#endif  // POLYLOOM_PASSES_GPU_KERNEL_H_
