#ifndef POLYLOOM_FRONTENDS_C_ERRORS_H_
#define POLYLOOM_FRONTENDS_C_ERRORS_H_

// What a region has to do for errno to end up as the source leaves it.

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"
#include "sdfg/sdfg.h"

namespace polyloom::c_frontend {

// Why a region cannot drop a call.
inline constexpr std::string_view kCallForErrno =
    "it calls a math function only for its effect on errno";

// The operations that may set errno.
int64_t CountErrnoCalls(const Sdfg& sdfg);

// CallContract::may_mix_errors. Fails if it is true of a graph after which the
// source could not run again.
absl::StatusOr<bool> MayMixErrors(const Sdfg& sdfg);

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_ERRORS_H_
