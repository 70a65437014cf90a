#include "passes/polyhedral/dependence_graph.h"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "isl/aff.h"
#include "isl/map.h"
#include "isl/schedule.h"
#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {

namespace {

// The scheduler's operations are on much larger numbers than the others.
constexpr uint64_t kSchedulerQuota = 50'000;

}  // namespace

struct DependenceGraph::Shared {
  IslContext isl;
  absl::Span<const Nest> nests;
  FloatMode float_mode = FloatMode::kRelaxed;
  std::vector<isl::set> domains;

  // Gives `question` a quota of its own.
  template <typename Answer, typename Question>
  Answer Ask(Answer safe, Question question) {
    isl.RenewQuota();
    try {
      return question();
    } catch (const isl::exception&) {
      ThrowIfCancelled();
      return safe;
    }
  }

  isl::set Points(const Member& member) {
    return isl.Restrict(domains[member.nest], member.filter,
                        nests[member.nest].dimensions);
  }

  std::vector<isl::pw_aff> Functions(const std::vector<Member>& members,
                                     const LoopValues& loop) {
    std::vector<isl::pw_aff> functions;
    functions.reserve(members.size());
    for (const Member& member : members) {
      functions.push_back(isl.AffineFunction(loop.at(member.nest),
                                             domains[member.nest].space(),
                                             nests[member.nest].dimensions));
    }
    return functions;
  }
};

// Here the source and the sink of a dependence are positions of members.
struct DependenceGraph::Edges {
  std::shared_ptr<Shared> owner;  // Frees the context after the maps.
  std::vector<Dependence> list;
};

absl::StatusOr<DependenceGraph> DependenceGraph::Of(
    absl::Span<const Nest> nests, FloatMode float_mode) {
  DependenceGraph graph;
  const auto shared = graph.shared_ = std::make_shared<Shared>();
  shared->nests = nests;
  shared->float_mode = float_mode;
  for (size_t i = 0; i < nests.size(); ++i) graph.members_.push_back({i, {}});
  return CatchIsl([&]() -> absl::StatusOr<DependenceGraph> {
    shared->domains = Domains(shared->isl, nests);
    graph.edges_ = std::make_shared<Edges>(
        shared, FindDependences(shared->isl, nests, shared->domains));
    return graph;
  });
}

std::vector<DependenceGraph> DependenceGraph::Components() const {
  const size_t count = members_.size();
  std::vector<std::vector<bool>> reaches(count, std::vector<bool>(count));
  for (size_t i = 0; i < count; ++i) reaches[i][i] = true;
  for (const Dependence& edge : edges_->list) {
    if (!edge.MayReorder(shared_->float_mode))
      reaches[edge.source][edge.sink] = true;
  }
  for (size_t via = 0; via < count; ++via) {
    for (std::vector<bool>& from : reaches) {
      for (size_t to = 0; from[via] && to < count; ++to) {
        from[to] = from[to] || reaches[via][to];
      }
    }
  }

  std::vector<DependenceGraph> components;
  std::vector<bool> done(count);
  const auto is_ready = [&](size_t member) {
    for (size_t other = 0; other < count; ++other) {
      if (!done[other] && reaches[other][member] && !reaches[member][other]) {
        return false;
      }
    }
    return !done[member];
  };
  while (std::ranges::count(done, false) > 0) {
    size_t next = 0;
    while (!is_ready(next)) ++next;
    components.push_back(Select([&](const Member& member) {
      const size_t i = &member - members_.data();
      const bool belongs = reaches[next][i] && reaches[i][next];
      if (belongs) done[i] = true;
      return belongs;
    }));
  }
  return components;
}

DependenceGraph DependenceGraph::Select(
    absl::FunctionRef<bool(const Member&)> keep) const {
  DependenceGraph part;
  part.shared_ = shared_;
  std::vector<std::optional<size_t>> positions(members_.size());
  for (size_t i = 0; i < members_.size(); ++i) {
    if (!keep(members_[i])) continue;
    positions[i] = part.members_.size();
    part.members_.push_back(members_[i]);
  }
  auto edges = std::make_shared<Edges>(shared_);
  for (const Dependence& edge : edges_->list) {
    if (!positions[edge.source] || !positions[edge.sink]) continue;
    Dependence& kept = edges->list.emplace_back(edge);
    kept.source = *positions[edge.source];
    kept.sink = *positions[edge.sink];
  }
  part.edges_ = std::move(edges);
  return part;
}

DependenceGraph DependenceGraph::Split(
    size_t position, absl::Span<const Predicate> parts) const {
  return shared_->Ask(*this, [&] {
    DependenceGraph split = *this;
    split.members_.clear();
    std::vector<Part> origins;
    for (size_t i = 0; i < members_.size(); ++i) {
      const Predicate whole;
      for (const Predicate& part :
           i == position ? parts : absl::MakeSpan(&whole, 1)) {
        const Member member{members_[i].nest, members_[i].filter && part};
        const isl::set points = shared_->Points(member);
        if (points.is_empty()) continue;
        split.members_.push_back(member);
        origins.push_back({i, points});
      }
    }
    split.edges_ =
        std::make_shared<Edges>(shared_, BetweenParts(edges_->list, origins));
    return split;
  });
}

Carries DependenceGraph::Test(const LoopValues& loop) const {
  return shared_->Ask(Carries::kIllegal, [&] {
    const std::vector<isl::pw_aff> values = shared_->Functions(members_, loop);
    Carries worst = Carries::kNothing;
    for (const Dependence& edge : edges_->list) {
      const auto any = [&](Comparison order) {
        return !edge.Where(order, values[edge.source], values[edge.sink])
                    .is_empty();
      };
      if (edge.MayReorder(shared_->float_mode)) {
        if (worst == Carries::kNothing &&
            (any(isl_pw_aff_lt_map) || any(isl_pw_aff_gt_map))) {
          worst = Carries::kReductions;
        }
      } else if (any(isl_pw_aff_gt_map)) {
        return Carries::kIllegal;
      } else if (worst != Carries::kOrder && any(isl_pw_aff_lt_map)) {
        worst = Carries::kOrder;
      }
    }
    return worst;
  });
}

DependenceGraph DependenceGraph::Inside(const LoopValues& loop) const {
  return shared_->Ask(*this, [&] {
    const std::vector<isl::pw_aff> values = shared_->Functions(members_, loop);
    auto edges = std::make_shared<Edges>(shared_);
    for (Dependence edge : edges_->list) {
      edge.pairs =
          edge.Where(isl_pw_aff_eq_map, values[edge.source], values[edge.sink]);
      if (!edge.pairs.is_empty()) edges->list.push_back(std::move(edge));
    }
    DependenceGraph inside = *this;
    inside.edges_ = std::move(edges);
    return inside;
  });
}

std::vector<LoopValues> DependenceGraph::TilableBand() const {
  return shared_->Ask(std::vector<LoopValues>{}, [&] {
    IslContext& isl = shared_->isl;
    isl::union_set points = isl::union_set::empty(isl.get());
    for (const Member& member : members_) {
      points = points.unite(shared_->Points(member));
    }
    isl::union_map pairs = isl::union_map::empty(isl.get());
    for (const Dependence& edge : edges_->list) {
      // The nearest pairs imply the others, and without the loops' bounds they
      // make a small problem. Whoever uses the band tests it in full.
      for (const isl::map& nearest :
           {edge.pairs.lexmin(), edge.pairs.reverse().lexmax().reverse()}) {
        const isl::map shift = isl::manage(
            isl_basic_map_remove_divs(nearest.affine_hull().release()));
        if (!shift.is_single_valued() && !shift.is_injective())
          return std::vector<LoopValues>{};
        pairs = pairs.unite(shift);
      }
    }
    isl.RenewQuota(kSchedulerQuota);
    pairs = pairs.coalesce();
    const isl::schedule_node top = isl::schedule_constraints::on_domain(points)
                                       .set_validity(pairs)
                                       .set_proximity(pairs)
                                       .compute_schedule()
                                       .root()
                                       .child(0);
    std::vector<LoopValues> rows;
    if (!top.isa<isl::schedule_node_band>()) return rows;
    const auto band = top.as<isl::schedule_node_band>();
    if (!band.permutable()) return rows;
    for (int row = 0; row < static_cast<int>(band.n_member()); ++row) {
      const isl::union_pw_aff function = band.partial_schedule().at(row);
      LoopValues& values = rows.emplace_back();
      for (const Member& member : members_) {
        values[member.nest] = 0;
        const isl::pw_multi_aff own = isl::manage(
            isl_pw_multi_aff_from_pw_aff(isl_union_pw_aff_extract_pw_aff(
                function.get(), shared_->domains[member.nest]
                                    .space()
                                    .add_unnamed_tuple(1)
                                    .release())));
        own.foreach_piece([&](const isl::set&, const isl::multi_aff& piece) {
          values[member.nest] = isl.Expression(
              piece.at(0), shared_->nests[member.nest].dimensions);
        });
      }
    }
    return rows;
  });
}

}  // namespace polyloom
