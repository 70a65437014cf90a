#include "passes/polyhedral/plan_parts.h"

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace polyloom {
namespace {

// In scalar operations; about a microsecond once they are vectorized.
constexpr int64_t kWorkThatPaysForThreads = 65536;

}  // namespace

std::vector<PlannedLoop> LoopsOver(absl::Span<const Dimension> dimensions,
                                   std::string_view stem, Schedule schedule) {
  std::vector<PlannedLoop> loops;
  for (const Dimension& dimension : dimensions) {
    loops.push_back(
        {absl::StrCat(stem, loops.size()), dimension.iterator, schedule});
  }
  return loops;
}

LoopPlan VectorLoops(size_t nest, const SymInt& index, const SymInt& extent,
                     int64_t lanes, int64_t unroll) {
  std::vector<LoopPlan> parts;
  SymInt done = 0;
  const auto cover = [&](int64_t step, std::vector<PlannedLoop> loops) {
    const SymInt end = FloorDiv(extent, step) * step;
    if (end == done) return;
    parts.push_back(LoopPlan::Run(nest)
                        .In(std::move(loops))
                        .Where(InRange(index, done, end)));
    done = end;
  };
  const int64_t step = lanes * unroll;
  const PlannedLoop lane{"lane", Mod(index, lanes), Schedule::kVector};
  cover(step, {{"step", FloorDiv(index, step)},
               {"vec", FloorDiv(Mod(index, step), lanes), Schedule::kUnrolled},
               lane});
  cover(lanes, {{"vec", FloorDiv(index, lanes), Schedule::kUnrolled}, lane});
  cover(1, {lane});
  return LoopPlan::Sequence(std::move(parts));
}

Remark WavefrontRemark() {
  return {Topic::kNote,
          Outcome::kDone,
          {},
          Say("its loops are skewed, and run in wavefronts")};
}

PlannedLoop Wavefront(const PlannedLoop& a, const PlannedLoop& b) {
  PlannedLoop front{.name = "front", .remarks = {WavefrontRemark()}};
  for (const auto& [nest, value] : a.value_by_nest) {
    front.value_by_nest[nest] = value + b.ValueFor(nest);
  }
  return front;
}

Schedule ParallelIfWorthwhile(absl::Span<const Nest> nests) {
  SymInt work = 0;
  for (const Nest& nest : nests) {
    work = work + Product(ExtentsOf(nest.dimensions)) *
                      (std::ssize(PostOrder(nest.tasklet.value)) + 1);
  }
  return ParallelIfWorthwhile(work);
}

Schedule ParallelIfWorthwhile(const SymInt& scalar_operations) {
  return scalar_operations.valid() &&
                 scalar_operations.Bounds().max < kWorkThatPaysForThreads
             ? Schedule::kSequential
             : Schedule::kParallel;
}

std::string SourceName(const Dimension& dimension) {
  const std::string& name = dimension.iterator.name;
  return name.substr(0, name.find('\''));
}

bool MayReorder(const Nest& nest, FloatMode float_mode) {
  return float_mode == FloatMode::kRelaxed || !nest.IsReduction() ||
         !IsFloat(nest.tasklet.value.dtype());
}

}  // namespace polyloom
