#ifndef POLYLOOM_PASSES_POLYHEDRAL_LOCALIZE_H_
#define POLYLOOM_PASSES_POLYHEDRAL_LOCALIZE_H_

#include <vector>

#include "absl/types/span.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// A scratch container through which no value enters or leaves some nodes.
struct Scope {
  ContainerId container;
  // Which dimensions take more than one value in one run of these nodes.
  std::vector<bool> varies;
};

// Gives `body` a local of its own, with only the dimensions that vary, in place
// of each container of `scopes`. Returns those that are too large for each
// thread to have one, or that threads would have to share.
std::vector<Scope> Localize(Sdfg& sdfg, absl::Span<const Scope> scopes,
                            Body& body);

// The same with a temporary, which all runs of `body` then share. Returns
// whether any container had a dimension to lose. With `slots`, which count from
// zero, each of those has a copy of its own.
bool Shrink(Sdfg& sdfg, absl::Span<const Scope> scopes, Body& body,
            absl::Span<const Dimension> slots = {});

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_POLYHEDRAL_LOCALIZE_H_
