#ifndef POLYLOOM_PASSES_TRANSFORMS_SCALARIZE_H_
#define POLYLOOM_PASSES_TRANSFORMS_SCALARIZE_H_

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// Undoes the expansion of a scalar where fusion has brought each write back
// together with its reads. `scratch` are temporaries that only `body` uses.
void Scalarize(Sdfg& sdfg, absl::Span<const ContainerId> scratch, Body& body);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_TRANSFORMS_SCALARIZE_H_
