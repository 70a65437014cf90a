#ifndef POLYLOOM_COMPILER_LAYER_NAMES_H_
#define POLYLOOM_COMPILER_LAYER_NAMES_H_

// How reports tell that layers are alike, and name them all at once.

#include <string>

#include "absl/types/span.h"
#include "sdfg/node.h"

namespace polyloom {

// Equal for locations that differ only in the numbers in their labels.
std::string LayerPattern(const SourceLocation& location);

// One name for `labels` of one pattern. It lists the numbers, as in
// "layer.{0-3,5}.output", if that names just these, and else has stars.
std::string NameOfLayers(absl::Span<const std::string> labels);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_LAYER_NAMES_H_
