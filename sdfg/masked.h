#ifndef POLYLOOM_SDFG_MASKED_H_
#define POLYLOOM_SDFG_MASKED_H_

// A branch inside a vector is a mask: its loads, stores and operations take
// effect only in the lanes where its condition holds.

#include "sdfg/node.h"
#include "sdfg/scalar.h"

namespace polyloom {

// Whether `body` holds only tasklets and branches, as that of a vector must.
bool RunsInLanes(const Body& body);

// For such a body.
Body SubstituteInLanes(Body body, const Bindings& bindings);

// Whether the operation of `node` is a function of C's math library that may
// set errno.
bool MayReportDomainError(const Scalar& node);
bool MayReportRangeError(const Scalar& node);
// Whether any part of `value` is.
bool MaySetErrno(const Scalar& value);

// `value` where `mask` holds, and anything elsewhere. There its floating-point
// operations get harmless operands, so they raise no exception and leave errno
// alone. What `mask` itself computes stays as it is.
Scalar Masked(const Scalar& mask, const Scalar& value);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_MASKED_H_
