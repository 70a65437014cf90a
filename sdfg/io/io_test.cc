#include <bit>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sdfg/io/dot.h"
#include "sdfg/io/json.h"
#include "sdfg/io/text.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"
#include "sdfg/validate/validate.h"

namespace polyloom {
namespace {

using ::testing::HasSubstr;

// A valid graph with every kind of node, as ToText() prints it.
constexpr std::string_view kProgram = R"(sdfg example
symbol n in [2, inf] divisor 2 typical 8
input a: float32[n, 16]
input "odd \"name\"\n\377": int32[]
inout map: float32[8]
constant b: float32[2, 2] = {1.5, -0.0, inf, 1e-05}
temporary t: float32[n, 8] order(1, 0) offset(64*n)
local acc: float32[4]
output c.0: float32[n, 8] @("model.py", 12, "fc")
map i in 0:n parallel, j in 0:8 @("model.py", 12, "fc") {
  t[i, j] = 0.0
  loop k in 14:-1 step -2 range [0, 15] divisor 2 {
    t[i, j] add= a[i, k] * b[j % 2, k // 8] @("", 0, "")
  }
}
map i in 0:n // 2 local(acc) {
  map j in 0:4 vector {
    $0 = t[2*i, j - 1 | j - 1 >= 0] + 1.0
    acc[j] = select($0 < -2.0, -$0, max($0, 0.5) * float32(index(j*n + min(i, 3))))
  }
}
prefetch a[0, 1] + 16*n
barrier
while map[0] < 8.0 {
  if holds(n - 5 >= 0) {
    map[0] = float32(float64(map[0] - (map[1] - -(1.0))) + 0.1:float64)
  } else {
    map[0] = bitcast(or("odd \"name\"\n\377"[], 7:int32), float32)
  }
}
call batch_norm(a[_0, 2*_1] as [n, 8], map, map, _, map) -> (c.0) {axis = 1, epsilon = 1e-05}
)";

// Every kind of constant and of attribute.
constexpr std::string_view kData = R"(symbol n in [1, 4]
value = (none, true, -9223372036854775808, -0.0, nan, "a\"\\\377", [], ())
value = {"k": [device("cpu", -1), enum("dtype", "float32", 6)], 2: bool[2]{true, false}}
value = uint64[1]{18446744073709551615}
call op() -> () {"a b" = "\n", f = -inf, fs = [0.1, nan], i = 1, is = [1, 2]}
call op() -> () {n = size(2*n), ns = [size(n), size(3)], s = ["", "x"]}
call op() -> () {t = int8[]{-1}, ts = [float64[0]{}], u = floats[], v = subgraphs[]}
call op() -> () {g = subgraph {
  output y: uint64[]
  y[] = 18446744073709551615:uint64
}, gs = [subgraph {
}]}
)";

Sdfg Parse(std::string_view text) { return ParseText(text).value(); }

// x + x, that plus itself, and so on: a small graph, but a huge tree.
Sdfg Doublings(int count) {
  Sdfg sdfg = Parse("inout x: float32[] x[] = x[]");
  Scalar& value = sdfg.body[0].As<Tasklet>()->value;
  for (int i = 0; i < count; ++i) value = value + value;
  return sdfg;
}

TEST(TextTest, PrintsWhatItParses) {
  for (const std::string_view text : {kProgram, kData}) {
    ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, ParseText(text));
    EXPECT_EQ(ToText(sdfg), text);
  }
  EXPECT_OK(Validate(Parse(kProgram)));
}

TEST(TextTest, ParsesShorthands) {
  EXPECT_EQ(ToText(Parse(R"(
    output y: bool[9]  # A comment.
    map i in 0:9 { y[i | 2 < i && i == 4] = add(1, 2) > 3 })")),
            R"(output y: bool[9]
map i in 0:9 {
  y[i | i - 3 >= 0 && -i + 4 >= 0 && i - 4 >= 0] = 3 < 1 + 2
}
)");
}

TEST(TextTest, StaysShort) {
  EXPECT_EQ(ToText(Parse("constant w: float32[64] = random(1)")),
            "constant w: float32[64] = {...}\n");
  const std::string text = ToText(Doublings(100));
  EXPECT_LT(text.size(), 2000);
  EXPECT_EQ(Parse(text), Doublings(100));
}

TEST(TextTest, PrintsDanglingIds) {
  EXPECT_EQ(ToText(Sdfg(), Doublings(0).body[0]),
            "<container 0>[] = <container 0>[]\n");
}

TEST(TextTest, ErrorsNameTheLine) {
  for (const auto& [text, message] :
       std::vector<std::pair<const char*, const char*>>{
           {"\ninput x: half[]", "line 2, at 'half': expected an element type"},
           {"input x: bool[m]", "at 'm': expected a symbol in scope"},
           {"y[] = 1", "no container is named y"},
           {"input x: bool[] input x: bool[]", "two containers are named x"},
           {"if 1 < 2.0 {}", "lt cannot mix int64 and float32"},
           {"if 300:int8 {}", "expected a int8"},
           {"constant w: int8[2] = {1}", "do not fill a int8[2]"},
           {"call f() -> () {a = [1, 2.0]}", "all of one kind"},
           {"map i in 0:4 {", "at the end: expected '}'"},
           {"}", "expected the end"},
       }) {
    EXPECT_THAT(ParseText(text), FailsWith(message)) << text;
  }
}

TEST(JsonTest, RoundTripsExactly) {
  Sdfg odd_bits;
  odd_bits.name = std::string("\0caf\xC3\xA9", 6);
  odd_bits.InsertConstant({std::bit_cast<double>(0xFFF8000000000123)});
  odd_bits.InsertConstant({5e-324});
  odd_bits.AddConstant("\xC3",
                       Array::Of<float>({}, {std::bit_cast<float>(~0)}));
  for (const Sdfg& sdfg : {Sdfg(), Parse(kProgram), Parse(kData), odd_bits,
                           Doublings(100), Parse("input x: bool[1 // 0]")}) {
    const std::string json = ToJson(sdfg);
    ASSERT_OK_AND_ASSIGN(const Sdfg read, FromJson(json));
    EXPECT_EQ(read, sdfg) << ToText(read);
    EXPECT_EQ(ToJson(read), json);
  }
}

// Files that users have stored must stay readable.
TEST(JsonTest, ReadsVersionOne) {
  ASSERT_OK_AND_ASSIGN(const Sdfg sdfg, FromJson(R"({
    "format": "polyloom-sdfg", "version": 1, "name": "g", "symbols": [0],
    "symbol_table": [
      {"name": "n", "min": 1, "max": 9, "divisor": 1, "typical": null}],
    "constants": [{"kind": "tensor", "value":
                   {"dtype": "int16", "shape": [1], "base64": "AgE="}}],
    "containers": [{
      "name": "x", "dtype": "float32", "role": "inout", "order": [],
      "streamed": false, "storage": "default",
      "shape": [["+", ["*", ["symbol", 0], 2], 1]], "arena_offset": null,
      "constant": null, "location": {"file": "", "line": 0, "label": ""}}],
    "body": [{
      "kind": "tasklet", "location": {"file": "m.py", "line": 3, "label": ""},
      "output": {"container": 0, "subscripts": [["//", ["symbol", 0], 2]],
                 "predicate": [], "reduction": "max"},
      "value": [{"op": "literal", "dtype": "float32", "value": 1.5},
                {"op": "mul", "dtype": "float32", "operands": [0, 0]}]}]})"));
  EXPECT_EQ(ToText(sdfg), R"(sdfg g
symbol n in [1, 9]
inout x: float32[2*n + 1]
value = int16[1]{258}
x[n // 2] max= 1.5 * 1.5 @("m.py", 3, "")
)");
}

TEST(JsonTest, ErrorsNameThePath) {
  const std::string json = ToJson(Parse(kProgram));
  const auto with = [&](std::string_view from, std::string_view to) {
    return FromJson(absl::StrReplaceAll(json, {{from, to}}));
  };
  EXPECT_THAT(with(R"("version":1)", R"("version":2)"),
              FailsWith("format version 2, but this Polyloom reads only"));
  EXPECT_THAT(with("parallel", "eager"),
              FailsWith("$.body[0].dimensions[0].schedule: \"eager\" is"));
  EXPECT_THAT(with(R"("step")", R"("stop")"),
              FailsWith("$.body[0].body[1]: \"step\" is missing"));
  EXPECT_THAT(with(R"("step":-2)", R"("step":9223372036854775808)"),
              FailsWith("step: expected an integer in range"));
  EXPECT_THAT(with("[2,2]", "[2,3]"),
              FailsWith("$.constants[0].value: a float32[2, 3] takes 24"));
  EXPECT_THAT(with(R"("name":"t")", R"("name":"a")"),
              FailsWith("$.containers[4]: another container is named a"));
  EXPECT_THAT(with(R"("operands":[0,1])", R"("operands":[0,2])"),
              FailsWith("operands[1]: expected an earlier node"));
  EXPECT_THAT(FromJson(json.substr(0, 100)), FailsWith("not JSON"));
  EXPECT_THAT(FromJson("[1]"), FailsWith("not a graph"));
}

TEST(JsonTest, LimitsDepthAndGrowth) {
  const auto with_size = [](std::string_view size) {
    return FromJson(absl::StrReplaceAll(
        ToJson(Parse("symbol n in [0, inf] input x: bool[777]")),
        {{"777", size}}));
  };
  std::string deep;
  for (int i = 0; i < 100000; ++i) deep += R"(["+",)";
  EXPECT_THAT(with_size(deep + "1" + std::string(100000, ']')),
              FailsWith("nested more than 1024 deep"));
  std::string product = R"(["*")";
  for (int i = 2; i < 60; ++i) {
    absl::StrAppend(&product, R"(,["+",1,["%",["symbol",0],)", i, "]]");
  }
  EXPECT_THAT(Validate(with_size(product + "]").value()),
              FailsWith("too complex"));
  EXPECT_THAT(FromJson(ToJson(Doublings(10001))), FailsWith("too deep"));
  EXPECT_THAT(Validate(Doublings(10001)), FailsWith("10000 operations deep"));
  EXPECT_OK(Validate(FromJson(ToJson(Doublings(10000))).value()));
}

TEST(JsonTest, ReadsTheDeepestGraphThatIsValid) {
  const auto nested = [](int nodes, int atoms) {
    std::string index = "n";
    for (int i = 1; i < atoms; ++i) {
      index =
          absl::StrCat(i % 2 == 0 ? "min" : "max", "(n*", index, " + 1, m)");
    }
    std::string body = absl::StrCat("x[] = index(", index, ")");
    for (int i = 0; i < nodes; ++i) body = absl::StrCat("map { ", body, " }");
    return Parse("symbol n in [0, inf] symbol m in [0, inf] inout x: int64[] " +
                 body);
  };
  const Sdfg deepest = nested(200, 200);
  EXPECT_OK(Validate(deepest));
  EXPECT_TRUE(FromJson(ToJson(deepest)).value() == deepest);
  EXPECT_THAT(Validate(nested(201, 1)), FailsWith("nested more than 200 deep"));
  EXPECT_THAT(Validate(nested(1, 201)), FailsWith("too complex"));
}

// Whatever replaces a number, the graph is refused or can be worked with.
TEST(JsonTest, SurvivesDamageToEachNumber) {
  const std::string json = ToJson(Parse(kProgram));
  int unreadable = 0;
  int invalid = 0;
  constexpr std::string_view kDigits = "-0123456789";
  for (size_t at = 0; (at = json.find_first_of(kDigits, at)) != json.npos;) {
    const size_t end = json.find_first_not_of(kDigits, at);
    for (const char* damage : {"0", "1", "-1", "5", "9223372036854775807",
                               "-9223372036854775808", "null", "[]"}) {
      const absl::StatusOr<Sdfg> sdfg =
          FromJson(absl::StrCat(json.substr(0, at), damage, json.substr(end)));
      if (!sdfg.ok()) {
        ++unreadable;
        continue;
      }
      EXPECT_THAT(ToText(*sdfg), HasSubstr("sdfg example"));
      EXPECT_EQ(FromJson(ToJson(*sdfg)).value(), *sdfg);
      invalid += Validate(*sdfg).ok() ? 0 : 1;
    }
    at = end;
  }
  EXPECT_GT(unreadable, 100);
  EXPECT_GT(invalid, 100);
}

TEST(DotTest, DerivesDataflowFromMemlets) {
  const std::string dot = ToDot(Parse(R"(
    input x: float32[4]
    output y: float32[]
    y[] = 0.0
    map i in 0:4 { y[] add= x[i] })"));
  EXPECT_THAT(dot, HasSubstr(R"(
n0 [shape=box label="y[] = 0.0"]
subgraph cluster_n2 {
label="map i in 0:4" style=rounded
n3 [shape=box label="y[] add= x[i]"]
}
n1 [style=filled fillcolor=lightblue label="y\nfloat32[]"]
n0 -> n1 [label=" y[]"]
n4 [style=filled fillcolor=lightblue label="x\nfloat32[4]"]
n4 -> n3 [label=" x[i]"]
n5 [style=filled fillcolor=lightblue label="y\nfloat32[]"]
n1 -> n5 [style=dotted]
n3 -> n5 [label=" y[] add" style=dashed]
})"));
}

TEST(DotTest, EscapesUsersText) {
  EXPECT_THAT(ToDot(Parse(kProgram)),
              HasSubstr(R"(label="odd \\\"name\\\"\\n\\377\nint32[]")"));
}

}  // namespace
}  // namespace polyloom
