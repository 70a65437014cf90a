#ifndef POLYLOOM_FRONTENDS_C_SCALAR_STORES_H_
#define POLYLOOM_FRONTENDS_C_SCALAR_STORES_H_

#include "absl/functional/function_ref.h"
#include "sdfg/sdfg.h"

namespace polyloom::c_frontend {

// Clears the nests of stores to scalars that the graph does not read, such as
// those of loop counters. A scratch scalar loses them. Another gets its last
// value after the nests, provided that no data decides it.
void TidyScalarStores(Sdfg& sdfg,
                      absl::FunctionRef<bool(ContainerId)> is_scratch);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SCALAR_STORES_H_
