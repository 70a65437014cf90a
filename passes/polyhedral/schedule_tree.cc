#include "passes/polyhedral/schedule_tree.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isl/aff.h"
#include "isl/map.h"
#include "passes/polyhedral/dependences.h"

namespace polyloom {
namespace {

bool Contains(const ScheduleNode& node, size_t piece) {
  return node.begin <= piece && piece < node.end;
}

// Evaluates a plan's filters and loops on the nests' domains.
class PlanReader {
 public:
  PlanReader(IslContext& isl, absl::Span<const Nest> nests,
             absl::Span<const isl::set> domains)
      : isl_(isl), nests_(nests), domains_(domains) {}

  absl::StatusOr<ScheduleTree> Read(const LoopPlan& plan) && {
    ASSIGN_OR_RETURN(ScheduleNode root, ReadNode(plan, {}));
    for (size_t nest = 0; nest < nests_.size(); ++nest) {
      RETURN_IF_ERROR(CheckPartition(nest));
    }
    return ScheduleTree{std::move(pieces_), std::move(root)};
  }

 private:
  // Subtrees without points are left out.
  absl::StatusOr<ScheduleNode> ReadNode(const LoopPlan& plan,
                                        const Predicate& outer_filter) {
    const Predicate filter = outer_filter && plan.filter;
    for (const PlannedLoop& loop : plan.loops) loops_.push_back(&loop);
    ScheduleNode node{.depth = static_cast<int>(loops_.size()),
                      .begin = pieces_.size()};
    if (plan.nest) RETURN_IF_ERROR(AddPiece(plan, filter));
    for (const LoopPlan& child_plan : plan.children) {
      ASSIGN_OR_RETURN(ScheduleNode child, ReadNode(child_plan, filter));
      if (child.begin != child.end) node.children.push_back(std::move(child));
    }
    node.end = pieces_.size();
    for (size_t i = 0; i < plan.loops.size(); ++i) {
      loops_.pop_back();
      ScheduleNode loop{.is_loop = true,
                        .depth = node.depth - 1,
                        .begin = node.begin,
                        .end = node.end};
      loop.children.push_back(std::move(node));
      node = std::move(loop);
    }
    return node;
  }

  absl::Status AddPiece(const LoopPlan& leaf, const Predicate& filter) {
    if (filter.never()) return absl::OkStatus();
    const size_t nest = *leaf.nest;
    const Dimensions& dimensions = nests_[nest].dimensions;
    bool exact = true;
    Piece piece{nest,
                isl_.Restrict(domains_[nest], filter, dimensions, &exact),
                {},
                loops_,
                std::vector<bool>(loops_.size()),
                leaf.kernel,
                leaf.is_hint};
    if (!exact) {
      return Unsupported("the filter ", filter.ToString(), " is not affine");
    }
    for (const PlannedLoop* loop : loops_) {
      const std::optional<isl::pw_aff> value =
          isl_.Function(loop->ValueFor(nest), piece.points.space(), dimensions);
      if (!value) return Unsupported("loop ", loop->name, " is not affine");
      piece.loop_values.push_back(*value);
    }
    if (!piece.points.is_empty()) pieces_.push_back(std::move(piece));
    return absl::OkStatus();
  }

  absl::Status CheckPartition(size_t nest) const {
    isl::set missing = domains_[nest];
    for (const Piece& piece : pieces_) {
      if (piece.nest != nest || piece.is_hint) continue;
      if (!piece.points.is_subset(missing)) {
        return Invalid("the plan runs some points of nest ", nest, " twice");
      }
      missing = missing.subtract(piece.points);
    }
    if (missing.is_empty()) return absl::OkStatus();
    return Invalid("the plan leaves out some points of nest ", nest);
  }

  IslContext& isl_;
  absl::Span<const Nest> nests_;
  absl::Span<const isl::set> domains_;
  std::vector<const PlannedLoop*> loops_;
  std::vector<Piece> pieces_;
};

// Walks down the tree with the dependences that no outer node has satisfied.
// Here their source and sink are pieces, not nests.
class PlanChecker {
 public:
  PlanChecker(IslContext& isl, const Sdfg& sdfg, absl::Span<const Nest> nests,
              FloatMode float_mode, std::vector<Piece>& pieces)
      : isl_(isl),
        sdfg_(sdfg),
        nests_(nests),
        float_mode_(float_mode),
        pieces_(pieces) {}

  absl::Status Check(ScheduleNode& node, std::vector<Dependence> open,
                     std::vector<ContainerId> scratch) {
    std::vector<ContainerId> crossing;
    if (node.is_loop) {
      RETURN_IF_ERROR(CheckLoop(node, open, crossing));
    } else {
      RETURN_IF_ERROR(CheckSequence(node, open, crossing));
    }
    std::erase_if(scratch, [&](ContainerId id) {
      const bool ends_here = node.children.empty() ||
                             std::ranges::find(crossing, id) != crossing.end();
      if (ends_here) AddScope(node, id);
      return ends_here;
    });
    for (ScheduleNode& child : node.children) {
      std::vector<Dependence> inside = open;
      std::erase_if(inside, [&](const Dependence& dependence) {
        return !Contains(child, dependence.source) ||
               !Contains(child, dependence.sink);
      });
      RETURN_IF_ERROR(Check(child, std::move(inside), scratch));
    }
    return absl::OkStatus();
  }

 private:
  absl::Status Violation(std::string_view what,
                         const Dependence& dependence) const {
    return Invalid(what, " a dependence through ",
                   sdfg_[dependence.container].name);
  }

  // Leaves in `open` the pairs that meet in one iteration.
  absl::Status CheckLoop(const ScheduleNode& node,
                         std::vector<Dependence>& open,
                         std::vector<ContainerId>& crossing) {
    const PlannedLoop& loop = *pieces_[node.begin].loops[node.depth];
    const std::string name = absl::StrCat("loop ", loop.name);
    for (Dependence& dependence : open) {
      const isl::pw_aff& from =
          pieces_[dependence.source].loop_values[node.depth];
      const isl::pw_aff& to = pieces_[dependence.sink].loop_values[node.depth];
      const auto pairs_where = [&](Comparison order) {
        return dependence.Where(order, from, to);
      };
      const bool goes_back = !pairs_where(isl_pw_aff_gt_map).is_empty();
      if (goes_back && !dependence.MayReorder(float_mode_)) {
        return Violation(name + " reverses", dependence);
      }
      if (!goes_back && pairs_where(isl_pw_aff_lt_map).is_empty()) continue;

      const bool may_carry = loop.schedule == Schedule::kSequential ||
                             loop.schedule == Schedule::kUnrolled ||
                             (loop.schedule == Schedule::kVector &&
                              dependence.MayReorder(float_mode_));
      if (!may_carry) {
        return Violation(
            absl::StrCat(Name(loop.schedule), " ", name, " carries"),
            dependence);
      }
      if (!dependence.is_reduction) {
        for (size_t i = node.begin; i < node.end; ++i) {
          pieces_[i].loop_is_ordered[node.depth] = true;
        }
      }
      crossing.push_back(dependence.container);
      dependence.pairs = pairs_where(isl_pw_aff_eq_map);
    }
    std::erase_if(open, [](const Dependence& d) { return d.pairs.is_empty(); });
    return absl::OkStatus();
  }

  absl::Status CheckSequence(const ScheduleNode& node,
                             const std::vector<Dependence>& open,
                             std::vector<ContainerId>& crossing) const {
    for (const Dependence& dependence : open) {
      const auto holds_both = [&](const ScheduleNode& child) {
        return Contains(child, dependence.source) &&
               Contains(child, dependence.sink);
      };
      if (std::ranges::any_of(node.children, holds_both)) continue;
      const bool is_left_to_kernel = dependence.is_reduction &&
                                     dependence.source == dependence.sink &&
                                     pieces_[dependence.source].kernel;
      if (dependence.source >= dependence.sink && !is_left_to_kernel &&
          !dependence.MayReorder(float_mode_)) {
        return Violation("the order of statements breaks", dependence);
      }
      crossing.push_back(dependence.container);
    }
    return absl::OkStatus();
  }

  void AddScope(ScheduleNode& node, ContainerId id) {
    std::optional<isl::map> footprint;  // From the outer loops to elements.
    for (size_t i = node.begin; i < node.end; ++i) {
      const Piece& piece = pieces_[i];
      if (piece.is_hint) continue;
      const Nest& nest = nests_[piece.nest];
      for (const Memlet& memlet : nest.Memlets()) {
        if (memlet.container != id) continue;
        const isl::map touched =
            OuterLoops(piece, node.depth)
                .reverse()
                .apply_range(AccessRelation(isl_, nest, piece.points, memlet));
        footprint = footprint ? footprint->unite(touched) : touched;
      }
    }
    if (!footprint) return;
    footprint = footprint->coalesce();
    Scope scope{id};
    const int rank = sdfg_[id].rank();
    for (int axis = 0; axis < rank; ++axis) {
      isl_map* along = isl_map_project_out(footprint->copy(), isl_dim_out,
                                           axis + 1, rank - axis - 1);
      along = isl_map_project_out(along, isl_dim_out, 0, axis);
      scope.varies.push_back(!isl::manage(along).is_single_valued());
    }
    node.scopes.push_back(std::move(scope));
  }

  IslContext& isl_;
  const Sdfg& sdfg_;
  absl::Span<const Nest> nests_;
  FloatMode float_mode_;
  std::vector<Piece>& pieces_;
};

// Leaves isl one point for each call of the piece's kernel.
void CollapseToCalls(Piece& piece) {
  piece.points = OuterLoops(piece, piece.loops.size()).range().coalesce();
  const isl::multi_aff coordinates =
      piece.points.space().identity_multi_aff_on_domain();
  for (int i = 0; i < std::ssize(piece.loops); ++i)
    piece.loop_values[i] = coordinates.at(i);
}

}  // namespace

isl::map OuterLoops(const Piece& piece, size_t depth) {
  isl::map outer = isl::manage(isl_map_from_domain(piece.points.copy()));
  for (size_t i = 0; i < depth; ++i) {
    outer = isl::manage(isl_map_flat_range_product(
        outer.release(), piece.loop_values[i].as_map().release()));
  }
  return outer;
}

absl::StatusOr<ScheduleTree> CheckPlan(IslContext& isl, const Sdfg& sdfg,
                                       absl::Span<const Nest> nests,
                                       const LoopPlan& plan,
                                       absl::Span<const ContainerId> scratch,
                                       FloatMode float_mode, Promise promise) {
  const std::vector<isl::set> domains = Domains(isl, nests);
  ASSIGN_OR_RETURN(ScheduleTree tree,
                   PlanReader(isl, nests, domains).Read(plan));
  if (tree.pieces.empty()) return tree;
  std::vector<Part> parts;
  parts.reserve(tree.pieces.size());
  for (const Piece& piece : tree.pieces) {
    parts.push_back({piece.is_hint ? nests.size() : piece.nest, piece.points});
  }
  RETURN_IF_ERROR(
      PlanChecker(isl, sdfg, nests, float_mode, tree.pieces)
          .Check(tree.root,
                 BetweenParts(FindDependences(isl, nests, domains, promise),
                              parts),
                 {scratch.begin(), scratch.end()}));
  for (Piece& piece : tree.pieces) {
    if (piece.kernel) CollapseToCalls(piece);
  }
  return tree;
}

}  // namespace polyloom
