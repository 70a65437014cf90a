// Sums of products in Einstein's notation.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/contraction.h"
#include "sdfg/ops/definitions.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

constexpr std::string_view kEllipsis = "...";

// Those of `labels` that are also in `filter`, each once.
std::string Common(const std::string& labels, const std::string& filter) {
  std::string common;
  for (const char label : labels) {
    if (absl::StrContains(filter, label) && !absl::StrContains(common, label)) {
      common += label;
    }
  }
  return common;
}

// `x` with one axis for each of `labels`, of size 1 where it has none.
Tensor Align(const Labelled& x, const std::string& labels) {
  RETURN_IF_ERROR(x.tensor.status());
  Shape shape(labels.size(), 1);
  for (size_t axis = 0; axis < x.labels.size(); ++axis) {
    const SymInt& size = x.tensor.shape()[axis];
    if (size != x.tensor.shape()[x.labels.find(x.labels[axis])]) {
      return Invalid("a ", Describe(x.tensor), " has no such diagonal");
    }
    shape[labels.find(x.labels[axis])] = size;
  }
  return x.tensor.builder().Compute(shape, [&](const Indices& indices) {
    Indices source;
    for (const char label : x.labels) {
      source.push_back(indices[labels.find(label)]);
    }
    return x.tensor(source);
  });
}

// Sums over the labels that are not `needed`, and orders the rest as it does.
Labelled SumUnneeded(const Labelled& x, const std::string& needed) {
  const std::string kept = Common(needed, x.labels);
  const std::string all = Common(kept + x.labels, x.labels);
  const Axes summed = TrailingAxes(std::ssize(all) - std::ssize(kept));
  const Tensor terms = Align(x, all);
  return {summed.empty() ? terms : Squeeze(Sum(terms, summed), summed), kept};
}

// What only one factor has is summed first, which takes fewer products.
Labelled Multiply(const Labelled& a, const Labelled& b,
                  const std::string& needed) {
  const auto factor = [&](const Labelled& x, const Labelled& other) {
    Labelled sum = SumUnneeded(x, Common(x.labels, needed + other.labels));
    if (sum.tensor.ok() && !sum.tensor.AsView()) {
      sum.tensor = sum.tensor.builder().Materialize(sum.tensor);
    }
    return sum;
  };
  const Labelled left = factor(a, b);
  const Labelled right = factor(b, a);
  const std::string present = left.labels + right.labels;
  const std::string kept = Common(needed, present);
  const std::string all = Common(kept + present, present);
  const Axes summed = TrailingAxes(std::ssize(all) - std::ssize(kept));
  const Tensor terms = Align(left, all) * Align(right, all);
  if (summed.empty()) return {terms, kept};
  return {Squeeze(Reduce(Combiner::kAdd, terms, summed), summed), kept};
}

// The letters of a term, with the last `count` of the labels 1 to 'A' - 1 in
// place of its ellipsis.
absl::StatusOr<std::string> ReadTerm(std::string_view term, int64_t count) {
  const std::pair<std::string, std::string> around =
      absl::StrSplit(term, absl::MaxSplits(kEllipsis, 1));
  if (!std::ranges::all_of(around.first + around.second, absl::ascii_isalpha) ||
      count < 0 || count >= 'A') {
    return Invalid("the term \"", absl::CEscape(term), "\" does not fit");
  }
  std::string dots(absl::StrContains(term, kEllipsis) ? count : 0, 0);
  std::iota(dots.begin(), dots.end(), static_cast<char>('A' - count));
  return around.first + dots + around.second;
}

// The ellipsis, and then the letters that occur once, in ASCII's order.
std::string ImplicitResult(std::string_view inputs) {
  std::string letters;
  for (const char label : inputs) {
    if (absl::ascii_isalpha(label) && std::ranges::count(inputs, label) == 1) {
      letters += label;
    }
  }
  std::ranges::sort(letters);
  return absl::StrCat(kEllipsis, letters);
}

}  // namespace

Tensor Contract(const std::vector<Labelled>& factors,
                const std::string& result) {
  std::string present;
  for (const auto& [tensor, labels] : factors) {
    RETURN_IF_ERROR(tensor.status());
    if (tensor.rank() != std::ssize(labels)) {
      return Invalid("a ", Describe(tensor), " has not ", labels.size(),
                     " axes");
    }
    present += labels;
  }
  if (Common(result, present) != result) {
    return Invalid("the result repeats a label, or has one that no input has");
  }
  Labelled product = factors.front();
  for (size_t next = 1; next < factors.size(); ++next) {
    std::string needed = result;
    for (size_t later = next + 1; later < factors.size(); ++later) {
      needed += factors[later].labels;
    }
    product = Multiply(product, factors[next], needed);
  }
  return SumUnneeded(product, result).tensor;
}

Tensor Einsum(const Operands& inputs, const Attributes& attributes) {
  ASSIGN_OR_RETURN(auto equation, attributes.Get<std::string>("equation"));
  std::erase(equation, ' ');
  const std::vector<std::string> sides =
      absl::StrSplit(equation, absl::MaxSplits("->", 1));
  const std::vector<std::string> terms = absl::StrSplit(sides[0], ',');
  const auto given = std::ranges::find(
      inputs, false, [](const auto& input) { return input.has_value(); });
  if (std::ssize(terms) != given - inputs.begin() ||
      std::any_of(given, inputs.end(),
                  [](const auto& input) { return input.has_value(); })) {
    return Invalid("\"", absl::CEscape(equation), "\" takes ", terms.size(),
                   " inputs");
  }
  std::vector<Labelled> factors;
  int64_t most_dots = 0;
  for (const std::string& term : terms) {
    const Tensor& x = *inputs[factors.size()];
    const int64_t dots =
        x.rank() - std::ranges::count_if(term, absl::ascii_isalpha);
    ASSIGN_OR_RETURN(const std::string labels, ReadTerm(term, dots));
    factors.push_back({x, labels});
    most_dots = std::max(most_dots, dots);
  }
  ASSIGN_OR_RETURN(
      const std::string result,
      ReadTerm(sides.size() > 1 ? sides[1] : ImplicitResult(sides[0]),
               most_dots));
  return Contract(factors, result);
}

}  // namespace polyloom::ops
