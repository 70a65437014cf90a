#include "passes/graph/recognize_products.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "passes/analysis/nest.h"

namespace polyloom {
namespace {

constexpr std::string_view kEllipsis = "...";

// The labels of both operands and of the result, if the call names them.
std::vector<std::string> Terms(const LibraryNode& call) {
  if (call.op == "matmul") return {"...mk", "...kn", "...mn"};
  if (call.op != "einsum") return {};
  return absl::StrSplit(
      absl::StrReplaceAll(call.attributes.Get<std::string>("equation").value(),
                          {{" ", ""}, {"->", ","}}),
      ',');
}

// One label for each of `rank` axes. Those of an ellipsis are below all
// letters, and count from its end, as broadcasting does.
std::optional<std::string> Labels(std::string term, size_t rank) {
  if (const size_t at = term.find(kEllipsis); at != std::string::npos) {
    term.erase(at, kEllipsis.size());
    for (char label = 1; term.size() < rank && label < 'A'; ++label) {
      term.insert(at, 1, label);
    }
  }
  return term.size() == rank ? std::optional(term) : std::nullopt;
}

}  // namespace

std::optional<DotProduct> AsDotProduct(const Site& site,
                                       const LibraryNode& call,
                                       const Indices& indices,
                                       std::string name) {
  const std::vector<std::string> terms = Terms(call);
  if (terms.size() != 3 || call.inputs.size() != 2) return std::nullopt;
  const std::optional<std::string> kept = Labels(terms[2], indices.size());
  if (!kept) return std::nullopt;

  std::optional<std::pair<char, Dimension>> summed;
  std::vector<Scalar> factors;
  for (const int side : {0, 1}) {
    const View& operand = call.inputs[side].value();
    const auto labels = Labels(terms[side], operand.shape.size());
    if (!labels) return std::nullopt;
    Indices at;
    for (const char label : *labels) {
      const SymInt& size = operand.shape[at.size()];
      if (const size_t axis = kept->find(label); axis != std::string::npos) {
        at.push_back(size == 1 ? 0 : indices[axis]);
        continue;
      }
      const std::pair here(label, FreshDimension(site.sdfg(), name, size));
      if (summed.value_or(here) != here) return std::nullopt;
      summed = here;
      at.emplace_back(here.second.iterator);
    }
    factors.push_back(site.Read(operand, at));
  }
  if (!summed) return std::nullopt;
  return DotProduct{summed->second, {factors[0], factors[1]}};
}

}  // namespace polyloom
