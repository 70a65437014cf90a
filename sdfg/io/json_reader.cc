#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "nlohmann/json.hpp"
#include "sdfg/io/json.h"
#include "sdfg/io/json_cursor.h"
#include "sdfg/io/json_names.h"
#include "sdfg/support/limits.h"
#include "sdfg/support/names.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// Reads one graph. Read() is overloaded for everything in it.
class Reader {
 public:
  Sdfg Graph(const JsonCursor& at) && {
    for (const JsonCursor& entry : at["symbol_table"].Elements()) {
      symbol_table_.push_back(Definition(entry));
    }
    Sdfg sdfg;
    Read(at["name"], sdfg.name);
    Read(at["symbols"], sdfg.symbols);
    for (const JsonCursor& entry : at["constants"].Elements()) {
      const auto id = sdfg.TryInsertConstant(Get<Value>(entry));
      if (!id.ok()) entry.Fail(id.status().message());
    }
    for (const JsonCursor& entry : at["containers"].Elements()) {
      const auto container = Get<Container>(entry);
      if (sdfg[sdfg.Add(container)].name != container.name) {
        entry.Fail("another container is named ",
                   absl::CEscape(container.name));
      }
      if (!at.ok()) break;
    }
    Read(at["body"], sdfg.body);
    return sdfg;
  }

 private:
  template <typename T>
  T Get(const JsonCursor& at) {
    T value = Blank<T>();
    Read(at, value);
    return value;
  }

  template <typename T>
  static T Blank() {
    if constexpr (std::is_same_v<T, Scalar>) {
      return Scalar::Of({});
    } else if constexpr (std::is_same_v<T, Subgraph>) {
      return Subgraph(Sdfg());
    } else if constexpr (std::is_same_v<T, Node>) {
      return {Map(), {}};
    } else {
      return {};
    }
  }

  template <typename T>
  void Read(const JsonCursor& at, std::vector<T>& list) {
    for (const JsonCursor& entry : at.Elements()) list.push_back(Get<T>(entry));
  }

  template <typename T>
  void Read(const JsonCursor& at, std::optional<T>& optional) {
    if (!at.IsNull()) optional = Get<T>(at);
  }

  // Reads the alternative that `at["kind"]` names, by the names that `name_of`
  // gives to alternatives, from `at["value"]`.
  template <typename... Kinds, typename NameOf>
  void ReadKind(const JsonCursor& at, std::variant<Kinds...>& variant,
                NameOf name_of) {
    variant = at["kind"].Named([&](std::string_view name) {
      std::optional<std::variant<Kinds...>> found;
      for (const auto& blank : {std::variant<Kinds...>(Blank<Kinds>())...}) {
        if (name_of(blank) == name) found = blank;
      }
      return found;
    });
    std::visit([&](auto& content) { Read(at["value"], content); }, variant);
  }

  static void Read(const JsonCursor& at, bool& value) { value = at.Bool(); }
  static void Read(const JsonCursor& at, int& value) {
    value = at.Integer<int>();
  }
  static void Read(const JsonCursor& at, int64_t& value) {
    value = at.Integer();
  }
  static void Read(const JsonCursor& at, double& value) { value = at.Float(); }
  static void Read(const JsonCursor& at, std::string& text) {
    text = at.Bytes();
  }
  static void Read(const JsonCursor& at, ContainerId& id) {
    id = ContainerId{at.Integer<int32_t>()};
  }
  static void Read(const JsonCursor& at, ConstantId& id) {
    id = ConstantId{at.Integer<int32_t>()};
  }
  static void Read(const JsonCursor& at, Combiner& combiner) {
    combiner = at.Named(CombinerNamed);
  }

  void Read(const JsonCursor& at, Array& array) {
    const DType dtype = at["dtype"].Named(DTypeNamed);
    const auto shape = Get<std::vector<int64_t>>(at["shape"]);
    const auto result = Array::FromBytes(dtype, shape, at.Bytes());
    if (!result.ok()) at.Fail(result.status().message());
    array = result.value_or(Array());
  }

  Symbol Definition(const JsonCursor& at) {
    Symbol symbol{at["name"].Bytes(),
                  {at["min"].Integer(), at["max"].Integer()},
                  at["divisor"].Integer(),
                  Get<std::optional<int64_t>>(at["typical"])};
    if (symbol.range.empty() || symbol.divisor < 1) {
      at.Fail("symbol ", absl::CEscape(symbol.name), " can never be valid");
    }
    return symbol;
  }

  void Read(const JsonCursor& at, Symbol& symbol) {
    const auto position = at.Integer<size_t>();
    if (position >= symbol_table_.size()) at.Fail("there is no such symbol");
    if (at.ok()) symbol = symbol_table_[position];
  }

  void Read(const JsonCursor& at, SymInt& value) {
    if (!at.IsList()) {
      value = at.Integer();
      return;
    }
    const std::vector<JsonCursor> parts = at.Elements();
    if (parts.size() < 2) return at.Fail("expected an operator and operands");
    const std::string_view name = parts[0].Word();
    if (name == "+" || name == "*") {
      value = Get<SymInt>(parts[1]);
      for (size_t i = 2; i < parts.size() && at.ok(); ++i) {
        const auto operand = Get<SymInt>(parts[i]);
        value = name == "+" ? value + operand : value * operand;
      }
      return;
    }
    const Atom::Kind kind = parts[0].Named([](std::string_view word) {
      return EnumNamed<Atom::Kind>(kAtomKinds, word);
    });
    const bool is_symbol = kind == Atom::Kind::kSymbol;
    if (parts.size() != (is_symbol ? 2 : 3)) {
      return at.Fail("wrong number of operands");
    }
    value = is_symbol
                ? Get<Symbol>(parts[1])
                : Apply(kind, Get<SymInt>(parts[1]), Get<SymInt>(parts[2]));
  }

  void Read(const JsonCursor& at, Predicate& predicate) {
    predicate = Predicate(Get<Indices>(at));
  }

  static void Read(const JsonCursor& at, SourceLocation& location) {
    location = {at["file"].Bytes(), at["line"].Integer(), at["label"].Bytes()};
  }

  void Read(const JsonCursor& at, Container& container) {
    Read(at["name"], container.name);
    container.dtype = at["dtype"].Named(DTypeNamed);
    Read(at["shape"], container.shape);
    container.role = at["role"].Named(RoleNamed);
    Read(at["order"], container.layout.order);
    Read(at["arena_offset"], container.layout.arena_offset);
    Read(at["streamed"], container.layout.is_streamed);
    container.layout.storage = at["storage"].Named(StorageNamed);
    Read(at["constant"], container.constant);
    Read(at["location"], container.location);
  }

  static void Read(const JsonCursor& at, Value::None& /*none*/) {
    if (!at.IsNull()) at.Fail("expected null");
  }
  static void Read(const JsonCursor& at, Value::Device& device) {
    device = {at["kind"].Bytes(), at["index"].Integer()};
  }
  static void Read(const JsonCursor& at, Value::Enum& value) {
    value = {at["type"].Bytes(), at["member"].Bytes(), at["number"].Integer()};
  }
  void Read(const JsonCursor& at, Value::List& list) {
    Read(at, list.elements);
  }
  void Read(const JsonCursor& at, Value::Tuple& tuple) {
    Read(at, tuple.elements);
  }
  void Read(const JsonCursor& at, Value::Dict& dict) {
    Read(at["keys"], dict.keys);
    Read(at["values"], dict.values);
  }
  void Read(const JsonCursor& at, Value& value) {
    ReadKind(at, value.content,
             [](const auto& content) -> std::optional<std::string_view> {
               if (content.index() >= kConstantKinds.size())
                 return std::nullopt;
               return kConstantKinds[content.index()];
             });
  }

  static void Read(const JsonCursor& at, Subgraph& graph) {
    graph = Subgraph(Reader().Graph(at));
  }

  void Read(const JsonCursor& at, Attributes& attributes) {
    for (const JsonCursor& entry : at.Elements()) {
      const std::string name = entry["name"].Bytes();
      if (attributes.Has(name)) entry.Fail("the attribute is given twice");
      Attribute attribute;
      ReadKind(entry, attribute, KindName);
      attributes.Set(name, std::move(attribute));
    }
  }

  void Read(const JsonCursor& at, Memlet& memlet) {
    Read(at["container"], memlet.container);
    Read(at["subscripts"], memlet.subscripts);
    Read(at["predicate"], memlet.predicate);
    Read(at["reduction"], memlet.reduction);
  }

  void Read(const JsonCursor& at, View& view) {
    Read(at["memlet"], view.memlet);
    Read(at["shape"], view.shape);
  }

  Scalar Leaf(const JsonCursor& at, ScalarOp op, DType dtype) {
    if (op == ScalarOp::kRead) return Scalar::Read(Get<Memlet>(at), dtype);
    if (op == ScalarOp::kIndex) return Scalar::Index(Get<SymInt>(at));
    if (op == ScalarOp::kHolds) return Scalar::Holds(Get<Predicate>(at));
    if (IsFloat(dtype)) return Scalar::Of(Literal::Float(dtype, at.Float()));
    const Literal literal = Literal::Int(dtype, at.Integer());
    if (literal.AsInt() != at.Integer()) at.Fail("expected a ", Name(dtype));
    return Scalar::Of(literal);
  }

  void Read(const JsonCursor& at, Scalar& root) {
    std::vector<Scalar> nodes;
    std::vector<int> depths;
    for (const JsonCursor& entry : at.Elements()) {
      const ScalarOp op = entry["op"].Named(ScalarOpNamed);
      const DType dtype = entry["dtype"].Named(DTypeNamed);
      int depth = 0;
      if (Arity(op) == 0) {
        root = Leaf(entry["value"], op, dtype);
      } else {
        std::vector<Scalar> operands;
        for (const JsonCursor& operand : entry["operands"].Elements()) {
          const auto position = operand.Integer<size_t>();
          if (position >= nodes.size()) {
            return operand.Fail("expected an earlier node");
          }
          operands.push_back(nodes[position]);
          depth = std::max(depth, depths[position] + 1);
        }
        const auto result = Scalar::TryApply(op, std::move(operands), dtype);
        if (!result.ok()) return entry.Fail(result.status().message());
        root = *result;
      }
      if (root.dtype() != dtype) entry.Fail("it gives a ", Name(root.dtype()));
      if (depth > kDeepestScalar)
        return entry.Fail("the expression is too deep");
      nodes.push_back(root);
      depths.push_back(depth);
    }
    if (nodes.empty()) at.Fail("expected at least one node");
  }

  void Read(const JsonCursor& at, Dimension& dimension) {
    Read(at["iterator"], dimension.iterator);
    Read(at["begin"], dimension.begin);
    Read(at["end"], dimension.end);
    dimension.schedule = at["schedule"].Named(ScheduleNamed);
  }

  void Read(const JsonCursor& at, Node& node) {
    const std::string_view kind =
        kNodeKinds[at["kind"].Named([](std::string_view word) {
          return EnumNamed<size_t>(kNodeKinds, word);
        })];
    if (kind == "tasklet") {
      node.content =
          Tasklet{Get<Memlet>(at["output"]), Get<Scalar>(at["value"])};
    } else if (kind == "map") {
      node.content = Map{Get<std::vector<Dimension>>(at["dimensions"]),
                         Get<Body>(at["body"]),
                         Get<std::vector<ContainerId>>(at["locals"])};
    } else if (kind == "loop") {
      node.content = Loop{Get<Symbol>(at["iterator"]), Get<SymInt>(at["begin"]),
                          Get<SymInt>(at["end"]), at["step"].Integer(),
                          Get<Body>(at["body"])};
    } else if (kind == "while") {
      node.content = While{Get<Scalar>(at["condition"]), Get<Body>(at["body"])};
    } else if (kind == "branch") {
      node.content = Branch{Get<Scalar>(at["condition"]), Get<Body>(at["then"]),
                            Get<Body>(at["else"])};
    } else if (kind == "let") {
      node.content = Let{Get<Symbol>(at["symbol"]), Get<SymInt>(at["least"]),
                         Get<SymInt>(at["most"]), Get<Scalar>(at["value"])};
    } else if (kind == "barrier") {
      node.content = Barrier{};
    } else if (kind == "sync") {
      node.content =
          Sync{at["on"].Named(SyncKindNamed), Get<SymInt>(at["value"])};
    } else if (kind == "prefetch") {
      node.content =
          Prefetch{Get<Memlet>(at["from"]), Get<SymInt>(at["ahead"])};
    } else {
      node.content =
          LibraryNode{at["op"].Bytes(), Get<Attributes>(at["attributes"]),
                      Get<std::vector<std::optional<View>>>(at["inputs"]),
                      Get<std::vector<View>>(at["outputs"])};
    }
    Read(at["location"], node.location);
  }

  std::vector<Symbol> symbol_table_;
};

absl::StatusOr<nlohmann::json> Parse(std::string_view text) {
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& error) {
    // The library quotes the last token, which may be a whole tensor.
    const std::string_view reason = error.what();
    return Invalid("not JSON: ", reason.substr(0, reason.find("; last read")));
  }
}

}  // namespace

absl::StatusOr<Sdfg> FromJson(std::string_view text) {
  ASSIGN_OR_RETURN(const nlohmann::json document, Parse(text));
  absl::Status status;
  const JsonCursor root(document, status);
  if (root["format"].Word() != kJsonFormat) {
    return Invalid("not a graph: $.format is not \"", kJsonFormat, "\"");
  }
  const int64_t version = root["version"].Integer();
  if (version > kJsonVersion) {
    return Unsupported("the graph has format version ", version,
                       ", but this Polyloom reads only up to version ",
                       kJsonVersion);
  }
  if (version < 1) root["version"].Fail("there is no such version");
  Sdfg sdfg = Reader().Graph(root);
  RETURN_IF_ERROR(status);
  return sdfg;
}

}  // namespace polyloom
