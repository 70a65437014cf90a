#include "passes/polyhedral/dataflow.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "isl/map.h"
#include "passes/polyhedral/dependences.h"
#include "passes/polyhedral/isl_context.h"

namespace polyloom {
namespace {

// From each point to a time stamp that orders all points as the source does:
// the position in each enclosing body, and each iterator, in turn.
isl::union_map SourceOrder(IslContext& isl, absl::Span<const Nest> nests,
                           absl::Span<const isl::set> domains) {
  size_t depth = 0;
  for (const Nest& nest : nests)
    depth = std::max(depth, nest.dimensions.size());
  isl::union_map order = isl::union_map::empty(isl.get());
  Indices stamp(2 * depth + 1);
  for (size_t i = 0; i < nests.size(); ++i) {
    const Dimensions& loops = nests[i].dimensions;
    const size_t common = i == 0 ? 0 : CommonLoops(nests[i - 1], nests[i]);
    stamp[2 * common] = static_cast<int64_t>(i);
    for (size_t level = common; level < depth; ++level) {
      stamp[2 * level + 1] =
          level < loops.size() ? SymInt(loops[level].iterator) : 0;
      stamp[2 * level + 2] = 0;
    }
    order = order.unite(
        AccessRelation(isl, nests[i], domains[i], {.subscripts = stamp}));
  }
  return order;
}

class WebFinder {
 public:
  WebFinder(IslContext& isl, absl::Span<const Nest> nests)
      : isl_(isl),
        nests_(nests),
        domains_(Domains(isl, nests)),
        reads_(isl::union_map::empty(isl.get())),
        writes_(reads_),
        parents_(2 * nests.size()) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  absl::StatusOr<std::vector<Web>> Run(ContainerId container,
                                       bool with_last_writes) && {
    RETURN_IF_ERROR(CollectAccesses(container));
    const isl::union_map order = SourceOrder(isl_, nests_, domains_);
    const isl::union_flow flow = isl::union_access_info(reads_)
                                     .set_must_source(writes_)
                                     .set_schedule_map(order)
                                     .compute_flow();
    std::vector<std::pair<size_t, size_t>> crossed_at;  // A node, and a depth.
    flow.must_dependence().foreach_map([&](const isl::map& pairs) {
      if (pairs.is_empty()) return;
      const size_t writer = NestOf(pairs.domain());
      const size_t reader = NestOf(pairs.range());
      parents_[Root(Write(writer))] = Root(Read(reader));
      crossed_at.emplace_back(Write(writer), EqualLoops(pairs, writer, reader));
    });

    std::map<size_t, Web> webs = Gather();
    for (const auto [node, depth] : crossed_at) {
      size_t& loops = webs[Root(node)].private_loops;
      loops = std::min(loops, depth);
    }
    flow.must_no_source().foreach_map([&](const isl::map& reads) {
      if (reads.is_empty()) return;
      webs[Root(Read(NestOf(reads.domain())))].reads_older_value = true;
    });
    if (with_last_writes) AddLastWrites(order, webs);

    std::vector<Web> result;
    for (auto& [root, web] : webs) {
      if (!web.writers.empty()) result.push_back(std::move(web));
    }
    return result;
  }

 private:
  // Webs are sets of these nodes.
  static size_t Write(size_t nest) { return 2 * nest; }
  static size_t Read(size_t nest) { return 2 * nest + 1; }
  size_t Root(size_t node) const {
    while (parents_[node] != node) node = parents_[node];
    return node;
  }

  size_t NestOf(const isl::set& points) const {
    return std::ranges::find_if(domains_,
                                [&](const isl::set& domain) {
                                  return isl_space_has_equal_tuples(
                                             domain.space().get(),
                                             points.space().get()) == 1;
                                }) -
           domains_.begin();
  }

  absl::Status CollectAccesses(ContainerId container) {
    bool exact = true;
    for (size_t i = 0; i < nests_.size(); ++i) {
      const Nest& nest = nests_[i];
      const auto relation = [&](const Memlet& memlet) {
        return AccessRelation(isl_, nest, domains_[i], memlet, &exact);
      };
      std::vector<Memlet> reads = nest.Reads();
      if (nest.tasklet.output.container == container) {
        writes_ = writes_.unite(relation(nest.tasklet.output));
        nodes_.push_back(Write(i));
        if (nest.IsReduction() || nest.condition) {
          reads.push_back(nest.tasklet.output);
          parents_[Write(i)] = Read(i);
        }
      }
      std::erase_if(reads, [&](const Memlet& read) {
        return read.container != container;
      });
      for (const Memlet& read : reads) reads_ = reads_.unite(relation(read));
      if (!reads.empty()) nodes_.push_back(Read(i));
    }
    return exact ? absl::OkStatus() : Unsupported("an access is not affine");
  }

  // How many common loops have the same iteration at both ends of all `pairs`.
  size_t EqualLoops(const isl::map& pairs, size_t writer, size_t reader) const {
    const size_t common = CommonLoops(nests_[writer], nests_[reader]);
    size_t depth = 0;
    while (depth < common && KeepsEqual(pairs, depth, depth)) ++depth;
    return depth;
  }

  std::map<size_t, Web> Gather() const {
    std::map<size_t, Web> webs;
    std::map<size_t, size_t> first_nest;
    for (const size_t node : nodes_) {
      const size_t nest = node / 2;
      const auto [first, is_new] = first_nest.emplace(Root(node), nest);
      Web& web = webs[Root(node)];
      const size_t common = CommonLoops(nests_[first->second], nests_[nest]);
      web.private_loops = is_new ? common : std::min(web.private_loops, common);
      (node == Write(nest) ? web.writers : web.readers).push_back(nest);
    }
    return webs;
  }

  void AddLastWrites(const isl::union_map& order, std::map<size_t, Web>& webs) {
    const isl::union_set last =
        writes_.reverse().apply_range(order).lexmax().range().apply(
            order.reverse());
    for (size_t nest = 0; nest < nests_.size(); ++nest) {
      const isl::set points = last.extract_set(domains_[nest].space());
      if (points.is_empty()) continue;
      for (const Predicate& part : isl_.Predicates(points.gist(domains_[nest]),
                                                   nests_[nest].dimensions)) {
        webs[Root(Write(nest))].last_writes.emplace_back(
            nest, nests_[nest].guard && part);
      }
    }
  }

  IslContext& isl_;
  absl::Span<const Nest> nests_;
  std::vector<isl::set> domains_;
  isl::union_map reads_;
  isl::union_map writes_;
  std::vector<size_t> nodes_;
  std::vector<size_t> parents_;
};

}  // namespace

absl::StatusOr<std::vector<Web>> FindWebs(absl::Span<const Nest> nests,
                                          ContainerId container,
                                          bool with_last_writes) {
  return WithIsl([&](IslContext& isl) {
    return WebFinder(isl, nests).Run(container, with_last_writes);
  });
}

}  // namespace polyloom
