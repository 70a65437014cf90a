#ifndef POLYLOOM_SDFG_SDFG_H_
#define POLYLOOM_SDFG_SDFG_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "sdfg/array.h"
#include "sdfg/container.h"
#include "sdfg/memlet.h"
#include "sdfg/node.h"
#include "sdfg/value.h"

namespace polyloom {

// A whole program: symbols, constants, containers, and the tree of nodes that
// works on them. It is a value; copies share nothing that can change.
class Sdfg {
 public:
  std::string name;
  // The integers that a call is given, or takes from the shapes of its inputs.
  std::vector<Symbol> symbols;
  Body body;

  // Adds a container, with a numeric suffix on its name if that is taken.
  // Invalidates references to containers.
  ContainerId Add(Container container);
  // Inserts `array` as a constant, and adds a container that holds it.
  ContainerId AddConstant(std::string name, Array array,
                          SourceLocation location = {});

  const std::vector<Container>& containers() const { return containers_; }
  std::vector<ContainerId> ContainerIds() const;
  // Anything but the name may be changed.
  Container& operator[](ContainerId id) {
    return containers_[static_cast<size_t>(id)];
  }
  const Container& operator[](ContainerId id) const {
    return containers_[static_cast<size_t>(id)];
  }

  // The arguments of a call, in the order in which they were added. Inputs
  // include those of Role::kInOut.
  std::vector<ContainerId> Inputs() const;
  std::vector<ContainerId> Outputs() const;
  std::vector<ContainerId> Faults() const;

  // Stores a constant. A size or container whose value is known is replaced by
  // that value; any other is an error that says where in `value` it is.
  absl::StatusOr<ConstantId> TryInsertConstant(Value value);
  // The same for a value that is known to be constant.
  ConstantId InsertConstant(Value value);

  const std::vector<Value>& constants() const { return constants_; }
  const Value& operator[](ConstantId id) const {
    return constants_[static_cast<size_t>(id)];
  }
  // The elements of a container of Role::kConstant.
  const Array& ArrayOf(ContainerId id) const;

  // Drops the containers, other than arguments, that no node mentions, along
  // with their constants. Invalidates all ids.
  void RemoveUnusedContainers();

  bool operator==(const Sdfg& other) const;

 private:
  absl::Status Resolve(Value& value) const;

  std::vector<Container> containers_;
  std::vector<Value> constants_;
  // For each name in use, the last suffix that was tried on it.
  absl::flat_hash_map<std::string, int64_t> suffixes_;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SDFG_H_
