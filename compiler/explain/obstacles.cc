#include "compiler/explain/obstacles.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/explain/achievements.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/nest.h"
#include "passes/polyhedral/plan_parts.h"
#include "sdfg/traverse.h"

namespace polyloom::explain {
namespace {

// The loop search weighs threads in cycles. It never finds this many operations
// too few, so beyond them the reason is another.
constexpr double kAmpleWork = 1e8;

class Inquiry {
 public:
  Inquiry(Aspect aspect, const Subjects& subjects, const Subject& subject,
          const Placement& placement)
      : aspect_(aspect),
        subjects_(subjects),
        subject_(subject),
        placement_(placement),
        sdfg_(subjects.trace.optimized),
        tasklet_(*placement.tasklet()),
        loops_(subject.IsInSourceLoop() && subject.main->loops
                   ? &*subject.main->loops
                   : nullptr) {}

  std::vector<Finding> Run() && {
    if (!subjects_.settings.optimize) {
      Because("optimization is off");
    } else if (placement_.levels.empty()) {
      Because("it is in no loop");
    } else if (WasRefused()) {
      return std::move(reasons_);
    } else if (aspect_ == Aspect::kTiled) {
      Tiles();
    } else if (aspect_ == Aspect::kVectorized) {
      Vectors();
    } else {
      Threads();
    }
    return std::move(reasons_);
  }

 private:
  template <typename... Pieces>
  void Because(const Pieces&... pieces) {
    reasons_.push_back({aspect_, false, Say(pieces...)});
  }

  // Returns whether the source loop at `depth` has one.
  bool BlameDependence(size_t depth) {
    const std::string& dependence = (*loops_)[depth].dependence;
    if (dependence.empty()) return false;
    Because(dependence);
    return reasons_.back().is_dependence = true;
  }

  bool WasRefused() {
    const bool is_untouched =
        std::ranges::all_of(placement_.levels, [](const Level& level) {
          return level.dimension.schedule == Schedule::kSequential ||
                 level.trips <= 1;
        });
    for (const Refusal* refusal : subjects_.RefusalsOf(subject_)) {
      std::string_view reason = refusal->reason;
      // The GPU's remark says less than the dependences do.
      const bool is_about_threads = reason.starts_with("it runs in one thread");
      if (absl::ConsumePrefix(&reason, "not tiled: ")
              ? aspect_ == Aspect::kTiled
              : is_untouched && !is_about_threads) {
        Because("the optimizer gave up: ", reason);
        return true;
      }
    }
    return false;
  }

  void Tiles() {
    if (loops_ == nullptr) {
      const bool reduces =
          std::ranges::any_of(subject_.placements, [&](const Placement* other) {
            return other->Nest() == placement_.Nest() &&
                   other->tasklet() != nullptr &&
                   other->tasklet()->output.reduction;
          });
      return Because(reduces ? "it reduces one result or one vector at a time"
                             : "it has no reduction to keep in registers");
    }
    if (loops_->size() < 2) return Because("it is in only one loop");
    if (!ReusesElements()) return Because("it uses each element only once");
    const auto against = std::ranges::find_if(
        *loops_, [](const auto& loop) { return !loop.against_tiles.empty(); });
    if (against != loops_->end()) {
      Because("rectangular tiles would reverse a dependence: ",
              against->against_tiles);
      reasons_.back().is_dependence = true;
    }
    if (subjects_.settings.on_gpu) {
      Because("on a GPU, tiles are only for large products");
    } else if (loops_->front().dependence.empty()) {
      Because(
          "tiles are for large matrix products, and for loops that all "
          "carry dependences");
    } else {
      Because("the search found no ", reasons_.empty() ? "" : "skewed ",
              "tiles that pay");
    }
  }

  // Whether two iterations of the source may touch one element of an array.
  bool ReusesElements() const {
    const Placement& source = subject_.main->source;
    std::vector<Memlet> memlets = ReadsOf(source.tasklet()->value);
    memlets.push_back(source.tasklet()->output);
    return std::ranges::any_of(memlets, [&](const Memlet& memlet) {
      const auto has_own_axis = [&](const Level& level) {
        return std::ranges::any_of(memlet.subscripts, [&](const SymInt& index) {
          return Coefficient(index, level.dimension.iterator.name)
                         .value_or(0) != 0 &&
                 std::ranges::count_if(source.levels, [&](const Level& other) {
                   return Uses(index, other.dimension.iterator.name);
                 }) == 1;
        });
      };
      const auto is_neighbour = [&](const Memlet& other) {
        return other.container == memlet.container &&
               other.subscripts != memlet.subscripts;
      };
      return !memlet.subscripts.empty() &&
             (!std::ranges::all_of(source.levels, has_own_axis) ||
              std::ranges::any_of(memlets, is_neighbour));
    });
  }

  void Vectors() {
    if (subjects_.settings.on_gpu) {
      return Because("each thread loads and stores single elements");
    }
    const Level& inner = placement_.levels.back();
    const bool is_ordered_sum =
        subjects_.settings.float_mode == FloatMode::kStrict &&
        tasklet_.output.reduction && IsFloat(tasklet_.value.dtype()) &&
        !Uses(tasklet_.output, inner.dimension);
    if (is_ordered_sum)
      Because("strict floating point keeps the order of a reduction");
    if (inner.IsOrdered() && loops_ != nullptr) {
      const std::optional<size_t> depth =
          SourceLoopOf(subjects_, subject_, placement_, inner);
      if (depth && BlameDependence(*depth)) return;
      for (size_t i = loops_->size(); !depth && i-- > 0;) {
        if (BlameDependence(i)) return;
      }
    }
    if (is_ordered_sum) return;
    if (inner.IsOrdered()) return Because("its innermost loop runs in order");
    if (placement_.has_index_from_data) {
      return Because(
          "it takes an index from data, and such loops are left to "
          "the C compiler");
    }
    const Node& parent = *placement_.ancestors.back();
    if (const auto* branch = parent.As<Branch>()) {
      return Because("it runs under a condition",
                     DependsOnData(branch->condition) ? " on data" : "");
    }
    if (!std::ranges::all_of(*BodiesOf(parent).front(), [](const Node& node) {
          return node.As<Tasklet>() != nullptr;
        })) {
      return Because("its innermost loop also holds a branch or another loop");
    }
    const int64_t lanes =
        subjects_.settings.target.Lanes(tasklet_.value.dtype());
    if (inner.trips < static_cast<double>(lanes)) {
      return Because("its innermost loop has ", About(inner.trips),
                     " iterations, too few for ", lanes, " lanes");
    }
    if (loops_ == nullptr) return Because("it is left to the C compiler");
    Because("the cost model finds vectors no faster", WhatCosts(inner));
  }

  std::string WhatCosts(const Level& inner) const {
    if (const std::optional<ScalarOp> function = LibraryFunction(tasklet_)) {
      return absl::StrCat(", as ", Name(*function), " is called for each lane");
    }
    std::vector<Memlet> memlets = ReadsOf(tasklet_.value);
    memlets.insert(memlets.begin(), tasklet_.output);
    for (const Memlet& memlet : memlets) {
      const int64_t stride = Stride(sdfg_, memlet, inner.dimension).value_or(2);
      const Container& array = sdfg_[memlet.container];
      if (stride != 0 && stride != 1 &&
          std::ranges::count(subjects_.trace.source.containers(), array.name,
                             &Container::name) > 0) {
        return absl::StrCat(", as the innermost loop goes through ", array.name,
                            stride == -1 ? " backwards" : " in jumps");
      }
    }
    return "";
  }

  void Threads() {
    if (loops_ != nullptr) return ThreadsInSourceLoops();
    const Level& outer = placement_.levels.front();
    double work = 0;
    for (const Placement& other : subjects_.placements) {
      if (other.Nest() == placement_.Nest()) work += other.work;
    }
    if (ParallelIfWorthwhile(static_cast<int64_t>(std::min(work, 1e18))) ==
        Schedule::kSequential) {
      // Without the counts, the reasons of several nests are one.
      Because("too little work for threads",
              subject_.steps.size() > 1
                  ? ""
                  : absl::StrCat(": ", About(work), " operations"));
    } else if (outer.IsOrdered()) {
      Because("its outermost loop runs in order");
    } else if (tasklet_.output.reduction && DepthOfOutput(placement_) == 0 &&
               !Uses(tasklet_.output, outer.dimension)) {
      Because(
          "its iterations accumulate into the same results, and that is "
          "not split among threads");
    } else {
      Because("its loops were not cut into tasks, at ", About(work),
              " operations");
    }
  }

  void ThreadsInSourceLoops() {
    size_t depth = 0;
    while (depth < loops_->size() && BlameDependence(depth)) ++depth;
    if (depth == loops_->size()) return;
    const double work = (*loops_)[depth].work;
    const std::string& name = subject_.main->LoopName(depth);
    if (work >= kAmpleWork) {
      return Because("loop ", name,
                     " is independent, but the search found no plan that "
                     "gains from threads");
    }
    Because("loop ", name,
            " is independent, but too little work for threads: ", About(work),
            " operations", depth > 0 ? " at a time" : "");
  }

  const Aspect aspect_;
  const Subjects& subjects_;
  const Subject& subject_;
  const Placement& placement_;
  const Sdfg& sdfg_;
  const Tasklet& tasklet_;
  // Null unless isl has analysed the source's loops.
  const std::vector<SourceLoop>* loops_;
  std::vector<Finding> reasons_;
};

}  // namespace

std::vector<Finding> Obstacles(Aspect aspect, const Subjects& subjects,
                               const Subject& subject,
                               const Placement& placement) {
  return Inquiry(aspect, subjects, subject, placement).Run();
}

}  // namespace polyloom::explain
