#ifndef POLYLOOM_SDFG_INTERPRETER_EXECUTE_H_
#define POLYLOOM_SDFG_INTERPRETER_EXECUTE_H_

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

using Memory = absl::flat_hash_map<ContainerId, Array>;

// Translates one node of a valid graph without library nodes into a Tape, and
// runs that. `memory` has an array for each container that the node accesses.
absl::Status Execute(const Sdfg& sdfg, const Node& node,
                     const Bindings& symbols, Memory& memory);

// The same for one expression.
absl::StatusOr<Literal> Evaluate(const Sdfg& sdfg, const Scalar& value,
                                 const Bindings& symbols, const Memory& memory);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_INTERPRETER_EXECUTE_H_
