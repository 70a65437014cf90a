#ifndef POLYLOOM_SDFG_OPS_REGISTRY_H_
#define POLYLOOM_SDFG_OPS_REGISTRY_H_

#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sdfg/ops/operator.h"

namespace polyloom {

// The operator of a library node; definitions.h describes each of them.
absl::StatusOr<const Operator*> FindOperator(std::string_view name);

// Adds an operator for the rest of the process, with copies of its names. Fails
// if its name is taken. Thread-safe, as FindOperator() is.
absl::Status RegisterOperator(Operator op);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_OPS_REGISTRY_H_
