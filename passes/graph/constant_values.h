#ifndef POLYLOOM_PASSES_GRAPH_CONSTANT_VALUES_H_
#define POLYLOOM_PASSES_GRAPH_CONSTANT_VALUES_H_

#include <optional>

#include "absl/container/flat_hash_map.h"
#include "passes/analysis/usage.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Evaluates what depends on no input, through maps and library nodes alike,
// and leaves the graph as it is.
class ConstantValues {
 public:
  ConstantValues(const Sdfg& sdfg, const Usage& usage)
      : sdfg_(sdfg), usage_(usage) {}

  // Whether every reader of the container sees the same values in all calls.
  bool IsConstant(ContainerId id);

  // `element` at each index of `shape`, whose axes it is written over. Along a
  // size that varies, those are the indices that its largest value has. Nothing
  // if the values are not constant, or would take long.
  std::optional<Array> Evaluate(const Scalar& element, const Shape& shape);

 private:
  bool IsComputedFromConstants(ContainerId id);

  const Sdfg& sdfg_;
  const Usage& usage_;
  absl::flat_hash_map<ContainerId, bool> is_constant_;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_CONSTANT_VALUES_H_
