#include "passes/graph/recognize_scores.h"

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "sdfg/builder/views.h"

namespace polyloom {
namespace {

using enum ScalarOp;
using Kind = ScoreStep::Kind;

// A scale, two biases and two masks are the most that models have.
constexpr int kMostSteps = 6;

// A condition, without the negations in front of it.
struct Condition {
  Scalar formula;
  bool is_negated = false;
};

bool IsNegation(const Scalar& formula) {
  return formula.op() == kNot ||
         (formula.op() == kEq &&
          formula.operands()[1] == LiteralLike(formula, 0));
}

Condition Strip(const Site& site, const Scalar& value) {
  Condition condition = {site.Open(value)};
  while (IsNegation(condition.formula)) {
    condition = {site.Open(condition.formula.operands()[0]),
                 !condition.is_negated};
  }
  return condition;
}

bool AreSame(const Site& site, const Scalar& a, const Scalar& b) {
  return site.Open(a) == site.Open(b);
}

bool TestsForNan(const Site& site, const Scalar& value, const Scalar& weight) {
  const auto [test, is_negated] = Strip(site, value);
  return test.op() == (is_negated ? kEq : kNe) &&
         AreSame(site, test.operands()[0], weight) &&
         AreSame(site, test.operands()[1], weight);
}

// Whether `value` says that all scores of the row are -inf.
bool TestsForEmptyRow(const Site& site, const Scalar& value,
                      const Scalar& score, const Dimension& keys) {
  const auto [row, is_none] = Strip(site, value);
  const std::optional<Scalar> element = site.ReducedElement(
      row, is_none ? "max" : "min", {keys.iterator}, {keys.end});
  if (!element) return false;
  const auto [test, is_negated] = Strip(site, *element);
  return test.op() == (is_negated == is_none ? kEq : kNe) &&
         AreSame(site, test.operands()[0], score) &&
         site.AsNumber(test.operands()[1]) ==
             -std::numeric_limits<double>::infinity();
}

std::optional<Softmax> AsSoftmaxCall(const Site& site, const Scalar& weight,
                                     const Dimension& keys) {
  const auto softmax = site.AsCall(weight, {"softmax", "safe_softmax"});
  if (!softmax) return std::nullopt;
  const View& scores = softmax->call->inputs[0].value();
  const Indices& at = softmax->read.subscripts;
  const int axis =
      ResolveAxis(softmax->call->attributes.Get<int64_t>("axis").value(),
                  static_cast<int>(at.size()))
          .value();
  if (scores.shape[axis] != keys.end) return std::nullopt;
  for (int i = 0; i < std::ssize(at); ++i) {
    const bool fits = i == axis ? at[i] == SymInt(keys.iterator)
                                : !Uses(at[i], keys.iterator.name);
    if (!fits) return std::nullopt;
  }
  return Softmax{site.Read(scores, at),
                 softmax->call->op == "softmax" ? "plain" : "safe"};
}

// The steps that `formula` may be, each with the value that it is applied to.
std::vector<std::pair<ScoreStep, Scalar>> LastSteps(const Site& site,
                                                    const Scalar& formula) {
  std::vector<std::pair<ScoreStep, Scalar>> steps;
  const absl::Span<const Scalar> operands = formula.operands();
  const ScalarOp op = formula.op();
  if (op != kAdd && op != kSub && op != kMul && op != kDiv && op != kSelect) {
    return steps;
  }
  for (const size_t side : {0, 1}) {
    if (side == 1 && (op == kSub || op == kDiv)) break;
    const Scalar& score = operands.last(2)[side];
    const Scalar& other = operands.last(2)[1 - side];
    if (op == kAdd || op == kSub) {
      const Scalar addend = op == kAdd ? other : Scalar::Apply(kNeg, {other});
      steps.push_back({{.kind = Kind::kAdd, .operand = addend}, score});
    } else if (op != kSelect) {
      const std::optional<double> factor = site.AsFactor(other);
      if (!factor) continue;
      steps.push_back(
          {{Kind::kScale, op == kMul ? *factor : 1 / *factor}, score});
    } else if (const std::optional<double> fill = site.AsNumber(other)) {
      const Scalar visible =
          side == 0 ? operands[0] : Scalar::Apply(kNot, {operands[0]});
      steps.push_back({{Kind::kFill, *fill, visible}, score});
    }
  }
  return steps;
}

std::optional<Score> FindScore(const Site& site, const Scalar& value,
                               int most_steps) {
  if (const auto product = site.AsCall(value, {"matmul", "einsum"})) {
    return Score{*product};
  }
  if (most_steps == 0) return std::nullopt;
  for (const auto& [step, earlier] : LastSteps(site, site.Open(value))) {
    std::optional<Score> score = FindScore(site, earlier, most_steps - 1);
    if (!score) continue;
    score->steps.push_back(step);
    return score;
  }
  return std::nullopt;
}

}  // namespace

std::optional<Softmax> AsSoftmax(const Site& site, const Scalar& weight,
                                 const Dimension& keys) {
  const Scalar guarded = site.Open(weight);
  if (guarded.op() != kSelect) return AsSoftmaxCall(site, weight, keys);
  const Scalar& condition = guarded.operands()[0];
  const Scalar& unguarded = guarded.operands()[2];
  const std::optional<Softmax> softmax = AsSoftmaxCall(site, unguarded, keys);
  if (!softmax || site.AsNumber(guarded.operands()[1]) != 0) {
    return std::nullopt;
  }
  if (TestsForNan(site, condition, unguarded)) {
    return Softmax{softmax->score, "nan_to_zero"};
  }
  if (TestsForEmptyRow(site, condition, softmax->score, keys)) {
    return Softmax{softmax->score, "safe"};
  }
  return std::nullopt;
}

std::optional<Score> AsScore(const Site& site, const Scalar& score) {
  return FindScore(site, score, kMostSteps);
}

ScaledRead SplitScale(const Site& site, const Scalar& value) {
  for (const auto& [step, earlier] : LastSteps(site, site.Open(value))) {
    if (step.kind == Kind::kScale && earlier.op() == kRead) {
      return {earlier, step.number};
    }
  }
  return {value};
}

}  // namespace polyloom
