#ifndef POLYLOOM_PASSES_GRAPH_RECOGNIZE_SCORES_H_
#define POLYLOOM_PASSES_GRAPH_RECOGNIZE_SCORES_H_

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "passes/graph/pattern_site.h"
#include "sdfg/node.h"

namespace polyloom {

// One weight of a softmax.
struct Softmax {
  Scalar score;
  // What a row without a finite maximum gives, as "attention" calls it.
  std::string_view kind;
};

// `weight` as an element of a softmax along `keys`, with any guard against NaN.
std::optional<Softmax> AsSoftmax(const Site& site, const Scalar& weight,
                                 const Dimension& keys);

// One operation on a score.
struct ScoreStep {
  enum class Kind : uint8_t { kScale, kAdd, kFill };

  Kind kind;
  double number = 0;              // The factor, or what a hidden score becomes.
  std::optional<Scalar> operand;  // The addend, or where the score is visible.
};

// A score, as the result of a product and the steps that follow.
struct Score {
  CallResult product;
  std::vector<ScoreStep> steps;
};

std::optional<Score> AsScore(const Site& site, const Scalar& score);

// `value` as a read times a number, which is 1 if none was applied.
struct ScaledRead {
  Scalar read;
  double scale = 1;
};
ScaledRead SplitScale(const Site& site, const Scalar& value);

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_RECOGNIZE_SCORES_H_
