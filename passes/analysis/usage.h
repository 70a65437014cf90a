#ifndef POLYLOOM_PASSES_ANALYSIS_USAGE_H_
#define POLYLOOM_PASSES_ANALYSIS_USAGE_H_

#include <cstddef>
#include <vector>

#include "absl/container/btree_set.h"
#include "absl/container/node_hash_map.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Which top-level nodes read and write each container, by their positions in
// the graph's body. A pass that changes a node keeps it current with Remove()
// and Add().
class Usage {
 public:
  using Positions = absl::btree_set<size_t>;

  explicit Usage(const Sdfg& sdfg);

  const Positions& Readers(ContainerId id) const { return Of(id).readers; }
  const Positions& Writers(ContainerId id) const { return Of(id).writers; }

  // Whether `node` reads the same values at position `to` as at `from`: no
  // node after `from`, up to and with `to`, writes any of its inputs.
  bool CanDelay(const Node& node, size_t from, size_t to) const;

  void Add(const Node& node, size_t position);
  void Remove(const Node& node, size_t position);

 private:
  struct Users {
    Positions readers;
    Positions writers;
  };

  const Users& Of(ContainerId id) const;

  absl::node_hash_map<ContainerId, Users> users_;
};

// Collects changes to the top-level nodes of a graph, so that positions stay
// valid until all are made.
class BodyEdits {
 public:
  explicit BodyEdits(Sdfg& sdfg)
      : sdfg_(sdfg), inserted_(sdfg.body.size()), erased_(sdfg.body.size()) {}

  void InsertBefore(size_t position, Node node);
  void Erase(size_t position) { erased_[position] = true; }
  void Replace(size_t position, Body nodes);
  bool IsErased(size_t position) const { return erased_[position]; }

  // Makes the changes, and drops the containers that they leave unused.
  void Apply() &&;

 private:
  Sdfg& sdfg_;
  std::vector<Body> inserted_;
  std::vector<bool> erased_;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_ANALYSIS_USAGE_H_
