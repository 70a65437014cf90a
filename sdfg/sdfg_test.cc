#include "sdfg/sdfg.h"

#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "sdfg/io/text.h"
#include "sdfg/io/text_parser.h"
#include "sdfg/support/testing.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using ::testing::ElementsAre;
using ::testing::Field;
using ::testing::Key;

Sdfg Parse(std::string_view text) { return ParseText(text).value(); }

TEST(LiteralTest, ConvertsAndPrintsExactly) {
  EXPECT_EQ(Literal::Float(DType::kFloat32, 0.1).ToString(), "0.1");
  EXPECT_EQ(Literal::Float(DType::kFloat32, 0.1).AsDouble(), 0.1F);
  EXPECT_EQ(Literal::Float(DType::kInt32, -2.9).AsInt(), -2);
  EXPECT_EQ(Literal::Int(DType::kUint8, -1).AsInt(), 255);
  EXPECT_EQ(Literal::Int(DType::kBool, 256).ToString(), "true");
  EXPECT_NE(Literal::Float(DType::kFloat64, 0.0),
            Literal::Float(DType::kFloat64, -0.0));
  EXPECT_EQ(Identity(Combiner::kMax, DType::kFloat32).ToString(), "-inf");
  EXPECT_EQ(Identity(Combiner::kMin, DType::kInt8).ToString(), "127");
}

TEST(ArrayTest, CopiesShareElementsUntilWritten) {
  const Array original = Array::Of<int32_t>({2}, {1, 2});
  Array copy = original;
  EXPECT_EQ(copy.elements<int32_t>().data(),
            original.elements<int32_t>().data());
  copy.mutable_elements<int32_t>()[0] = 9;
  EXPECT_THAT(original.elements<int32_t>(), ElementsAre(1, 2));
  EXPECT_THAT(copy.elements<int32_t>(), ElementsAre(9, 2));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(copy.bytes().data()) % 64, 0);
}

TEST(ArrayTest, RefusesImpossibleShapes) {
  EXPECT_THAT(Array::Create(DType::kInt8, {-1}), FailsWith("int8[-1]"));
  EXPECT_THAT(Array::Create(DType::kInt8, {INT64_MAX, 2}),
              FailsWith("no tensor can be"));
  EXPECT_THAT(Array::FromBytes(DType::kInt16, {2}, "abc"),
              FailsWith("takes 4 bytes, but there are 3"));
}

TEST(ContainerTest, OffsetFollowsTheLayout) {
  Container container{.shape = {2, 3, 5}};
  EXPECT_EQ(container.ByteCount(), 120);
  EXPECT_EQ(container.Offset({1, 0, 4}), 19);
  container.layout.order = {2, 0, 1};
  EXPECT_EQ(container.Offset({1, 0, 4}), 27);
}

template <typename T>
void ExpectKind(const T& value, std::string_view kind) {
  Attributes attributes;
  attributes.Set("one", value).Set("many", std::vector<T>{value, value});
  EXPECT_EQ(attributes.Get<T>("one").value(), value);
  EXPECT_THAT(attributes.Get<std::vector<T>>("many").value(),
              ElementsAre(value, value));
  EXPECT_EQ(KindName(attributes.entries().at("one")), kind);
  EXPECT_EQ(KindName(attributes.entries().at("many")), std::string(kind) + "s");
}

TEST(AttributesTest, HoldEachKind) {
  ExpectKind<int64_t>(3, "int");
  ExpectKind<double>(0.5, "float");
  ExpectKind<std::string>("text", "string");
  ExpectKind(Array::Of<float>({1}, {2}), "tensor");
  ExpectKind(Subgraph(Parse("input x: bool[]")), "subgraph");
  ExpectKind<SymInt>(Symbol{"n", {1, 8}}, "size");
}

TEST(AttributesTest, CopiesAreIndependentAndOrderedByName) {
  const Attributes original = {{"b", int64_t{1}}, {"c", double{NAN}}};
  Attributes copy = original;
  EXPECT_EQ(copy, original);
  copy.Set("a", 2.0).Set("b", "replaced");
  EXPECT_THAT(copy.entries(), ElementsAre(Key("a"), Key("b"), Key("c")));
  EXPECT_TRUE(copy.Remove("c"));
  EXPECT_FALSE(copy.Remove("c"));
  EXPECT_FALSE(copy.Has("c"));
  EXPECT_TRUE(original.Has("c"));
  EXPECT_EQ(original.Get<int64_t>("b").value(), 1);
}

TEST(AttributesTest, ErrorsNameTheAttribute) {
  const Attributes attributes = {{"axis", int64_t{1}}};
  EXPECT_THAT(attributes.Get<double>("epsilon"),
              FailsWith("\"epsilon\" is missing"));
  EXPECT_THAT(attributes.GetOr<double>("axis", 0),
              FailsWith("\"axis\" is of kind int, not float"));
  EXPECT_EQ(attributes.GetOr<double>("epsilon", 0.5).value(), 0.5);
}

TEST(ConstantsTest, EachKindReadsBack) {
  std::vector<Value> values = {{},
                               {true},
                               {int64_t{1}},
                               {double{NAN}},
                               {"text"},
                               {Value::Device{"cuda", 1}},
                               {Value::Enum{"dtype", "float32", 6}},
                               {Array::Of<float>({1}, {2})}};
  values.push_back({Value::List{values}});
  values.push_back({Value::Tuple{values}});
  values.push_back({Value::Dict{values, values}});
  Sdfg sdfg;
  for (const Value& value : values) {
    EXPECT_EQ(sdfg[sdfg.InsertConstant(value)], value);
  }
  EXPECT_NE(Value{0.0}, Value{-0.0});
}

TEST(ConstantsTest, TryResolvesWhatIsKnownAndReportsTheRest) {
  Sdfg sdfg = Parse("input x: bool[] constant w: int8[] = {3}");
  ASSERT_OK_AND_ASSIGN(
      const ConstantId id,
      sdfg.TryInsertConstant({Value::List{{{SymInt(4)}, {ContainerId{1}}}}}));
  EXPECT_EQ(sdfg[id],
            (Value{Value::List{{{int64_t{4}}, {Array::Of<int8_t>({}, {3})}}}}));

  const Sdfg before = sdfg;
  const Value list{Value::List{{{true}, {ContainerId{0}}}}};
  EXPECT_THAT(sdfg.TryInsertConstant({Value::Dict{{{"key"}}, {list}}}),
              FailsWith("value 0: element 1: the input x is unknown"));
  EXPECT_THAT(sdfg.TryInsertConstant({SymInt(Symbol{"n", {1, 8}})}),
              FailsWith("the size n is unknown"));
  EXPECT_EQ(sdfg, before);
}

TEST(SdfgTest, NamesAreUnique) {
  Sdfg sdfg;
  std::vector<std::string> names;
  for (const char* name : {"t", "t_1", "t", "t"}) {
    names.push_back(sdfg[sdfg.Add({.name = name})].name);
  }
  EXPECT_THAT(names, ElementsAre("t", "t_1", "t_2", "t_3"));
}

TEST(SdfgTest, RemovesUnusedContainersAndTheirConstants) {
  Sdfg sdfg = Parse(R"(
    constant dead: int8[] = {1}
    input idle: bool[]
    local unused: int8[]
    constant w: int8[] = {2}
    local used: int8[]
    value = "kept"
    map local(unused, used) { used[] = w[] })");
  sdfg.RemoveUnusedContainers();
  EXPECT_EQ(sdfg, Parse(R"(
    input idle: bool[]
    constant w: int8[] = {2}
    local used: int8[]
    value = "kept"
    map local(used) { used[] = w[] })"));
}

TEST(ScalarTest, IsWellTyped) {
  const Scalar real = Scalar::Of(Literal::Float(DType::kFloat32, 1));
  const Scalar index = Scalar::Index(1);
  EXPECT_THAT(Scalar::TryApply(ScalarOp::kAdd, {real, index}),
              FailsWith("cannot mix float32 and int64"));
  EXPECT_THAT(Scalar::TryApply(ScalarOp::kExp, {index}),
              FailsWith("exp is not defined on int64"));
  EXPECT_THAT(Scalar::TryApply(ScalarOp::kAdd, {real}), FailsWith("takes 2"));
  EXPECT_THAT(Scalar::TryApply(ScalarOp::kBitcast, {real}, DType::kInt64),
              FailsWith("cannot bitcast"));
  EXPECT_EQ(Scalar::Apply(ScalarOp::kLt, {real, real}).dtype(), DType::kBool);
}

TEST(ScalarTest, SubstitutionKeepsSharing) {
  Scalar value = Scalar::Index(Symbol{"i", {0, 9}});
  for (int i = 0; i < 100; ++i) value = value * value;
  const std::vector<Scalar> nodes = PostOrder(Substitute(value, {{"i", 3}}));
  ASSERT_EQ(nodes.size(), 101);
  EXPECT_EQ(nodes.front().index(), 3);
}

TEST(ScalarTest, GuardReachesTheReads) {
  Sdfg sdfg =
      Parse("inout x: float32[4] map i in 0:4 { x[i] = exp(x[i - 1]) }");
  Node& node = sdfg.body[0].As<Map>()->body[0];
  Tasklet& tasklet = *node.As<Tasklet>();
  tasklet.value = Guard(Less(0, tasklet.output.subscripts[0]), tasklet.value,
                        LiteralLike(tasklet.value, 0));
  EXPECT_EQ(
      Heading(sdfg, node),
      "x[i] = select(holds(i - 1 >= 0), exp(x[i - 1 | i - 1 >= 0]), 0.0)");
  EXPECT_EQ(Heading(sdfg, {Substitute(tasklet, {{"i", 0}}), {}}), "x[0] = 0.0");
}

constexpr std::string_view kNest = R"(
  symbol m in [1, 8]
  symbol n in [1, 8]
  input a: float32[n]
  inout b: float32[m]
  output c: float32[n]
  map i in 0:n {
    if a[i] < 0.0 { c[i] add= b[0] } else { call f(b[_0] as [m], _) -> (c) }
  })";

TEST(TraverseTest, VisitsMemletsInProgramOrder) {
  const Sdfg sdfg = Parse(kNest);
  std::vector<std::string> visited;
  ForEachMemlet(sdfg.body[0], [&](const Memlet& memlet, Access access) {
    visited.push_back((access == Access::kRead ? "<" : ">") +
                      ToText(sdfg, memlet));
  });
  EXPECT_THAT(visited,
              ElementsAre("<a[i]", "<b[0]", ">c[i] add", "<b[_0]", ">c[_0]"));
  EXPECT_EQ(ContainersOf(sdfg.body[0], Access::kRead), sdfg.Inputs());
  EXPECT_EQ(ContainersOf(sdfg.body[0], Access::kWrite), sdfg.Outputs());
}

TEST(TraverseTest, EditsLeaveCopiesAlone) {
  const Sdfg original = Parse(kNest);
  Sdfg copy = original;
  EditEachMemlet(copy.body[0], [](Memlet& memlet, Access) {
    memlet.container = ContainerId{1};
  });
  EXPECT_THAT(ContainersOf(copy.body[0]), ElementsAre(ContainerId{1}));
  EXPECT_EQ(original, Parse(kNest));
}

TEST(TraverseTest, FreeSymbolsLeaveOutIteratorsAndAxes) {
  const Sdfg sdfg = Parse(kNest);
  const auto named = [](const char* name) {
    return Field(&Symbol::name, name);
  };
  EXPECT_THAT(FreeSymbols(sdfg.body[0]), ElementsAre(named("m"), named("n")));
  EXPECT_THAT(FreeSymbols(sdfg.body[0].As<Map>()->body[0]),
              ElementsAre(named("i"), named("m"), named("n")));
}

}  // namespace
}  // namespace polyloom
