#ifndef POLYLOOM_PASSES_GRAPH_RECOGNIZE_RULES_H_
#define POLYLOOM_PASSES_GRAPH_RECOGNIZE_RULES_H_

// The rules of RecognizeOperators(). Each looks back from the last node of its
// pattern, and returns the nodes that replace that one. The others are dead
// then.

#include <optional>

#include "passes/graph/pattern_site.h"
#include "sdfg/node.h"

namespace polyloom {

// x/2 * (1 + erf(x/sqrt(2))), and the approximation by tanh.
std::optional<Body> RecognizeGelu(Site& site);

// x / sqrt(mean(x^2) + epsilon) over the last axes, where x may be centered.
std::optional<Body> RecognizeNorm(Site& site);

// A weight that multiplies a norm, or a bias that is added to a norm or to a
// linear layer.
std::optional<Body> AbsorbParameter(Site& site);

// s - log(sum(exp(s))), where s is x - max(x). As it is spelled, it rounds the
// logarithm of a probability near 1 to zero, in halves most of all.
std::optional<Body> RecognizeLogSoftmax(Site& site);

// The product of values and a softmax of scaled and masked products.
std::optional<Body> RecognizeAttention(Site& site);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_RECOGNIZE_RULES_H_
