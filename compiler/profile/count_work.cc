#include "compiler/profile/count_work.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "sdfg/traverse.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

// How many points of a nest are visited, over all calls.
constexpr int64_t kMostSamples = 1 << 17;

using Names = absl::flat_hash_set<std::string>;

// Counts how often each tasklet runs.
class RunCounter {
 public:
  using Runs = absl::flat_hash_map<const Node*, double>;

  Runs Count(const Node& node, const Bindings& call, int64_t samples) {
    values_.clear();
    for (const auto& [name, value] : call) values_[name] = Typical(value);
    Visit(node, {1, samples});
    return std::exchange(runs_, {});
  }

 private:
  // What a visit stands for, and how many visits it may turn into.
  struct Share {
    double runs;
    int64_t samples;
  };

  // Substitute() would simplify at each step, which is far slower.
  int64_t Evaluate(const SymInt& value) const {
    int64_t sum = value.constant_term();
    for (const Term& term : value.terms()) {
      int64_t product = term.coefficient;
      for (const auto& factor : term.factors) product *= Evaluate(*factor);
      sum += product;
    }
    return sum;
  }

  int64_t Evaluate(const Atom& atom) const {
    if (atom.kind == Atom::Kind::kSymbol) {
      const auto found = values_.find(atom.symbol.name);
      return found == values_.end() ? Typical(atom.symbol) : found->second;
    }
    const int64_t a = Evaluate(atom.lhs);
    const int64_t b = Evaluate(atom.rhs);
    if (atom.kind == Atom::Kind::kMin) return std::min(a, b);
    if (atom.kind == Atom::Kind::kMax) return std::max(a, b);
    if (b == 0) return 0;
    return atom.kind == Atom::Kind::kMod ? FloorRemainder(a, b)
                                         : FloorQuotient(a, b);
  }

  // Nothing if it depends on data.
  std::optional<bool> Decide(const Scalar& condition) const {
    const ScalarOp op = condition.op();
    if (op == ScalarOp::kHolds) {
      return std::ranges::all_of(
          condition.predicate().conditions(),
          [&](const SymInt& value) { return Evaluate(value) >= 0; });
    }
    if (op != ScalarOp::kNot && op != ScalarOp::kAnd && op != ScalarOp::kOr) {
      return std::nullopt;
    }
    const std::optional<bool> first = Decide(condition.operands().front());
    if (op == ScalarOp::kNot) return first ? std::optional(!*first) : first;
    const std::optional<bool> last = Decide(condition.operands().back());
    const bool decisive = op == ScalarOp::kOr;
    if (first == decisive || last == decisive) return decisive;
    return first ? last : first;
  }

  // The arm that runs fewer tasklets, where the branch is first reached.
  const Body& CheaperArm(const Branch& branch) {
    if (const auto known = cheaper_.find(&branch); known != cheaper_.end()) {
      return *known->second;
    }
    const auto cost = [&](const Body& arm) {
      Runs others = std::exchange(runs_, {});
      Visit(arm, {1, 1});
      double total = 0;
      for (const auto& [node, runs] : runs_) total += runs;
      runs_ = std::move(others);
      return total;
    };
    const Body& arm = cost(branch.else_body) < cost(branch.then_body)
                          ? branch.else_body
                          : branch.then_body;
    cheaper_[&branch] = &arm;
    return arm;
  }

  // The symbols in the bounds and the branches' predicates in and below `root`.
  const Names& Steering(const Node& root) {
    const auto [entry, is_new] = steering_.try_emplace(&root);
    Names& names = entry->second;
    if (!is_new) return names;
    const auto add = [&](absl::Span<const SymInt> values) {
      for (const SymInt& value : values) {
        for (const Symbol& symbol : SymbolsOf(value)) names.insert(symbol.name);
      }
    };
    ForEachNode(root, [&](const Node& node) {
      if (const auto* map = node.As<Map>()) {
        for (const Dimension& d : map->dimensions) add({d.begin, d.end});
      } else if (const auto* loop = node.As<Loop>()) {
        add({loop->begin, loop->end});
      } else if (const auto* branch = node.As<Branch>()) {
        for (const Scalar& part : PostOrder(branch->condition)) {
          if (part.op() == ScalarOp::kHolds) add(part.predicate().conditions());
        }
      }
    });
    return names;
  }

  // Visits one random iteration from each of a number of equal strata.
  template <typename Inside>
  void Iterate(const Node& node, const Symbol& iterator, const SymInt& begin,
               const SymInt& end, int64_t step, Share share, Inside inside) {
    const int64_t first = Evaluate(begin);
    const int64_t trips = CeilQuotient(Evaluate(end) - first, step);
    if (trips <= 0) return;
    if (!Steering(node).contains(iterator.name)) {
      return inside({share.runs * static_cast<double>(trips), share.samples});
    }
    const int64_t length = CeilQuotient(trips, share.samples);
    const int64_t samples = share.samples / CeilQuotient(trips, length);
    for (int64_t trip = 0; trip < trips; trip += length) {
      const int64_t stratum = std::min(length, trips - trip);
      const auto place = static_cast<int64_t>(random_() % stratum);
      values_[iterator.name] = first + (trip + place) * step;
      inside({share.runs * static_cast<double>(stratum), samples});
    }
  }

  void VisitMap(const Node& node, size_t depth, Share share) {
    const Map& map = *node.As<Map>();
    if (depth == map.dimensions.size()) return Visit(map.body, share);
    const Dimension& loop = map.dimensions[depth];
    Iterate(node, loop.iterator, loop.begin, loop.end, 1, share,
            [&](Share part) { VisitMap(node, depth + 1, part); });
  }

  void Visit(const Body& body, Share share) {
    for (const Node& node : body) Visit(node, share);
  }

  void Visit(const Node& node, Share share) {
    if (node.As<Map>() != nullptr) {
      VisitMap(node, 0, share);
    } else if (const auto* loop = node.As<Loop>()) {
      Iterate(node, loop->iterator, loop->begin, loop->end, loop->step, share,
              [&](Share part) { Visit(loop->body, part); });
    } else if (const auto* branch = node.As<Branch>()) {
      const std::optional<bool> holds = Decide(branch->condition);
      Visit(!holds   ? CheaperArm(*branch)
            : *holds ? branch->then_body
                     : branch->else_body,
            share);
    } else if (const auto* repeat = node.As<While>()) {
      Visit(repeat->body, share);
    } else if (node.As<Prefetch>() == nullptr) {
      runs_[&node] += share.runs;
    }
  }

  absl::flat_hash_map<std::string, int64_t> values_;
  absl::node_hash_map<const Node*, Names> steering_;
  absl::flat_hash_map<const Branch*, const Body*> cheaper_;
  Runs runs_;
  std::mt19937_64 random_{1};  // NOLINT: a count should not vary.
};

bool IsArithmetic(const Scalar& part) {
  using enum ScalarOp;
  const ScalarOp op = part.op();
  return IsFloat(part.dtype()) && !part.operands().empty() && op != kCast &&
         op != kBitcast && op != kSelect && op != kNeg && op != kAbs;
}

void AddFlops(const Tasklet& tasklet, double runs, CountedWork& work) {
  const auto add = [&](DType dtype) {
    work.flops += runs;
    if (dtype == DType::kFloat64) work.float64_flops += runs;
  };
  for (const Scalar& part : PostOrder(tasklet.value)) {
    if (IsArithmetic(part) || IsDot(part.op())) add(part.dtype());
  }
  if (tasklet.output.reduction &&
      (IsFloat(tasklet.value.dtype()) || IsDot(tasklet.value.op()))) {
    add(tasklet.value.dtype());
  }
}

// The elements of containers that one call reads and writes.
class Footprints {
 public:
  Footprints(const Sdfg& sdfg, const Bindings& call)
      : sdfg_(sdfg), call_(call) {}

  void Add(const Memlet& memlet, Access access, double runs) {
    const ContainerId id = memlet.container;
    if (sdfg_[id].role == Role::kLocal) return;
    // What the kernel has made itself is in the cache.
    const bool is_own = all_.contains({id, Access::kWrite}) &&
                        !all_.contains({id, Access::kRead});
    if (!is_own && (access == Access::kRead || memlet.reduction)) {
      Extend(all_[{id, Access::kRead}], memlet, runs);
    }
    if (access == Access::kWrite) Extend(all_[{id, access}], memlet, runs);
  }

  void AddBytes(CountedWork& work) const {
    for (const auto& [use, footprint] : all_) {
      const Container& container = sdfg_[use.first];
      double elements = 1;
      for (size_t axis = 0; const Interval& span : footprint.box) {
        const int64_t size =
            Typical(Substitute(container.shape[axis++], call_));
        const int64_t first = std::clamp<int64_t>(span.min, 0, size);
        const int64_t last = std::clamp<int64_t>(span.max, -1, size - 1);
        elements *= static_cast<double>(last - first + 1);
      }
      const double bytes = std::min(elements, footprint.accesses) *
                           static_cast<double>(ByteSize(container.dtype));
      work.bytes += bytes;
      if (container.role == Role::kConstant) work.weight_bytes += bytes;
    }
  }

 private:
  struct Footprint {
    double accesses = 0;
    std::vector<Interval> box;
  };

  void Extend(Footprint& footprint, const Memlet& memlet, double runs) const {
    footprint.accesses += runs;
    footprint.box.resize(memlet.subscripts.size(),
                         {Interval::kNoMax, Interval::kNoMin});
    for (size_t axis = 0; Interval& span : footprint.box) {
      const Interval more =
          Substitute(memlet.subscripts[axis++], call_).Bounds();
      span = {std::min(span.min, more.min), std::max(span.max, more.max)};
    }
  }

  const Sdfg& sdfg_;
  const Bindings& call_;
  std::map<std::pair<ContainerId, Access>, Footprint> all_;
};

}  // namespace

CountedWork CountWork(const Sdfg& sdfg, const Node& node,
                      absl::Span<const Bindings> calls) {
  if (calls.empty()) return CountWork(sdfg, node, {Bindings()});
  const int64_t samples =
      std::max<int64_t>(1, kMostSamples / std::ssize(calls));
  RunCounter counter;
  CountedWork work;
  for (const Bindings& call : calls) {
    const RunCounter::Runs runs = counter.Count(node, call, samples);
    Footprints footprints(sdfg, call);
    ForEachNode(node, [&](const Node& leaf) {
      const auto found = runs.find(&leaf);
      if (found == runs.end()) return;
      if (const auto* tasklet = leaf.As<Tasklet>()) {
        AddFlops(*tasklet, found->second, work);
      }
      ForEachMemlet(leaf, [&](const Memlet& memlet, Access access) {
        footprints.Add(memlet, access, found->second);
      });
    });
    footprints.AddBytes(work);
  }
  return work;
}

}  // namespace polyloom
