#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "nlohmann/json.hpp"
#include "sdfg/io/json.h"
#include "sdfg/io/json_names.h"

namespace polyloom {
namespace {

using Json = nlohmann::json;

bool IsUtf8(const Json& text) {
  return text.dump(-1, ' ', false, Json::error_handler_t::ignore) ==
         text.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// Writes one graph. `Of` is overloaded for everything in it.
class Writer {
 public:
  explicit Writer(TensorEncoder encode) : encode_(encode) {}

  Json Graph(const Sdfg& sdfg) && {
    Json graph = {{"name", Of(sdfg.name)},
                  {"symbols", Of(sdfg.symbols)},
                  {"constants", Of(sdfg.constants())},
                  {"containers", Of(sdfg.containers())},
                  {"body", Of(sdfg.body)}};
    graph["symbol_table"] = std::move(symbol_table_);
    return graph;
  }

 private:
  template <typename T>
  Json Of(absl::Span<const T> elements) {
    Json list = Json::array();
    for (const T& element : elements) list.push_back(Of(element));
    return list;
  }
  template <typename T>
  Json Of(const std::vector<T>& elements) {
    return Of(absl::MakeConstSpan(elements));
  }
  template <typename T>
  Json Of(const std::optional<T>& optional) {
    return optional ? Of(*optional) : Json();
  }
  template <typename... Kinds>
  Json Of(const std::variant<Kinds...>& variant) {
    return std::visit([&](const auto& content) { return Of(content); },
                      variant);
  }

  static Json Of(bool value) { return value; }
  static Json Of(int value) { return value; }
  static Json Of(int64_t value) { return value; }
  static Json Of(ContainerId id) { return static_cast<int32_t>(id); }
  static Json Of(ConstantId id) { return static_cast<int32_t>(id); }
  static Json Of(Combiner combiner) { return Name(combiner); }

  static Json Of(double value) {
    if (std::isfinite(value)) return value;
    return {{"bits", absl::StrCat(absl::Hex(std::bit_cast<uint64_t>(value)))}};
  }

  static Json Of(const std::string& text) {
    if (Json plain = text; IsUtf8(plain)) return plain;
    return {{"base64", absl::Base64Escape(text)}};
  }

  Json Of(const Array& array) {
    return {{"dtype", Name(array.dtype())},
            {"shape", Of(array.shape())},
            {"base64", encode_(array)}};
  }

  Json Of(const Symbol& symbol) {
    const auto [entry, is_new] = symbols_.try_emplace(symbol, symbols_.size());
    if (is_new) {
      symbol_table_.push_back({{"name", Of(symbol.name)},
                               {"min", symbol.range.min},
                               {"max", symbol.range.max},
                               {"divisor", symbol.divisor},
                               {"typical", Of(symbol.typical)}});
    }
    return entry->second;
  }

  Json Of(const Atom& atom) {
    const std::string_view name = kAtomKinds[static_cast<size_t>(atom.kind)];
    return atom.kind == Atom::Kind::kSymbol
               ? Json::array({name, Of(atom.symbol)})
               : Json::array({name, Of(atom.lhs), Of(atom.rhs)});
  }

  // An operator with one operand is left out.
  static Json Unwrapped(Json operation) {
    return std::move(operation.size() == 2 ? operation[1] : operation);
  }

  Json Of(const SymInt& value) {
    if (!value.valid()) return Json::array({"//", 1, 0});
    if (value.terms().empty()) return value.constant_term();
    Json sum = Json::array({"+"});
    for (const Term& term : value.terms()) {
      Json product = Json::array({"*"});
      for (const auto& factor : term.factors) product.push_back(Of(*factor));
      if (term.coefficient != 1) product.push_back(term.coefficient);
      sum.push_back(Unwrapped(std::move(product)));
    }
    if (value.constant_term() != 0) sum.push_back(value.constant_term());
    return Unwrapped(std::move(sum));
  }

  static Json Of(const SourceLocation& location) {
    return {{"file", Of(location.file)},
            {"line", location.line},
            {"label", Of(location.label)}};
  }

  Json Of(const Container& container) {
    return {{"name", Of(container.name)},
            {"dtype", Name(container.dtype)},
            {"shape", Of(container.shape)},
            {"role", Name(container.role)},
            {"order", Of(container.layout.order)},
            {"arena_offset", Of(container.layout.arena_offset)},
            {"streamed", container.layout.is_streamed},
            {"storage", Name(container.layout.storage)},
            {"constant", Of(container.constant)},
            {"location", Of(container.location)}};
  }

  static Json Of(Value::None /*none*/) { return nullptr; }
  static Json Of(const Value::Device& device) {
    return {{"kind", Of(device.kind)}, {"index", device.index}};
  }
  static Json Of(const Value::Enum& value) {
    return {{"type", Of(value.type)},
            {"member", Of(value.member)},
            {"number", value.number}};
  }
  Json Of(const Value::List& list) { return Of(list.elements); }
  Json Of(const Value::Tuple& tuple) { return Of(tuple.elements); }
  Json Of(const Value::Dict& dict) {
    return {{"keys", Of(dict.keys)}, {"values", Of(dict.values)}};
  }
  Json Of(const Value& value) {
    return {{"kind", kConstantKinds.at(value.content.index())},
            {"value", Of(value.content)}};
  }

  Json Of(const Subgraph& graph) { return Writer(encode_).Graph(graph.sdfg()); }

  Json Of(const Attributes& attributes) {
    Json list = Json::array();
    for (const auto& [name, attribute] : attributes.entries()) {
      list.push_back({{"name", Of(name)},
                      {"kind", KindName(attribute)},
                      {"value", Of(attribute)}});
    }
    return list;
  }

  Json Of(const Memlet& memlet) {
    return {{"container", Of(memlet.container)},
            {"subscripts", Of(memlet.subscripts)},
            {"predicate", Of(memlet.predicate.conditions())},
            {"reduction", Of(memlet.reduction)}};
  }

  Json Of(const View& view) {
    return {{"memlet", Of(view.memlet)}, {"shape", Of(view.shape)}};
  }

  Json Leaf(const Scalar& node) {
    if (node.op() == ScalarOp::kRead) return Of(node.memlet());
    if (node.op() == ScalarOp::kIndex) return Of(node.index());
    if (node.op() == ScalarOp::kHolds) return Of(node.predicate().conditions());
    const Literal& literal = node.literal();
    return IsFloat(node.dtype()) ? Of(literal.AsDouble()) : Of(literal.AsInt());
  }

  Json Of(const Scalar& root) {
    Json nodes = Json::array();
    absl::flat_hash_map<const void*, size_t> positions;
    for (const Scalar& node : PostOrder(root)) {
      Json entry = {{"op", Name(node.op())}, {"dtype", Name(node.dtype())}};
      if (node.operands().empty()) entry["value"] = Leaf(node);
      for (const Scalar& operand : node.operands()) {
        entry["operands"].push_back(positions.at(operand.identity()));
      }
      positions[node.identity()] = nodes.size();
      nodes.push_back(std::move(entry));
    }
    return nodes;
  }

  Json Of(const Tasklet& tasklet) {
    return {{"output", Of(tasklet.output)}, {"value", Of(tasklet.value)}};
  }
  Json Of(const Dimension& dimension) {
    return {{"iterator", Of(dimension.iterator)},
            {"begin", Of(dimension.begin)},
            {"end", Of(dimension.end)},
            {"schedule", Name(dimension.schedule)}};
  }
  Json Of(const Map& map) {
    return {{"dimensions", Of(map.dimensions)},
            {"locals", Of(map.locals)},
            {"body", Of(map.body)}};
  }
  Json Of(const Loop& loop) {
    return {{"iterator", Of(loop.iterator)},
            {"begin", Of(loop.begin)},
            {"end", Of(loop.end)},
            {"step", loop.step},
            {"body", Of(loop.body)}};
  }
  Json Of(const While& loop) {
    return {{"condition", Of(loop.condition)}, {"body", Of(loop.body)}};
  }
  Json Of(const Branch& branch) {
    return {{"condition", Of(branch.condition)},
            {"then", Of(branch.then_body)},
            {"else", Of(branch.else_body)}};
  }
  Json Of(const Let& let) {
    return {{"symbol", Of(let.symbol)},
            {"least", Of(let.least)},
            {"most", Of(let.most)},
            {"value", Of(let.value)}};
  }
  static Json Of(const Barrier& /*barrier*/) { return Json::object(); }
  Json Of(const Sync& sync) {
    return {{"on", Name(sync.kind)}, {"value", Of(sync.value)}};
  }
  Json Of(const Prefetch& prefetch) {
    return {{"from", Of(prefetch.from)}, {"ahead", Of(prefetch.ahead)}};
  }
  Json Of(const LibraryNode& call) {
    return {{"op", Of(call.op)},
            {"attributes", Of(call.attributes)},
            {"inputs", Of(call.inputs)},
            {"outputs", Of(call.outputs)}};
  }
  Json Of(const Node& node) {
    Json object = Of(node.content);
    object["kind"] = kNodeKinds[node.content.index()];
    object["location"] = Of(node.location);
    return object;
  }

  TensorEncoder encode_;
  std::map<Symbol, size_t> symbols_;
  Json symbol_table_ = Json::array();
};

}  // namespace

std::string ToJson(const Sdfg& sdfg) {
  return ToJson(sdfg, [](const Array& array) {
    return absl::Base64Escape(array.bytes());
  });
}

std::string ToJson(const Sdfg& sdfg, TensorEncoder encode) {
  Json document = Writer(encode).Graph(sdfg);
  document["format"] = kJsonFormat;
  document["version"] = kJsonVersion;
  return document.dump() + "\n";
}

}  // namespace polyloom
