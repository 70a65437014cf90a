#include "passes/transforms/privatize.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <utility>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/container/btree_set.h"
#include "passes/analysis/bounds.h"
#include "passes/polyhedral/dataflow.h"
#include "passes/transforms/update_in_place.h"
#include "sdfg/masked.h"

namespace polyloom {
namespace {

// A new temporary is at most this many times the largest container in use.
constexpr double kMaxGrowth = 2;
constexpr double kAlwaysAffordable = 1 << 16;
constexpr size_t kMaxSubstitutedNodes = 48;

double TypicalSize(const Shape& shape) {
  double size = 1;
  for (const SymInt& extent : shape)
    size *= static_cast<double>(Typical(extent));
  return size;
}

bool IsCheap(const Scalar& value) {
  const std::vector<Scalar> nodes = PostOrder(value);
  return nodes.size() <= 4 &&
         std::ranges::all_of(nodes, [](const Scalar& node) {
           return node.op() <= ScalarOp::kMul;
         });
}

// Whether `reader` may do without a value that `writer` computes.
bool MaySkip(const Nest& reader, const Nest& writer) {
  const auto is_choice = [](const Scalar& node) {
    return node.op() == ScalarOp::kSelect || node.dtype() == DType::kBool;
  };
  return reader.condition || reader.guard != writer.guard ||
         std::ranges::any_of(PostOrder(reader.tasklet.value), is_choice);
}

bool CopiesToItself(const Tasklet& tasklet) {
  return tasklet.value.op() == ScalarOp::kRead &&
         tasklet.value.memlet() == tasklet.output;
}

class Privatizer {
 public:
  Privatizer(Sdfg& sdfg, std::vector<Nest>& nests, const Remarks& remarks)
      : sdfg_(sdfg), nests_(nests), remarks_(remarks) {
    for (const Nest& nest : nests) {
      for (const Memlet& memlet : nest.Memlets()) {
        budget_ = std::max(
            budget_, kMaxGrowth * TypicalSize(sdfg[memlet.container].shape));
      }
    }
  }

  // The containers that some loop writes over and over.
  absl::btree_set<ContainerId> Candidates() const {
    absl::btree_set<ContainerId> candidates;
    for (const Nest& nest : nests_) {
      const Memlet& output = nest.tasklet.output;
      if (!output.reduction && !nest.Reduced().empty() &&
          std::ranges::count(nest.Reads(), output) == 0) {
        candidates.insert(output.container);
      }
    }
    return candidates;
  }

  void Run(ContainerId id, bool is_live_after) {
    const absl::StatusOr<std::vector<Web>> webs =
        FindWebs(nests_, id, is_live_after);
    if (!webs.ok()) return;
    std::vector<const Web*> substituted;
    absl::btree_set<size_t> dead;
    for (const Web& web : *webs) {
      if (web.reads_older_value) continue;
      if (Substitute(id, web)) {
        substituted.push_back(&web);
      } else if (UpdateInPlace(sdfg_, nests_, id, web)) {
        for (const size_t end : {web.writers.front(), web.readers.back()}) {
          if (CopiesToItself(nests_[end].tasklet)) dead.insert(end);
        }
      } else {
        Expand(id, web);
      }
    }
    // Only now, since a writer may read from any other web.
    for (const Web* web : substituted) {
      const size_t writer = web->writers.front();
      dead.insert(writer);
      KeepLastValues(*web, writer, nests_[writer]);
    }

    std::vector<Nest> nests;
    for (size_t i = 0; i < nests_.size(); ++i) {
      if (!dead.contains(i)) nests.push_back(std::move(nests_[i]));
      for (Nest& copy : last_values_[i]) nests.push_back(std::move(copy));
    }
    nests_ = std::move(nests);
    last_values_.clear();
  }

  void ChooseLayouts() {
    for (const ContainerId own : free_to_transpose_) FollowNeighbours(own);
  }

  const std::vector<Expansion>& added() const { return added_; }

 private:
  bool Substitute(ContainerId id, const Web& web) {
    if (sdfg_[id].rank() != 0 || web.writers.size() != 1) return false;
    const size_t position = web.writers.front();
    const Nest writer = nests_[position];
    if (web.private_loops < writer.dimensions.size() || writer.condition ||
        writer.IsReduction() || !writer.tasklet.output.predicate.always() ||
        PostOrder(writer.tasklet.value).size() > kMaxSubstitutedNodes ||
        (web.readers.empty() && MaySetErrno(writer.tasklet.value)) ||
        !std::ranges::all_of(web.readers, [&](size_t reader) {
          return CanRecompute(position, reader);
        })) {
      return false;
    }
    for (const size_t reader : web.readers) {
      ReplaceRead(nests_[reader], writer.tasklet.output, writer.tasklet.value);
      if (nests_[reader].location == writer.location) continue;
      remarks_.Done(Topic::kFused, writer.location, "computed inside ",
                    nests_[reader].location);
    }
    return true;
  }

  // Whether the writer's value is as cheap, and the same, at the reader.
  bool CanRecompute(size_t writer, size_t reader) const {
    const Nest& definition = nests_[writer];
    const size_t depth = definition.dimensions.size();
    if (MaySetErrno(definition.tasklet.value) &&
        MaySkip(nests_[reader], definition)) {
      return false;
    }
    // A read with a predicate may give zero instead.
    const Memlet& scalar = definition.tasklet.output;
    for (const Memlet& read : nests_[reader].Reads()) {
      if (read.container == scalar.container && read != scalar) return false;
    }
    size_t end = reader;
    if (nests_[reader].dimensions.size() > depth) {
      if (!IsCheap(definition.tasklet.value)) return false;
      while (end < nests_.size() &&
             CommonLoops(nests_[reader], nests_[end]) > depth) {
        ++end;
      }
    }
    for (const Memlet& input : definition.Reads()) {
      for (size_t i = writer; i < end; ++i) {
        if (nests_[i].tasklet.output.container == input.container) return false;
      }
    }
    return reader > writer;
  }

  // The array element that a scalar ends up in, if there is one for each
  // iteration. With its subscripts, the new temporary is laid out like that
  // array, and falls into the same blocks.
  std::optional<Memlet> Destination(ContainerId id, const Web& web) const {
    if (sdfg_[id].rank() != 0 || web.private_loops == 0) return std::nullopt;
    for (const size_t reader : web.readers) {
      const absl::Span<const Dimension> loops = nests_[reader].dimensions;
      const Memlet& output = nests_[reader].tasklet.output;
      const auto fits = [&](const SymInt& subscript) {
        return IsQuasiAffine(subscript, loops) &&
               !UsesAny(subscript, loops.subspan(web.private_loops));
      };
      const auto is_used = [&](const Dimension& loop) {
        return Uses(output, loop);
      };
      if (std::ranges::all_of(output.subscripts, fits) &&
          std::ranges::all_of(loops.first(web.private_loops), is_used)) {
        return output;
      }
    }
    return std::nullopt;
  }

  // Any functions of the private loops will do as new subscripts, since no
  // value passes between their iterations.
  Indices NewSubscripts(ContainerId id, const Web& web) const {
    if (const std::optional<Memlet> destination = Destination(id, web)) {
      return destination->subscripts;
    }
    const Nest& first = nests_[web.writers.front()];
    Indices iterators;
    for (size_t depth = 0; depth < web.private_loops; ++depth) {
      const Dimension& loop = first.dimensions[depth];
      if (!Uses(first.tasklet.output, loop))
        iterators.emplace_back(loop.iterator);
    }
    return iterators;
  }

  void Expand(ContainerId id, const Web& web) {
    const Dimensions& loops = nests_[web.writers.front()].dimensions;
    const Indices wanted = NewSubscripts(id, web);
    Shape shape = sdfg_[id].shape;
    Indices prefix;
    for (const SymInt& subscript : std::views::reverse(wanted)) {
      SymInt low = LowerBound(subscript, loops);
      if (low.Bounds().min >= 0 && Typical(low) < TypicalSpan(subscript, loops))
        low = 0;
      Shape larger = shape;
      larger.insert(larger.begin(),
                    Max(UpperBound(subscript, loops) - low + 1, 0));
      if (TypicalSize(larger) > budget_) break;
      shape = std::move(larger);
      prefix.insert(prefix.begin(), subscript - low);
    }
    if (prefix.empty() && sdfg_[id].rank() != 0) return;

    const ContainerId own = AddTemporary(sdfg_, id, "own", std::move(shape));
    added_.push_back({own, prefix.size(), web.private_loops, id});
    if (const std::optional<Memlet> destination = Destination(id, web);
        !destination || free_to_transpose_.contains(destination->container)) {
      free_to_transpose_.insert(own);
    }
    const auto moved = [&](Memlet memlet) {
      memlet.container = own;
      memlet.subscripts.insert(memlet.subscripts.begin(), prefix.begin(),
                               prefix.end());
      return memlet;
    };
    const DType dtype = sdfg_[id].dtype;
    for (const size_t reader : web.readers) {
      for (const Memlet& read : nests_[reader].Reads()) {
        if (read.container != id) continue;
        ReplaceRead(nests_[reader], read, Scalar::Read(moved(read), dtype));
      }
    }
    for (const size_t writer : web.writers) {
      Nest copy = nests_[writer];
      copy.condition.reset();
      copy.tasklet.output.reduction.reset();
      copy.tasklet.value = Scalar::Read(moved(copy.tasklet.output), dtype);
      KeepLastValues(web, writer, copy);
      nests_[writer].tasklet.output = moved(nests_[writer].tasklet.output);
    }
  }

  // A work array that serves one column at a time is laid out like the arrays
  // beside it, so that the columns can share vectors.
  void FollowNeighbours(ContainerId own) {
    std::vector<int> votes(sdfg_[own].shape.size());
    for (const Nest& nest : nests_) {
      const std::vector<Memlet> memlets = nest.Memlets();
      const auto access = std::ranges::find(memlets, own, &Memlet::container);
      if (access == memlets.end()) continue;
      for (const Dimension& loop : nest.dimensions) {
        const auto along =
            std::ranges::count_if(memlets, [&](const Memlet& other) {
              return other.subscripts.size() > 1 &&
                     std::ranges::count(added_, other.container,
                                        &Expansion::container) == 0 &&
                     Uses(other.subscripts.back(), loop.iterator.name);
            });
        for (size_t axis = 0; axis < votes.size(); ++axis) {
          if (Uses(access->subscripts[axis], loop.iterator.name))
            votes[axis] += along;
        }
      }
    }
    const auto winner = std::ranges::max_element(votes);
    if (votes.empty() || *winner == votes.back()) return;
    std::vector<int>& order = sdfg_[own].layout.order = sdfg_[own].Order();
    const auto axis = order.begin() + (winner - votes.begin());
    std::rotate(axis, axis + 1, order.end());
  }

  // Runs `store` behind `writer` wherever that writes an element for good.
  void KeepLastValues(const Web& web, size_t writer, const Nest& store) {
    for (const auto& [nest, points] : web.last_writes) {
      if (nest != writer) continue;
      last_values_[writer].emplace_back(store).guard = points;
    }
  }

  Sdfg& sdfg_;
  std::vector<Nest>& nests_;
  const Remarks& remarks_;
  double budget_ = kAlwaysAffordable;
  std::vector<Expansion> added_;
  absl::btree_set<ContainerId> free_to_transpose_;
  // Changes to the list of nests wait until a container's webs are done.
  absl::btree_map<size_t, std::vector<Nest>> last_values_;
};

}  // namespace

std::vector<Expansion> Privatize(
    Sdfg& sdfg, std::vector<Nest>& nests,
    absl::FunctionRef<bool(ContainerId)> is_live_after,
    const Remarks& remarks) {
  Privatizer privatizer(sdfg, nests, remarks);
  for (const ContainerId id : privatizer.Candidates()) {
    privatizer.Run(id, is_live_after(id));
  }
  privatizer.ChooseLayouts();
  return privatizer.added();
}

}  // namespace polyloom
