#include "passes/polyhedral/isl_schedule.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isl/schedule.h"
#include "isl/schedule_node.h"

namespace polyloom {
namespace {

constexpr char kTaskMark[] = "task";

class ScheduleBuilder {
 public:
  ScheduleBuilder(IslContext& isl, const std::vector<Piece>& pieces)
      : isl_(isl), pieces_(pieces) {}

  IslSchedule Run(const ScheduleNode& root) && {
    const isl::schedule schedule = GroupTasks(Build(root, false));
    return {schedule, std::move(marked_)};
  }

 private:
  bool IsParallel(const ScheduleNode& node) const {
    return node.is_loop &&
           IsThreaded(pieces_[node.begin].loops[node.depth]->schedule);
  }

  // Where the statements' last fronts differ, one loop for all has a piecewise
  // bound that takes isl seconds to find. It cannot be split around a scope.
  bool IsWavefront(const ScheduleNode& loop) const {
    return !IsParallel(loop) && IsParallel(loop.children.front()) &&
           !HasScopes(loop.children.front());
  }

  static bool HasScopes(const ScheduleNode& node) {
    return !node.scopes.empty() ||
           std::ranges::any_of(node.children, HasScopes);
  }

  // From the leaves up.
  isl::schedule Build(const ScheduleNode& node, bool parent_is_parallel) {
    const bool is_parallel = IsParallel(node);
    isl::schedule schedule = node.children.empty()
                                 ? Leaf(node.begin)
                                 : Build(node.children.front(), is_parallel);
    for (size_t i = 1; i < node.children.size(); ++i) {
      const isl::schedule next = Build(node.children[i], false);
      schedule =
          isl::manage(isl_schedule_sequence(schedule.release(), next.copy()));
    }
    if (node.is_loop) {
      const auto band = Top(schedule)
                            .insert_partial_schedule(LoopValue(node))
                            .as<isl::schedule_node_band>();
      // Pieces are peeled already, so isl is not to split a loop any further.
      schedule = (IsWavefront(node) ? band : band.member_set_ast_loop_atomic(0))
                     .schedule();
    }
    if (!node.scopes.empty()) {
      schedule = Top(schedule).insert_mark(Id("m", marked_.size())).schedule();
      marked_.push_back(&node);
    }
    if (parent_is_parallel && !is_parallel && node.end - node.begin > 1) {
      schedule = Top(schedule).insert_mark(isl_.Id(kTaskMark)).schedule();
    }
    return schedule;
  }

  // Shows the parallel loops all that is inside them as one statement. They
  // then come out as one perfect nest, with the choice between full and partial
  // tiles inside, and threads can share all their iterations evenly.
  isl::schedule GroupTasks(const isl::schedule& schedule) const {
    size_t groups = 0;
    const auto group = [&](isl::schedule_node node) {
      if (!node.isa<isl::schedule_node_mark>() ||
          isl::manage(isl_schedule_node_mark_get_id(node.get())).name() !=
              kTaskMark) {
        return node;
      }
      return isl::manage(
          isl_schedule_node_group(isl_schedule_node_delete(node.release()),
                                  Id("g", groups++).release()));
    };
    return schedule.root().map_descendant_bottom_up(group).schedule();
  }

  static isl::schedule_node Top(const isl::schedule& schedule) {
    return schedule.root().child(0);
  }

  isl::id Id(std::string_view letter, size_t number) const {
    return isl_.Id(absl::StrCat(letter, number));
  }

  isl::schedule Leaf(size_t piece) const {
    return isl::schedule::from_domain(isl::manage(isl_set_set_tuple_id(
        pieces_[piece].points.copy(), Id("s", piece).release())));
  }

  isl::multi_union_pw_aff LoopValue(const ScheduleNode& node) const {
    std::optional<isl::union_pw_aff> value;
    for (size_t i = node.begin; i < node.end; ++i) {
      const isl::union_pw_aff part = isl::manage(
          isl_pw_aff_set_tuple_id(pieces_[i].loop_values[node.depth].copy(),
                                  isl_dim_in, Id("s", i).release()));
      value = value ? value->union_add(part) : part;
    }
    return *value;
  }

  IslContext& isl_;
  const std::vector<Piece>& pieces_;
  std::vector<const ScheduleNode*> marked_;
};

}  // namespace

IslSchedule ToIslSchedule(IslContext& isl, const ScheduleTree& tree) {
  return ScheduleBuilder(isl, tree.pieces).Run(tree.root);
}

}  // namespace polyloom
