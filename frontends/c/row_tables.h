#ifndef POLYLOOM_FRONTENDS_C_ROW_TABLES_H_
#define POLYLOOM_FRONTENDS_C_ROW_TABLES_H_

#include <vector>

#include "absl/status/statusor.h"
#include "frontends/c/index_reader.h"
#include "sdfg/call_contract.h"

namespace polyloom::c_frontend {

// The boxes of the rows of `array` that a call checks. They hold all rows that
// the region may touch, and none that need not exist. Adds the requirements for
// that to `assumptions`.
absl::StatusOr<std::vector<RowBox>> RowsToCheck(const Variable& array,
                                                Assumptions& assumptions);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_ROW_TABLES_H_
