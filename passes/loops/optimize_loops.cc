#include "passes/loops/optimize_loops.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/analysis/nest.h"
#include "passes/analysis/sources.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/contraction/block_kernel.h"
#include "passes/contraction/schedule.h"
#include "passes/loops/limit_scratch.h"
#include "passes/loops/loop_remarks.h"
#include "passes/loops/search_plan.h"
#include "passes/loops/vectorize.h"
#include "passes/loops/whole_products.h"
#include "passes/polyhedral/apply_plan.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/carried_scalars.h"
#include "passes/transforms/extract_nests.h"
#include "passes/transforms/privatize.h"
#include "passes/transforms/recognize_reductions.h"
#include "passes/transforms/scalarize.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// The number of dependences grows with the square of these.
constexpr size_t kMaxNests = 96;
constexpr size_t kTaskletsPerRun = 48;

size_t CountTasklets(const Node& node) {
  size_t count = 0;
  ForEachNode(node,
              [&](const Node& inner) { count += inner.As<Tasklet>() ? 1 : 0; });
  return count;
}

// Makes a sum of two matrix products into two sums of one.
void SplitSumsOfProducts(const Sdfg& sdfg, std::vector<Nest>& nests) {
  for (size_t i = 0; i < nests.size();) {
    const Nest& nest = nests[i];
    const Tasklet& sum = nest.tasklet;
    const auto term = [&](size_t operand) {
      Nest part = nest;
      part.tasklet.value = sum.value.operands()[operand];
      return part;
    };
    const auto is_product = [&](const Nest& part) {
      const Dimensions& all = part.dimensions;
      return all.size() >= 3 &&
             MatchMatrixProduct(sdfg, part, {all.end() - 3, all.end()});
    };
    if (sum.output.reduction != Combiner::kAdd ||
        sum.value.op() != ScalarOp::kAdd ||
        std::ranges::count(nest.Reads(), sum.output.container,
                           &Memlet::container) > 0 ||
        !is_product(term(1))) {
      ++i;
      continue;
    }
    Nest second = term(1);
    nests[i] = term(0);
    nests.insert(nests.begin() + static_cast<ptrdiff_t>(i) + 1,
                 std::move(second));
  }
}

absl::StatusOr<Body> RewriteRun(Sdfg& sdfg, const Usage& usage, size_t begin,
                                size_t end, const ScheduleOptions& options,
                                RunRewriter rewrite) {
  const Body run(sdfg.body.begin() + static_cast<ptrdiff_t>(begin),
                 sdfg.body.begin() + static_cast<ptrdiff_t>(end));
  std::vector<SourceLoop> loops;
  ASSIGN_OR_RETURN(
      std::vector<Nest> nests,
      ExtractNests(sdfg, UntieCarriedScalars(sdfg, run, options.float_mode),
                   loops));
  if (nests.size() > kMaxNests) {
    return Unsupported("the loop has more than ", kMaxNests, " statements");
  }
  std::vector<ContainerId> guarded =
      RecognizeReductions(sdfg, nests, options.float_mode);
  const std::vector<Expansion> expansions = Privatize(
      sdfg, nests,
      [&](ContainerId id) {
        return sdfg[id].role != Role::kTemporary ||
               usage.Readers(id).lower_bound(end) != usage.Readers(id).end() ||
               usage.Writers(id).lower_bound(end) != usage.Writers(id).end();
      },
      options.remarks);
  Append(guarded, RecognizeReductions(sdfg, nests, options.float_mode));
  if (options.float_mode == FloatMode::kRelaxed)
    SplitSumsOfProducts(sdfg, nests);
  // A part is rewritten again if it takes too much memory.
  std::vector<Remark> said;
  const auto rewrite_part = [&](LoopRun part) {
    std::erase_if(said, [&](const Remark& remark) {
      return std::ranges::count(part.nests, remark.location, &Nest::location) >
             0;
    });
    part.guarded = guarded;
    const size_t mark = options.remarks.Mark();
    absl::StatusOr<Body> body = rewrite(part);
    Append(said, options.remarks.TakeSince(mark));
    return body;
  };
  ASSIGN_OR_RETURN(Body body,
                   RewriteInLimitedScratch(sdfg, nests, expansions,
                                           ContainersOf(MapNode({}, run)),
                                           run.front().location, rewrite_part));
  for (const Remark& remark : said) options.remarks.Add(remark);
  if (options.remarks.wants_all()) {
    RemarkOnObstacles(sdfg, {nests, loops, expansions}, said, options);
  }
  return body;
}

// The dimension that `plan` runs innermost for the nest at `location`.
std::optional<Dimension> InnermostLoop(const LoopRun& run, const LoopPlan& plan,
                                       const SourceLocation& location,
                                       const PlannedLoop* around) {
  if (!plan.loops.empty()) around = &plan.loops.back();
  for (const LoopPlan& child : plan.children) {
    if (auto found = InnermostLoop(run, child, location, around)) return found;
  }
  if (!plan.nest || !around || run.nests[*plan.nest].location != location)
    return std::nullopt;
  for (const Dimension& dimension : run.nests[*plan.nest].dimensions) {
    if (around->ValueFor(*plan.nest) == dimension.iterator) return dimension;
  }
  return std::nullopt;
}

absl::StatusOr<Body> SearchRun(Sdfg& sdfg, const LoopRun& run,
                               const ScheduleOptions& options) {
  const Remarks& remarks = options.remarks;
  const size_t start = remarks.Mark();
  LoopPlan plan;
  const auto attempt = [&](Tiles tiles) -> absl::StatusOr<Body> {
    remarks.TakeSince(start);
    ASSIGN_OR_RETURN(plan, SearchPlan(sdfg, run.nests, options, tiles));
    return ApplyPlan(sdfg, run.nests, plan, run.scratch, options.float_mode,
                     remarks);
  };
  absl::StatusOr<Body> body = attempt(Tiles::kOfProducts);
  // Blocks of a product may not keep the order of a strict sum.
  if (!body.ok()) body = attempt(Tiles::kOfBands);
  if (!body.ok()) {
    const absl::Status reason = body.status();
    body = attempt(Tiles::kNone);
    if (body.ok()) remarks.Refused(run.location, At("not tiled", reason));
  }
  RETURN_IF_ERROR(body.status());
  Scalarize(sdfg, run.scratch, *body);
  const size_t mark = remarks.Mark();
  VectorizeMaps(sdfg, *body, options.target, options.float_mode, remarks);
  for (Remark& remark : remarks.TakeSince(mark)) {
    const auto loop = InnermostLoop(run, plan, remark.location, nullptr);
    if (loop && remark.topic == Topic::kVectorized &&
        remark.outcome == Outcome::kDone) {
      remark.text = Say(remark.text, " along ", SourceName(*loop));
    }
    remarks.Add(std::move(remark));
  }
  StoreOnlyChanges(run.guarded, *body);
  return body;
}

absl::StatusOr<Body> OptimizeRun(Sdfg& sdfg, const LoopRun& run,
                                 const ScheduleOptions& options) {
  if (run.nests.empty()) return Body();
  const std::optional<WholeProduct> product =
      FindWholeProduct(sdfg, run, options);
  if (!product) return SearchRun(sdfg, run, options);
  const size_t start = options.remarks.Mark();
  absl::StatusOr<Body> kernel =
      ScheduleContraction(sdfg, product->contraction, product->ends, options);
  if (!kernel.ok()) {
    options.remarks.TakeSince(start);
    return SearchRun(sdfg, run, options);
  }
  ASSIGN_OR_RETURN(Body body, OptimizeRun(sdfg, product->before, options));
  Append(body, *std::move(kernel));
  ASSIGN_OR_RETURN(Body rest, OptimizeRun(sdfg, product->after, options));
  Append(body, std::move(rest));
  return body;
}

}  // namespace

void OptimizeLoops(Sdfg& sdfg, const ScheduleOptions& options) {
  RewriteLoopRuns(sdfg, options, [&](const LoopRun& run) {
    return OptimizeRun(sdfg, run, options);
  });
}

void RewriteLoopRuns(Sdfg& sdfg, const ScheduleOptions& options,
                     RunRewriter rewrite) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t begin = 0, end = 0; begin < sdfg.body.size();
       begin = std::max(end, begin + 1)) {
    bool has_loop = false;
    size_t tasklets = 0;
    for (end = begin;
         end < sdfg.body.size() && IsPlainControlFlow(sdfg.body[end]); ++end) {
      tasklets += CountTasklets(sdfg.body[end]);
      if (end > begin && tasklets > kTaskletsPerRun) break;
      ForEachNode(sdfg.body[end], [&](const Node& node) {
        has_loop = has_loop || node.As<Loop>();
      });
    }
    if (!has_loop) continue;
    const size_t mark = options.remarks.Mark();
    absl::StatusOr<Body> body =
        RewriteRun(sdfg, usage, begin, end, options, rewrite);
    if (!body.ok()) {
      options.remarks.TakeSince(mark);
      options.remarks.Refused(sdfg.body[begin].location, body.status());
      for (size_t i = begin; i < end; ++i) {
        for (const SourceLocation& location : SourcesOf(sdfg.body[i])) {
          options.remarks.Missed(
              Topic::kNote, location,
              "the optimizer gave up: ", body.status().message());
        }
      }
      continue;
    }
    for (size_t i = begin; i < end; ++i) edits.Erase(i);
    edits.Replace(begin, *std::move(body));
  }
  std::move(edits).Apply();
  sdfg.RemoveUnusedContainers();  // Those of plans that were given up.
}

}  // namespace polyloom
