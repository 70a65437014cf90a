#include "passes/polyhedral/isl_schedule.h"

#include <algorithm>
#include <cstddef>
#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "isl/ast_build.h"
#include "isl/schedule.h"
#include "isl/schedule_node.h"
#include "isl/union_map.h"
#include "sdfg/support/status.h"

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

// isl may generate a marked node more than once. Each copy gets locals of its
// own, so no two may share an iteration of the loops around them.
class ScopeCopies {
 public:
  isl::ast_build Watch(isl::ast_build build) {
    const auto note = [](isl_id* mark, isl_ast_build* at, void* self) {
      auto& copies = static_cast<ScopeCopies*>(self)->copies_;
      isl_union_set* points =
          isl_union_map_domain(isl_ast_build_get_schedule(at));
      if (points == nullptr) return isl_stat_error;
      copies[NumberIn(isl::manage_copy(mark))].push_back(isl::manage(points));
      return isl_stat_ok;
    };
    return isl::manage(
        isl_ast_build_set_before_each_mark(build.release(), note, this));
  }

  bool AreApart(const std::vector<Piece>& pieces,
                const std::vector<const ScheduleNode*>& marked) const {
    for (const auto& [mark, copies] : copies_) {
      if (copies.size() < 2) continue;
      const ScheduleNode& scope = *marked[mark];
      isl::union_set taken = isl::union_set::empty(copies[0].ctx());
      for (const isl::union_set& copy : copies) {
        isl::union_set iterations = isl::union_set::empty(copy.ctx());
        const isl::set_list statements = copy.set_list();
        for (int i = 0; i < static_cast<int>(statements.size()); ++i) {
          const isl::id id =
              isl::manage(isl_set_get_tuple_id(statements.at(i).get()));
          if (id.name().front() != 's') return false;
          const isl::map loops = OuterLoops(pieces[NumberIn(id)], scope.depth);
          iterations = iterations.unite(
              statements.at(i).apply(loops.set_domain_tuple(id)));
        }
        if (!taken.is_disjoint(iterations)) return false;
        taken = taken.unite(iterations);
      }
    }
    return true;
  }

 private:
  std::map<size_t, std::vector<isl::union_set>> copies_;  // By mark.
};

}  // namespace

IslSchedule ToIslSchedule(IslContext& isl, const ScheduleTree& tree) {
  return ScheduleBuilder(isl, tree.pieces).Run(tree.root);
}

absl::StatusOr<isl::ast_node> BuildAst(const isl::ast_build& build,
                                       const IslSchedule& schedule,
                                       const ScheduleTree& tree) {
  ScopeCopies copies;
  isl::ast_node ast = copies.Watch(build).node_from(schedule.schedule);
  if (copies.AreApart(tree.pieces, schedule.marked)) return ast;
  return Unsupported("isl split the scope of a local");
}

size_t NumberIn(const isl::id& id) {
  size_t number = 0;
  CHECK(absl::SimpleAtoi(id.name().substr(1), &number));
  return number;
}

}  // namespace polyloom
