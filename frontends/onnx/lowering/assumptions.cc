#include "frontends/onnx/lowering/assumptions.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "sdfg/container.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// Exporters write this number for the open end of a slice.
constexpr int64_t kLargestSize = std::numeric_limits<int32_t>::max();

SymInt Within(Symbol symbol, Interval range) {
  if (range.min == range.max) return range.min;
  symbol.range = range;
  if (symbol.typical) {
    symbol.typical = std::clamp(*symbol.typical, range.min, range.max);
  }
  return symbol;
}

// Whether the first axis counts whole examples, such as images or sentences,
// and not the rows of a matrix. A file has no example sizes to tell.
bool StartsWithBatch(const std::vector<Declaration::Size>& shape) {
  return shape.size() > 2 ||
         (shape.size() == 2 && std::holds_alternative<std::string>(shape[1]));
}

bool IsResultOfRange(const Graph& graph, const std::string& name) {
  return std::ranges::any_of(graph.nodes, [&](const GraphNode& node) {
    return node.op == "Range" && std::ranges::count(node.outputs, name) > 0;
  });
}

// Gives each named dimension its symbol.
class Dimensions {
 public:
  explicit Dimensions(const std::map<std::string, Interval>& bounds)
      : bounds_(bounds) {}

  absl::StatusOr<Shape> ShapeOf(const Declaration& input) {
    if (!input.shape) return Unsupported("its rank is not declared");
    Shape shape;
    for (const Declaration::Size& size : *input.shape) {
      if (const auto* number = std::get_if<int64_t>(&size)) {
        shape.emplace_back(*number);
        continue;
      }
      std::string name = std::get<std::string>(size);
      if (name.empty()) name = absl::StrCat(input.name, "_", shape.size());
      if (!sizes_.contains(name)) {
        const bool is_batch = shape.empty() && StartsWithBatch(*input.shape);
        ASSIGN_OR_RETURN(sizes_[name], NewSize(name, is_batch));
      }
      shape.push_back(sizes_[name]);
    }
    return shape;
  }

  absl::Status CheckBoundsWereUsed(const Graph& graph) const {
    std::vector<std::string> names;
    for (const auto& [name, size] : sizes_) names.push_back(Quoted(name));
    for (const auto& [name, range] : bounds_) {
      if (sizes_.contains(name) || IsResultOfRange(graph, name)) continue;
      return Invalid("there is no dynamic dimension ", Quoted(name),
                     "; the model has ",
                     names.empty() ? "none" : absl::StrJoin(names, ", "));
    }
    return absl::OkStatus();
  }

 private:
  absl::StatusOr<SymInt> NewSize(const std::string& name, bool is_batch) {
    Interval range = {1, kLargestSize};
    if (const auto given = bounds_.find(name); given != bounds_.end()) {
      range = {given->second.min, std::min(given->second.max, kLargestSize)};
    }
    if (range.min < 0 || range.empty()) {
      return Invalid("the dimension ", Quoted(name), " can have no size in ",
                     range.ToString());
    }
    std::string word = name;
    std::ranges::replace_if(
        word, [](char c) { return !absl::ascii_isalnum(c); }, '_');
    if (!absl::ascii_isalpha(word.front())) word.insert(0, "n");
    while (!words_.insert(word).second) word += '_';
    Symbol symbol = {.name = word};
    if (is_batch) symbol.typical = 1;
    return Within(symbol, range);
  }

  const std::map<std::string, Interval>& bounds_;
  ByName<SymInt> sizes_;
  std::set<std::string> words_;
};

absl::StatusOr<Shape> ShapeOfExample(const Declaration& input,
                                     const Array& example) {
  const auto allows = [](const Declaration::Size& declared, int64_t size) {
    const auto* number = std::get_if<int64_t>(&declared);
    return number == nullptr || *number == size;
  };
  if (example.dtype() != *input.dtype ||
      (input.shape &&
       !std::ranges::equal(*input.shape, example.shape(), allows))) {
    return Invalid("a ", example.TypeString(), " is not of its declared type");
  }
  return Shape(example.shape().begin(), example.shape().end());
}

}  // namespace

absl::StatusOr<Assumptions> Assumptions::For(const Graph& graph,
                                             const OnnxOptions& options) {
  Assumptions assumptions(options);
  Dimensions dimensions(options.dimensions);
  for (const Declaration& input : graph.inputs) {
    if (!input.dtype.ok()) continue;
    const auto example = options.examples.find(input.name);
    ASSIGN_OR_RETURN(assumptions.shapes_[input.name],
                     At("input " + Quoted(input.name),
                        example == options.examples.end()
                            ? dimensions.ShapeOf(input)
                            : ShapeOfExample(input, example->second)));
  }
  RETURN_IF_ERROR(dimensions.CheckBoundsWereUsed(graph));
  return assumptions;
}

const Array* Assumptions::ValueOf(const std::string& input) const {
  return fixed_.contains(input) ? &options_->examples.at(input) : nullptr;
}

std::optional<Interval> Assumptions::GivenLengthOf(
    const std::string& name) const {
  const auto given = options_->dimensions.find(name);
  if (given == options_->dimensions.end()) return std::nullopt;
  return Interval{given->second.min, std::min(given->second.max, kLargestSize)};
}

void Assumptions::LowerDefaultBound(int64_t bound) {
  if (bound >= default_bound_) return;
  default_bound_ = bound;
  is_revised_ = true;
}

// As opposed to a size that is measured, or the number of a loop's trip.
bool Assumptions::IsOfInputs(const SymInt& size) const {
  return std::ranges::all_of(SymbolsOf(size), [&](const Symbol& symbol) {
    return std::ranges::any_of(shapes_, [&](const auto& input) {
      return std::ranges::count(input.second, SymInt(symbol)) > 0;
    });
  });
}

void Assumptions::Replace(const Bindings& bindings) {
  for (auto& [input, shape] : shapes_) {
    for (SymInt& size : shape) size = Substitute(size, bindings);
  }
  is_revised_ = true;
}

void Assumptions::Define(const SymInt& size, const SymInt& value) {
  const Symbol* symbol = size.AsSymbol();
  if (is_revised_ || symbol == nullptr || Uses(value, symbol->name)) return;
  const Interval both = {std::max(symbol->range.min, value.Bounds().min),
                         std::min(symbol->range.max, value.Bounds().max)};
  if (both.empty()) return;
  if (const Symbol* other = value.AsSymbol()) {
    const SymInt merged = Within(*other, both);
    Replace({{symbol->name, merged}, {other->name, merged}});
  } else {
    Replace({{symbol->name, value}});
  }
}

void Assumptions::Equate(const SymInt& a, const SymInt& b) {
  if (!IsOfInputs(a) || !IsOfInputs(b)) return;
  Define(a, b);
  Define(b, a);
}

void Assumptions::Restrict(const Predicate& condition) {
  for (const SymInt& margin : condition.conditions()) {
    const std::vector<Symbol> symbols = SymbolsOf(margin);
    if (is_revised_ || symbols.size() != 1 || !IsOfInputs(margin)) continue;
    const Symbol& symbol = symbols.front();
    const Interval all = symbol.range;
    const auto fails_on = [&](Interval part) {
      const Bindings narrowed = {{symbol.name, Within(symbol, part)}};
      const SymInt value = Substitute(margin, narrowed);
      return value.valid() && value.Bounds().max < 0;
    };
    // Cuts off the ends of the range on which the condition is sure to fail.
    const auto sizes = std::views::iota(all.min, all.max + 1);
    const auto first = std::ranges::partition_point(
        sizes, [&](int64_t size) { return fails_on({all.min, size}); });
    const auto end = std::ranges::partition_point(
        sizes, [&](int64_t size) { return !fails_on({size, all.max}); });
    const Interval rest = {
        all.min + static_cast<int64_t>(first - sizes.begin()),
        all.max - static_cast<int64_t>(sizes.end() - end)};
    if (rest == all || rest.empty()) continue;
    Replace({{symbol.name, Within(symbol, rest)}});
  }
}

void Assumptions::FixValues(const std::set<std::string_view>& inputs) {
  for (const auto& [name, example] : options_->examples) {
    if (inputs.contains(name) && fixed_.insert(name).second) is_revised_ = true;
  }
}

}  // namespace polyloom::onnx
