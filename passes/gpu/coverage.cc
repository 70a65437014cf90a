#include "passes/gpu/coverage.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "sdfg/traverse.h"

namespace polyloom::gpu {
namespace {

class CoverageFinder {
 public:
  CoverageFinder(const Sdfg& sdfg, ContainerId id)
      : sdfg_(sdfg), id_(id), shape_(sdfg[id].shape) {}

  Coverage Find() && {
    Visit(sdfg_.body);
    return coverage_;
  }

 private:
  // `body` runs at every point of `box_`.
  void Visit(const Body& body) {
    for (const Node& node : body) {
      const size_t depth = box_.size();
      if (const auto* loop = node.As<Loop>(); loop && loop->step == 1) {
        box_.push_back({loop->iterator, loop->begin, loop->end});
        Visit(loop->body);
      } else if (const auto* map = node.As<Map>()) {
        box_.insert(box_.end(), map->dimensions.begin(), map->dimensions.end());
        Visit(map->body);
      } else if (node.As<Tasklet>() != nullptr) {
        VisitTasklet(node, body);
      }
      box_.resize(depth);
      accesses_seen_ = accesses_seen_ || Mentions(node);
    }
  }

  void VisitTasklet(const Node& node, const Body& siblings) {
    const Memlet& output = node.As<Tasklet>()->output;
    if (!output.predicate.always()) return;
    ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
      if (memlet.container != id_) return;
      const std::optional<Predicate> covers = Covers(memlet);
      if (!covers) return;
      Add(coverage_.is_accessed, *covers);
      if (access == Access::kRead) return;
      Add(coverage_.is_written, *covers);
      if (IsFirst(node, siblings)) Add(coverage_.is_written_first, *covers);
    });
  }

  // Whether the write of `tasklet` comes before all other accesses to its
  // element: the others in its nest follow it in the same iteration, and name
  // the same element.
  bool IsFirst(const Node& tasklet, const Body& siblings) const {
    const Memlet& write = tasklet.As<Tasklet>()->output;
    if (accesses_seen_ || write.reduction || CountAccesses(tasklet) > 1) {
      return false;
    }
    int alike = 0;
    for (const Node& sibling : siblings) {
      ForEachMemlet(sibling, [&](const Memlet& memlet, Access) {
        alike +=
            memlet.container == id_ && memlet.subscripts == write.subscripts;
      });
    }
    const auto nest = std::ranges::find_if(
        sdfg_.body, [&](const Node& node) { return Mentions(node); });
    return box_.empty() || alike == CountAccesses(*nest);
  }

  std::optional<Predicate> Covers(const Memlet& memlet) const {
    if (!memlet.predicate.always()) return std::nullopt;
    Predicate covers;
    for (const Dimension& dimension : box_) {
      if (!IsInvariant(dimension.begin) || !IsInvariant(dimension.end)) {
        return std::nullopt;
      }
      covers = covers && Less(dimension.begin, dimension.end);
    }
    std::vector<Dimension> unused = box_;
    for (size_t axis = 0; axis < shape_.size(); ++axis) {
      const SymInt& subscript = memlet.subscripts[axis];
      const auto along = std::ranges::find_if(unused, [&](const Dimension& d) {
        return IsInvariant(subscript - d.iterator);
      });
      SymInt begin = subscript;
      SymInt end = subscript + 1;
      if (along != unused.end()) {
        begin = subscript - along->iterator + along->begin;
        end = begin + along->extent();
        unused.erase(along);
      } else if (!IsInvariant(subscript)) {
        return std::nullopt;
      }
      covers = covers && LessEqual(begin, 0) && LessEqual(shape_[axis], end);
    }
    return covers.never() ? std::nullopt : std::optional(covers);
  }

  bool IsInvariant(const SymInt& value) const {
    return std::ranges::all_of(SymbolsOf(value), [&](const Symbol& symbol) {
      return std::ranges::count(sdfg_.symbols, symbol.name, &Symbol::name) > 0;
    });
  }

  int CountAccesses(const Node& node) const {
    int count = 0;
    ForEachMemlet(node, [&](const Memlet& memlet, Access) {
      count += memlet.container == id_;
    });
    return count;
  }

  bool Mentions(const Node& node) const { return CountAccesses(node) > 0; }

  static void Add(std::vector<Predicate>& list, const Predicate& predicate) {
    if (std::ranges::count(list, predicate) == 0) list.push_back(predicate);
  }

  const Sdfg& sdfg_;
  ContainerId id_;
  const Shape& shape_;
  std::vector<Dimension> box_;
  bool accesses_seen_ = false;
  Coverage coverage_;
};

}  // namespace

std::vector<Coverage> FindCoverage(const Sdfg& sdfg) {
  std::vector<Coverage> coverages;
  for (const ContainerId id : sdfg.Inputs()) {
    coverages.push_back(CoverageFinder(sdfg, id).Find());
  }
  return coverages;
}

}  // namespace polyloom::gpu
