#include "sdfg/io/text_parser.h"

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/io/expression_parser.h"
#include "sdfg/io/tokens.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

template <typename T>
void AddListOf(const std::vector<Attribute>& elements,
               std::vector<Attribute>& lists) {
  std::vector<T> list;
  for (const Attribute& element : elements) {
    if (!std::holds_alternative<T>(element)) return;
    list.push_back(std::get<T>(element));
  }
  lists.emplace_back(std::move(list));
}

// `elements` as each kind of list that can hold them.
std::vector<Attribute> ListsOf(const std::vector<Attribute>& elements) {
  std::vector<Attribute> lists;
  for (const auto add :
       {AddListOf<int64_t>, AddListOf<double>, AddListOf<std::string>,
        AddListOf<Array>, AddListOf<Subgraph>, AddListOf<SymInt>}) {
    add(elements, lists);
  }
  return lists;
}

// Parses one graph, up to a closing brace or the end.
class GraphParser {
 public:
  explicit GraphParser(Tokens& tokens)
      : tokens_(tokens), expressions_(tokens, sdfg_) {}

  Sdfg Parse() && {
    if (AcceptKeyword("sdfg")) sdfg_.name = tokens_.Name();
    while (AcceptDeclaration()) {
    }
    sdfg_.body = ParseNodes({});
    return std::move(sdfg_);
  }

 private:
  // A container may have the name of a keyword.
  bool AcceptKeyword(std::string_view keyword) {
    return tokens_.Peek(1) != "[" && tokens_.Accept(keyword);
  }

  bool AcceptDeclaration() {
    if (AcceptKeyword("symbol")) {
      Symbol symbol{tokens_.Name()};
      tokens_.Expect("in");
      symbol.range = ParseRange();
      sdfg_.symbols.push_back(Declare(std::move(symbol)));
    } else if (AcceptKeyword("measured")) {
      ParseLoop(/*may_step=*/false);
    } else if (AcceptKeyword("value")) {
      tokens_.Expect("=");
      sdfg_.InsertConstant(ParseValue());
    } else if (const std::optional<Role> role = RoleNamed(tokens_.Peek());
               role && AcceptKeyword(Name(*role))) {
      ParseContainer(*role);
    } else {
      return false;
    }
    return true;
  }

  Interval ParseRange() {
    Interval range;
    tokens_.Expect("[");
    if (tokens_.Peek(1) != "inf" ||
        !(tokens_.Accept("-") && tokens_.Accept("inf"))) {
      range.min = tokens_.Integer();
    }
    tokens_.Expect(",");
    if (!tokens_.Accept("inf")) range.max = tokens_.Integer();
    tokens_.Expect("]");
    return range;
  }

  // Parses what else is known of `symbol`, and brings it into scope.
  Symbol Declare(Symbol symbol) {
    if (AcceptKeyword("divisor")) symbol.divisor = tokens_.Integer();
    if (AcceptKeyword("typical")) symbol.typical = tokens_.Integer();
    return expressions_.symbols().emplace_back(std::move(symbol));
  }

  void ParseContainer(Role role) {
    Container container{.name = tokens_.Name(), .role = role};
    tokens_.Expect(":");
    container.dtype = tokens_.Type();
    container.shape = expressions_.ParseShape();
    if (tokens_.AcceptCall("order")) {
      tokens_.List(")", [&] {
        container.layout.order.push_back(static_cast<int>(tokens_.Integer()));
      });
    }
    if (tokens_.AcceptCall("offset")) {
      container.layout.arena_offset = expressions_.ParseIndex();
      tokens_.Expect(")");
    }
    container.layout.is_streamed = tokens_.Accept("streamed");
    if (tokens_.Peek(1) != "[") {
      container.layout.storage =
          tokens_.AcceptNamed(StorageNamed).value_or(Storage::kDefault);
    }
    if (tokens_.Accept("=")) {
      container.constant = sdfg_.InsertConstant(
          {ParseElements(container.dtype, container.shape)});
    }
    container.location = ParseLocation({});
    if (sdfg_[sdfg_.Add(container)].name != container.name) {
      tokens_.Fail("two containers are named " + container.name);
    }
  }

  Array ParseElements(DType dtype, const Shape& shape) {
    const std::optional<std::vector<int64_t>> sizes = StaticShape(shape);
    if (!sizes || !Array::Create(dtype, *sizes).ok()) {
      tokens_.Fail("no tensor can be a " + TypeString(dtype, shape));
      return {};
    }
    if (tokens_.AcceptCall("random")) {
      const int64_t seed = tokens_.Integer();
      tokens_.Expect(")");
      return RandomArray(dtype, *sizes, seed);
    }
    std::vector<Literal> literals;
    tokens_.Expect("{");
    tokens_.List("}", [&] { literals.push_back(tokens_.LiteralOf(dtype)); });
    Array array(dtype, *sizes);
    if (std::ssize(literals) != array.size()) {
      tokens_.Fail("the elements do not fill a " + array.TypeString());
      return {};
    }
    Dispatch(dtype, [&]<typename T>(T) {
      for (size_t i = 0; i < literals.size(); ++i) {
        array.mutable_elements<T>()[i] = literals[i].As<T>();
      }
    });
    return array;
  }

  // The kinds that constants and attributes have in common.
  template <typename Variant>
  Variant ParseData() {
    if (tokens_.Peek().starts_with('"')) return {tokens_.Name()};
    if (const std::optional<DType> dtype = tokens_.AcceptNamed(DTypeNamed)) {
      return {ParseElements(*dtype, expressions_.ParseShape())};
    }
    if (tokens_.PeekLiteral() == DType::kInt64) return {tokens_.Integer()};
    return {tokens_.LiteralOf(DType::kFloat64).AsDouble()};
  }

  std::vector<Value> ParseValues(std::string_view close) {
    std::vector<Value> values;
    tokens_.List(close, [&] { values.push_back(ParseValue()); });
    return values;
  }

  Value ParseValue() {
    if (tokens_.Accept("none")) return {};
    if (tokens_.PeekLiteral() == DType::kBool)
      return {tokens_.Take() == "true"};
    if (tokens_.Accept("[")) return {Value::List{ParseValues("]")}};
    if (tokens_.Accept("(")) return {Value::Tuple{ParseValues(")")}};
    if (tokens_.AcceptCall("device")) {
      return {Value::Device{NameThen(","), IntegerThen(")")}};
    }
    if (tokens_.AcceptCall("enum")) {
      return {Value::Enum{NameThen(","), NameThen(","), IntegerThen(")")}};
    }
    if (!tokens_.Accept("{")) return ParseData<Value>();
    Value::Dict dict;
    tokens_.List("}", [&] {
      dict.keys.push_back(ParseValue());
      tokens_.Expect(":");
      dict.values.push_back(ParseValue());
    });
    return {std::move(dict)};
  }

  Attribute ParseAttribute() {
    if (tokens_.AcceptCall("size")) {
      const SymInt size = expressions_.ParseIndex();
      tokens_.Expect(")");
      return size;
    }
    if (tokens_.Accept("subgraph")) {
      tokens_.Expect("{");
      const Subgraph graph(GraphParser(tokens_).Parse());
      tokens_.Expect("}");
      return graph;
    }
    for (const Attribute& empty : ListsOf({})) {
      if (!tokens_.Accept(KindName(empty))) continue;
      tokens_.Expect("[");
      tokens_.Expect("]");
      return empty;
    }
    if (!tokens_.Accept("[")) return ParseData<Attribute>();
    std::vector<Attribute> elements;
    tokens_.List("]", [&] { elements.push_back(ParseAttribute()); });
    const std::vector<Attribute> lists = ListsOf(elements);
    if (lists.size() == 1) return lists.front();
    tokens_.Fail("a list needs elements, all of one kind");
    return {};
  }

  std::string NameThen(std::string_view token) {
    std::string name = tokens_.Name();
    tokens_.Expect(token);
    return name;
  }

  int64_t IntegerThen(std::string_view token) {
    const int64_t integer = tokens_.Integer();
    tokens_.Expect(token);
    return integer;
  }

  SourceLocation ParseLocation(const SourceLocation& inherited) {
    if (!tokens_.AcceptCall("@")) return inherited;
    return {NameThen(","), IntegerThen(","), NameThen(")")};
  }

  Body ParseNodes(const SourceLocation& inherited) {
    Body body;
    while (!tokens_.Peek().empty() && tokens_.Peek() != "}") {
      if (!expressions_.AcceptDefinition())
        body.push_back(ParseNode(inherited));
    }
    return body;
  }

  Node ParseNode(const SourceLocation& inherited) {
    const size_t outer_symbols = expressions_.symbols().size();
    Node node{ParseHeading(), ParseLocation(inherited)};
    const std::vector<Body*> bodies = BodiesOf(node);
    for (Body* body : bodies) {
      if (body != bodies.front() && !AcceptKeyword("else")) break;
      tokens_.Expect("{");
      *body = ParseNodes(node.location);
      tokens_.Expect("}");
    }
    if (node.As<Let>() == nullptr) expressions_.symbols().resize(outer_symbols);
    return node;
  }

  decltype(Node::content) ParseHeading() {
    if (AcceptKeyword("map")) return ParseMap();
    if (AcceptKeyword("loop")) return ParseLoop(/*may_step=*/true);
    if (AcceptKeyword("while")) return While{expressions_.ParseScalar()};
    if (AcceptKeyword("if")) return Branch{expressions_.ParseScalar()};
    if (AcceptKeyword("let")) return ParseLet();
    if (AcceptKeyword("barrier")) return Barrier{};
    if (AcceptKeyword("sync")) return ParseSync();
    if (AcceptKeyword("prefetch")) return ParsePrefetch();
    if (AcceptKeyword("call")) return ParseCall();
    Memlet output = expressions_.ParseMemlet();
    output.reduction = tokens_.AcceptNamed(CombinerNamed);
    tokens_.Expect("=");
    return Tasklet{std::move(output), expressions_.ParseScalar()};
  }

  Loop ParseLoop(bool may_step) {
    const std::string name = NameThen("in");
    Loop loop{.begin = expressions_.ParseIndex()};
    tokens_.Expect(":");
    loop.end = expressions_.ParseIndex();
    if (may_step && tokens_.Accept("step")) loop.step = tokens_.Integer();
    Symbol iterator = loop.step > 0
                          ? MakeIterator(name, loop.begin, loop.end)
                          : MakeIterator(name, loop.end + 1, loop.begin + 1);
    if (tokens_.Accept("range")) iterator.range = ParseRange();
    loop.iterator = Declare(std::move(iterator));
    return loop;
  }

  Sync ParseSync() {
    const std::optional<Sync::Kind> kind = tokens_.AcceptNamed(SyncKindNamed);
    if (!kind) tokens_.Expect(Name(Sync::Kind::kCopies));
    return {kind.value_or(Sync::Kind::kCopies), expressions_.ParseIndex()};
  }

  Prefetch ParsePrefetch() {
    Memlet from = expressions_.ParseMemlet();
    tokens_.Expect("+");
    return {std::move(from), expressions_.ParseIndex()};
  }

  Let ParseLet() {
    const Loop bounds = ParseLoop(/*may_step=*/false);
    tokens_.Expect("=");
    return {bounds.iterator, bounds.begin, bounds.end - 1,
            expressions_.ParseScalar()};
  }

  Map ParseMap() {
    Map map;
    if (tokens_.Peek(1) == "in") {
      do {
        const Loop loop = ParseLoop(/*may_step=*/false);
        map.dimensions.push_back({loop.iterator, loop.begin, loop.end,
                                  tokens_.AcceptNamed(ScheduleNamed)
                                      .value_or(Schedule::kSequential)});
      } while (tokens_.Accept(","));
    }
    if (tokens_.AcceptCall("local")) {
      tokens_.List(
          ")", [&] { map.locals.push_back(expressions_.ParseContainer()); });
    }
    return map;
  }

  LibraryNode ParseCall() {
    LibraryNode call{.op = NameThen("(")};
    tokens_.List(")", [&] {
      call.inputs.emplace_back();
      if (!tokens_.Accept("_")) call.inputs.back() = expressions_.ParseView();
    });
    tokens_.Expect("->");
    tokens_.Expect("(");
    tokens_.List(")",
                 [&] { call.outputs.push_back(expressions_.ParseView()); });
    if (tokens_.Accept("{")) {
      tokens_.List("}", [&] {
        const std::string name = NameThen("=");
        call.attributes.Set(name, ParseAttribute());
      });
    }
    return call;
  }

  Tokens& tokens_;
  Sdfg sdfg_;
  ExpressionParser expressions_;
};

}  // namespace

absl::StatusOr<Sdfg> ParseText(std::string_view text) {
  Tokens tokens(text);
  Sdfg sdfg = GraphParser(tokens).Parse();
  if (!tokens.Peek().empty()) tokens.Fail("expected the end");
  RETURN_IF_ERROR(tokens.status());
  return sdfg;
}

}  // namespace polyloom
