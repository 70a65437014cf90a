#include "sdfg/io/text.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using absl::StrAppend;
using absl::StrCat;

constexpr int64_t kMostElementsShown = 32;
// A longer part of an expression gets a name, even if it is used once.
constexpr size_t kLongestInlinePart = 160;

template <typename Range, typename Print>
std::string Join(const Range& elements, Print print) {
  return absl::StrJoin(elements, ", ", [&](std::string* out, const auto& each) {
    StrAppend(out, print(each));
  });
}

// Requires that `lines` is empty or ends in a line break.
std::string Block(std::string_view lines) {
  if (!absl::ConsumeSuffix(&lines, "\n")) return "{\n}";
  return StrCat("{\n  ", absl::StrReplaceAll(lines, {{"\n", "\n  "}}), "\n}");
}

std::string Quoted(std::string_view text) {
  return StrCat("\"", absl::CEscape(text), "\"");
}

std::string NameText(std::string_view name) {
  const bool is_word = !name.empty() && name != "_" && name.front() != '.' &&
                       !absl::ascii_isdigit(name.front()) &&
                       std::ranges::all_of(name, [](char c) {
                         return absl::ascii_isalnum(c) || c == '_' || c == '.';
                       });
  return is_word ? std::string(name) : Quoted(name);
}

const Container* Find(const Sdfg& sdfg, ContainerId id) {
  return static_cast<size_t>(id) < sdfg.containers().size() ? &sdfg[id]
                                                            : nullptr;
}

std::string NameText(const Sdfg& sdfg, ContainerId id) {
  const Container* container = Find(sdfg, id);
  if (container != nullptr) return NameText(container->name);
  return StrCat("<container ", static_cast<int32_t>(id), ">");
}

std::string LocationText(const SourceLocation& location,
                         const SourceLocation& inherited) {
  if (location == inherited) return "";
  return StrCat(" @(", Quoted(location.file), ", ", location.line, ", ",
                Quoted(location.label), ")");
}

std::string ElementsText(const Array& array) {
  if (array.size() > kMostElementsShown) return "{...}";
  std::vector<std::string> elements(array.size());
  for (int64_t i = 0; i < array.size(); ++i) {
    elements[i] = array.At(i).ToString();
  }
  return StrCat("{", absl::StrJoin(elements, ", "), "}");
}

// Prints each kind of constant and of attribute.
struct DataPrinter {
  std::string operator()(Value::None /*none*/) const { return "none"; }
  std::string operator()(bool value) const { return value ? "true" : "false"; }
  std::string operator()(int64_t value) const { return StrCat(value); }
  std::string operator()(double value) const {
    return Literal::Float(DType::kFloat64, value).ToString();
  }
  std::string operator()(const std::string& text) const { return Quoted(text); }
  std::string operator()(const Value::Device& device) const {
    return StrCat("device(", Quoted(device.kind), ", ", device.index, ")");
  }
  std::string operator()(const Value::Enum& value) const {
    return StrCat("enum(", Quoted(value.type), ", ", Quoted(value.member), ", ",
                  value.number, ")");
  }
  std::string operator()(const Array& array) const {
    return array.TypeString() + ElementsText(array);
  }
  std::string operator()(const Value::List& list) const {
    return (*this)(list.elements);
  }
  std::string operator()(const Value::Tuple& tuple) const {
    return StrCat("(", Join(tuple.elements, *this), ")");
  }
  std::string operator()(const Value::Dict& dict) const {
    auto value = dict.values.begin();
    const auto entry = [&](const Value& key) {
      return StrCat((*this)(key), ": ", (*this)(*value++));
    };
    return StrCat("{", Join(dict.keys, entry), "}");
  }
  std::string operator()(const SymInt& size) const {
    return StrCat("size(", size, ")");
  }
  std::string operator()(ContainerId id) const {
    return StrCat("<container ", static_cast<int32_t>(id), ">");
  }
  std::string operator()(const Subgraph& graph) const {
    return StrCat("subgraph ", Block(ToText(graph.sdfg())));
  }
  template <typename Element>
  std::string operator()(const std::vector<Element>& list) const {
    return StrCat("[", Join(list, *this), "]");
  }
  std::string operator()(const Value& value) const {
    return std::visit(*this, value.content);
  }
};

std::string AttributeText(const Attributes::Entries::value_type& entry) {
  const auto& [name, attribute] = entry;
  const std::string text = std::visit(DataPrinter(), attribute);
  return StrCat(NameText(name), " = ", text == "[]" ? KindName(attribute) : "",
                text);
}

// What is known of a symbol besides its range.
std::string FactsText(const Symbol& symbol) {
  std::string text;
  if (symbol.divisor != 1) StrAppend(&text, " divisor ", symbol.divisor);
  if (symbol.typical) StrAppend(&text, " typical ", *symbol.typical);
  return text;
}

std::string IteratorText(const Symbol& iterator, const SymInt& begin,
                         const SymInt& end, int64_t step) {
  std::string text = StrCat(iterator.name, " in ", begin, ":", end);
  if (step != 1) StrAppend(&text, " step ", step);
  const Symbol usual = step > 0 ? MakeIterator("", begin, end)
                                : MakeIterator("", end + 1, begin + 1);
  if (iterator.range != usual.range) {
    StrAppend(&text, " range ", iterator.range.ToString());
  }
  return text + FactsText(iterator);
}

std::string SymbolText(const Let& let) {
  return IteratorText(let.symbol, let.least, let.most + 1, 1);
}

// From loosest to tightest.
enum class Binding : uint8_t { kComparison, kSum, kProduct, kSigned, kAtom };

struct Part {
  std::string text;
  Binding binding = Binding::kAtom;

  std::string Within(Binding loosest) const {
    return binding >= loosest ? text : StrCat("(", text, ")");
  }
};

std::optional<Part> InfixOperator(ScalarOp op) {
  // clang-format off
  switch (op) {
    case ScalarOp::kAdd: return Part{" + ", Binding::kSum};
    case ScalarOp::kSub: return Part{" - ", Binding::kSum};
    case ScalarOp::kMul: return Part{" * ", Binding::kProduct};
    case ScalarOp::kDiv: return Part{" / ", Binding::kProduct};
    case ScalarOp::kEq:  return Part{" == ", Binding::kComparison};
    case ScalarOp::kNe:  return Part{" != ", Binding::kComparison};
    case ScalarOp::kLt:  return Part{" < ", Binding::kComparison};
    case ScalarOp::kLe:  return Part{" <= ", Binding::kComparison};
    default:             return std::nullopt;
  }
  // clang-format on
}

std::string LiteralText(const Literal& literal) {
  const DType dtype = literal.dtype();
  const bool is_usual = dtype == DType::kFloat32 || dtype == DType::kInt64 ||
                        dtype == DType::kBool;
  return is_usual ? literal.ToString()
                  : StrCat(literal.ToString(), ":", Name(dtype));
}

Part PartOf(const Sdfg& sdfg, const Scalar& node,
            const std::vector<Part>& operands) {
  if (const std::optional<Part> infix = InfixOperator(node.op())) {
    const auto tighter =
        static_cast<Binding>(static_cast<int>(infix->binding) + 1);
    return {StrCat(operands[0].Within(std::max(infix->binding, Binding::kSum)),
                   infix->text, operands[1].Within(tighter)),
            infix->binding};
  }
  const std::string arguments =
      Join(operands, [](const Part& part) { return part.text; });
  switch (node.op()) {
    case ScalarOp::kLiteral:
      return {LiteralText(node.literal()), Binding::kSigned};
    case ScalarOp::kIndex:
      return {StrCat("index(", node.index(), ")")};
    case ScalarOp::kHolds:
      return {StrCat("holds(", node.predicate().ToString(), ")")};
    case ScalarOp::kRead:
      return {ToText(sdfg, node.memlet())};
    case ScalarOp::kCast:
      return {StrCat(Name(node.dtype()), "(", arguments, ")")};
    case ScalarOp::kBitcast:
      return {StrCat("bitcast(", arguments, ", ", Name(node.dtype()), ")")};
    case ScalarOp::kNeg:
      return {"-" + operands[0].Within(Binding::kAtom), Binding::kSigned};
    default:
      return {StrCat(Name(node.op()), "(", arguments, ")")};
  }
}

// Lines that name the shared parts of `root`, then `prefix` and `root` itself.
std::string Statement(const Sdfg& sdfg, std::string_view prefix,
                      const Scalar& root) {
  const std::vector<Scalar> nodes = PostOrder(root);
  absl::flat_hash_map<const void*, int> uses;
  for (const Scalar& node : nodes) {
    for (const Scalar& operand : node.operands()) ++uses[operand.identity()];
  }
  std::string lines;
  int names = 0;
  absl::flat_hash_map<const void*, Part> parts;
  for (const Scalar& node : nodes) {
    std::vector<Part> operands;
    for (const Scalar& operand : node.operands()) {
      operands.push_back(parts.at(operand.identity()));
    }
    Part part = PartOf(sdfg, node, operands);
    const int enough_uses = part.text.size() > kLongestInlinePart ? 1 : 2;
    if (!operands.empty() && uses[node.identity()] >= enough_uses) {
      const std::string name = StrCat("$", names++);
      StrAppend(&lines, name, " = ", part.text, "\n");
      part = {name};
    }
    parts[node.identity()] = std::move(part);
  }
  return StrCat(lines, prefix, parts.at(root.identity()).text);
}

struct HeadingPrinter {
  const Sdfg& sdfg;

  std::string operator()(const Tasklet& tasklet) const {
    Memlet output = tasklet.output;
    const auto combiner = std::exchange(output.reduction, std::nullopt);
    return Statement(sdfg,
                     StrCat(ToText(sdfg, output), " ",
                            combiner ? Name(*combiner) : "", "= "),
                     tasklet.value);
  }
  std::string operator()(const Dimension& dimension) const {
    const auto& [iterator, begin, end, schedule] = dimension;
    const std::string text = IteratorText(iterator, begin, end, 1);
    if (schedule == Schedule::kSequential) return text;
    return StrCat(text, " ", Name(schedule));
  }
  std::string operator()(ContainerId id) const { return NameText(sdfg, id); }
  std::string operator()(const Map& map) const {
    std::string text = "map";
    if (!map.dimensions.empty()) {
      StrAppend(&text, " ", Join(map.dimensions, *this));
    }
    if (!map.locals.empty()) {
      StrAppend(&text, " local(", Join(map.locals, *this), ")");
    }
    return text;
  }
  std::string operator()(const Loop& loop) const {
    return "loop " +
           IteratorText(loop.iterator, loop.begin, loop.end, loop.step);
  }
  std::string operator()(const While& loop) const {
    return Statement(sdfg, "while ", loop.condition);
  }
  std::string operator()(const Branch& branch) const {
    return Statement(sdfg, "if ", branch.condition);
  }
  std::string operator()(const Let& let) const {
    return Statement(sdfg, StrCat("let ", SymbolText(let), " = "), let.value);
  }
  std::string operator()(const Barrier& /*barrier*/) const { return "barrier"; }
  std::string operator()(const Sync& sync) const {
    return StrCat("sync ", Name(sync.kind), " ", sync.value);
  }
  std::string operator()(const Prefetch& prefetch) const {
    return StrCat("prefetch ", ToText(sdfg, prefetch.from), " + ",
                  prefetch.ahead);
  }
  std::string operator()(const std::optional<View>& view) const {
    if (!view) return "_";
    const ContainerId id = view->memlet.container;
    const Container* container = Find(sdfg, id);
    if (container != nullptr &&
        *view == View{{id, AxesOf(container->shape)}, container->shape}) {
      return NameText(container->name);
    }
    return StrCat(ToText(sdfg, view->memlet), " as [",
                  absl::StrJoin(view->shape, ", "), "]");
  }
  std::string operator()(const LibraryNode& call) const {
    std::string text =
        StrCat("call ", NameText(call.op), "(", Join(call.inputs, *this),
               ") -> (", Join(call.outputs, *this), ")");
    const Attributes::Entries& entries = call.attributes.entries();
    if (entries.empty()) return text;
    return StrCat(text, " {", Join(entries, AttributeText), "}");
  }
};

std::string NodeText(const Sdfg& sdfg, const Node& node,
                     const SourceLocation& inherited) {
  std::string text =
      Heading(sdfg, node) + LocationText(node.location, inherited);
  const std::vector<const Body*> bodies = BodiesOf(node);
  for (const Body* body : bodies) {
    const bool is_else = body != bodies.front();
    if (is_else && body->empty()) break;
    std::string lines;
    for (const Node& child : *body) {
      lines += NodeText(sdfg, child, node.location);
    }
    StrAppend(&text, is_else ? " else " : " ", Block(lines));
  }
  return text + "\n";
}

const Array* TensorOf(const Sdfg& sdfg, const Container& container) {
  if (!container.constant ||
      static_cast<size_t>(*container.constant) >= sdfg.constants().size()) {
    return nullptr;
  }
  return std::get_if<Array>(&sdfg[*container.constant].content);
}

std::string ContainerText(const Sdfg& sdfg, const Container& container) {
  std::string text = StrCat(Name(container.role), " ", NameText(container.name),
                            ": ", TypeString(container.dtype, container.shape));
  const auto& [order, offset, is_streamed, storage] = container.layout;
  if (!order.empty()) {
    StrAppend(&text, " order(", absl::StrJoin(order, ", "), ")");
  }
  if (offset) StrAppend(&text, " offset(", *offset, ")");
  if (is_streamed) StrAppend(&text, " streamed");
  if (storage != Storage::kDefault) StrAppend(&text, " ", Name(storage));
  if (const Array* tensor = TensorOf(sdfg, container)) {
    StrAppend(&text, " = ", ElementsText(*tensor));
  }
  return StrCat(text, LocationText(container.location, {}), "\n");
}

}  // namespace

std::string ToText(const Sdfg& sdfg) {
  std::string text;
  if (!sdfg.name.empty()) StrAppend(&text, "sdfg ", NameText(sdfg.name), "\n");
  for (const Symbol& symbol : sdfg.symbols) {
    StrAppend(&text, "symbol ", symbol.name, " in ", symbol.range.ToString(),
              FactsText(symbol), "\n");
  }
  for (const Node& node : sdfg.body) {
    if (const auto* let = node.As<Let>()) {
      StrAppend(&text, "measured ", SymbolText(*let), "\n");
    }
  }
  absl::flat_hash_set<const Array*> shown;
  for (const Container& container : sdfg.containers()) {
    text += ContainerText(sdfg, container);
    if (const Array* tensor = TensorOf(sdfg, container)) shown.insert(tensor);
  }
  for (const Value& value : sdfg.constants()) {
    if (shown.contains(std::get_if<Array>(&value.content))) continue;
    StrAppend(&text, "value = ", DataPrinter()(value), "\n");
  }
  for (const Node& node : sdfg.body) text += ToText(sdfg, node);
  return text;
}

std::string ToText(const Sdfg& sdfg, const Node& node) {
  return NodeText(sdfg, node, {});
}

std::string ToText(const Sdfg& sdfg, const Memlet& memlet) {
  std::string text = StrCat(NameText(sdfg, memlet.container), "[",
                            absl::StrJoin(memlet.subscripts, ", "));
  if (!memlet.predicate.always()) {
    StrAppend(&text, " | ", memlet.predicate.ToString());
  }
  text += "]";
  return memlet.reduction ? StrCat(text, " ", Name(*memlet.reduction)) : text;
}

std::string Heading(const Sdfg& sdfg, const Node& node) {
  return std::visit(HeadingPrinter{sdfg}, node.content);
}

}  // namespace polyloom
