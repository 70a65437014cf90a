#include "sdfg/validate/validate.h"

#include <initializer_list>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

Sdfg Parse(std::string_view text) {
  return ParseText(absl::StrCat(R"(
    symbol n in [0, inf] typical 10
    input x: float32[n]
    constant w: float32[2] = {1, 2}
    temporary t: float32[n]
    temporary s: float32[8, 8]
  )",
                                text))
      .value();
}

using Refusals = std::initializer_list<std::pair<const char*, const char*>>;

void ExpectRefusals(Refusals refusals) {
  for (const auto& [text, message] : refusals) {
    EXPECT_THAT(Validate(Parse(text)), FailsWith(message)) << text;
  }
}

TEST(ValidateTest, RaisesNoFalseAlarms) {
  for (const char* text : {
           "map i in 0:n { t[i] = x[n - 1 - i] + x[i + 1 | i + 1 < n] }",
           "map i in 0:n { if holds(i > 0) { t[i] = x[i - 1] } }",
           "map i in 0:0 { s[9, 9] = 0.0 }",
           "map i in n:min(n, 4) { t[i] = 0.0 }",
           "map i in 0:8, j in 0:8 - i { s[i, i + j] = 0.0 }",
           "map i in 0:9, j in i:8 { s[i, j] = 0.0 }",
           "map o in 0:(n + 3) // 4 parallel, i in 4*o:min(4*o + 4, n) "
           "{ t[i] = 0.0 }",
           "map i in 0:64 { s[i // 8, i % 8] = 0.0 }",
           "map i in 0:8, k in 0:n { s[i, 0 | k == 0] = 0.0  s[i, 1] add= x[k] "
           "}",
           "map i in 0:8, once in 3:4 { s[i, 0] = 0.0 }",
           "loop i in 0:10 step 7 range [0, 7] divisor 7 { s[i, 0] = 0.0 }",
           "loop i in n - 1:-1 step -1 { s[0, 0] = x[i] }",
           "local a: float32[] map i in 0:n parallel local(a) { a[] = x[i] }",
           "output empty: float32[n, 0]",
           "output empty: float32[max(min(n, 3) - min(n, 5), 0)]",
           "call softmax(x) -> (t) {axis = 0}",
       }) {
    EXPECT_EQ(Validate(Parse(text)), absl::OkStatus()) << text;
  }
}

TEST(ValidateTest, NamesThePlaceTheNodeAndTheContainer) {
  EXPECT_EQ(Validate(Parse(R"(
    map i in 0:n @("model.py", 12, "fc\n") { t[i] = x[i + 1] })"))
                .message(),
            "model.py:12 (fc\\n): tasklet: read of input x: the subscript "
            "i + 1 is out of bounds of size n at i = 9, n = 10");
}

TEST(ValidateTest, ChecksContainers) {
  ExpectRefusals({
      {"input z: float32[-1]", "input z: the size -1 can never be valid"},
      {"input z: float32[n // 0]", "overflows or divides by zero"},
      {"input z: int64[4294967296, 4294967296]", "size in bytes overflows"},
      {"input z: float32[2, 2] order(1, 0)", "only a temporary or a local"},
      {"temporary z: float32[2, 2] order(1, 1)", "[1, 1] is no order"},
      {"temporary z: float32[2] offset(-4)", "z: arena offset"},
      {"input z: float32[2] offset(0)", "only a temporary may lie"},
      {"constant z: float32[2]", "constant z: it has no tensor"},
      {"input z: float32[] = {1}", "only a constant may have a value"},
      {"output y: float32[n]", "output y: it is never written"},
  });
}

TEST(ValidateTest, ChecksLocals) {
  ExpectRefusals({
      {"local a: float32[n] map local(a) {}", "its shape must be constant"},
      {"local a: float32[]", "local a: no map declares it"},
      {"local a: float32[] map local(a) {} map local(a) {}", "declared twice"},
      {"local a: float32[] map local(a) {} a[] = 0.0", "outside the map"},
      {"map local(t) {}", "temporary t is not a local"},
  });
}

TEST(ValidateTest, ChecksSymbols) {
  ExpectRefusals({
      {"symbol m in [-4, -1]", "m can never be valid"},
      {"symbol n in [0, 1]", "n is already declared"},
      {"symbol _0 in [0, 1]", "\"_0\" is not an identifier"},
      {"map i in 0:2 { loop i in 0:2 {} }", "loop i: symbol i is already"},
      {"map a.b in 0:2 {}", "\"a.b\" is not an identifier"},
      {"map i in 0:8 range [0, 6] {}", "map i: iterator i takes the value 7"},
      {"map i in 0:n range [0, 6] {}", "takes the value 9 at n = 10"},
      {"loop i in 0:7 step 3 divisor 2 {}", "takes the value 3"},
      {"loop i in 0:8 step 0 {}", "the step cannot be 0"},
  });
}

TEST(ValidateTest, ChecksAccesses) {
  ExpectRefusals({
      {"s[0] = 0.0", "write to temporary s: its rank is 2"},
      {"s[0, 0] = 0", "it holds float32, not int64"},
      {"x[0] = 0.0", "write to input x: it is read-only"},
      {"w[0] = 0.0", "write to constant w: it is read-only"},
      {"s[0, 0] = w[2]", "the subscript 2 is out of bounds of size 2"},
      {"map i in 0:8, j in 0:8 { s[i, j] = s[i - j, 0] }", "at i = 0, j = 7"},
      {"map i in 0:8 { s[i, 0] = w[i | i > 0] }", "at i = 7"},
      {"s[0, 0] = float32(index(1 // 0))", "divides by zero"},
      {"while 1.0 {}", "while: the condition is a float32"},
      {"if w[5] < 0.0 {}", "branch: read of constant w"},
  });
}

TEST(ValidateTest, ChecksSchedulesAndRaces) {
  ExpectRefusals({
      {"map i in 0:4 vector, j in 0:4 {}", "is not the last"},
      {"map i in 0:6 vector {}", "not a power of two"},
      {"map i in 0:n vector {}", "not a power of two"},
      {"map i in 0:4 vector { map {} }", "may hold only tasklets"},
      {"map i in 0:n unrolled {}", "needs a constant extent"},
      {"map i in 0:8, k in 0:n { s[i, 0] = x[k] }",
       "two iterations of k write the element [0, 0] without a reduction"},
      {"map i in 0:8 { s[i // 2, 0] = 0.0 }", "two iterations of i"},
      {"map k in 0:n parallel { s[0, 0] add= x[k] }", "on different threads"},
      {"local a: float32[] map local(a) { map k in 0:n { a[] = x[k] } }",
       "two iterations of k"},
  });
}

TEST(ValidateTest, ChecksLibraryNodes) {
  ExpectRefusals({
      {"call nonsense(x) -> (t)", "there is no operator"},
      {"call softmax(x) -> (s) {axis = 0}", "call of softmax"},
      {"call softmax(x[_0 + 1] as [n]) -> (t) {axis = 0}", "out of bounds"},
      {"call softmax(x) -> (t[0] as [n]) {axis = 0}", "two iterations of _0"},
      {"call softmax(x) -> (t) {f = [subgraph { output y: bool[] }]}",
       "attribute f: output y: it is never written"},
  });
}

TEST(ValidateTest, ChecksWhatTextCannotSpell) {
  const Sdfg good = Parse("map i in 0:8 { s[i, 0] = w[0] }");
  const auto after = [&](auto edit) {
    Sdfg sdfg = good;
    edit(sdfg, *sdfg.body[0].As<Map>()->body[0].As<Tasklet>());
    return Validate(sdfg);
  };
  EXPECT_THAT(after([](Sdfg&, Tasklet& tasklet) {
                tasklet.output.container = ContainerId{-1};
              }),
              FailsWith("the graph has no container -1"));
  EXPECT_THAT(after([](Sdfg&, Tasklet& tasklet) {
                tasklet.output.subscripts[0] = Symbol{"j", {0, 7}};
              }),
              FailsWith("symbol j is not in scope"));
  EXPECT_THAT(after([](Sdfg&, Tasklet& tasklet) {
                tasklet.output.subscripts[0] = Symbol{"i", {0, 3}};
              }),
              FailsWith("declared in [0, 7], but used in [0, 3]"));
  EXPECT_THAT(after([](Sdfg&, Tasklet& tasklet) {
                Memlet read = tasklet.value.memlet();
                read.reduction = Combiner::kAdd;
                tasklet.value = Scalar::Read(read, DType::kFloat32);
              }),
              FailsWith("only a write may have a reduction"));
  EXPECT_THAT(
      after([](Sdfg& sdfg, Tasklet&) { sdfg[ContainerId{1}].shape = {3}; }),
      FailsWith("it is a float32[3], but its tensor is a float32[2]"));
}

}  // namespace
}  // namespace polyloom
