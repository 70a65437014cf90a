#include "polyloom/api.h"

#include <cfenv>
#include <cmath>
#include <cstdint>
#include <fstream>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace polyloom {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;
using Ints = std::vector<int64_t>;
using Tensors = std::vector<Tensor>;

std::string ErrorOf(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

Tensors Identity(const Operands& inputs, const Attributes&) {
  return {*inputs[0]};
}

// y = op(x), for two floats.
Sdfg Calling(const std::string& op, const Attributes& attributes = {}) {
  Sdfg sdfg;
  const Tensor x = sdfg.Input("x", POLYLOOM_FLOAT32, {2});
  sdfg.Output("y", Call(op, {x}, attributes)[0]);
  return sdfg;
}

std::vector<float> Evaluate(const Sdfg& sdfg, float a, float b) {
  return Compile(sdfg)
      .Run({Array::Of<float>({2}, {a, b})})[0]
      .Elements<float>();
}

TEST(ArrayTest, KeepsTypeShapeAndValues) {
  const Array array = Array::Of<int16_t>({1, 2}, {-3, 4});
  EXPECT_EQ(array.dtype(), POLYLOOM_INT16);
  EXPECT_THAT(array.shape(), ElementsAre(1, 2));
  EXPECT_THAT(array.Elements<int16_t>(), ElementsAre(-3, 4));
  EXPECT_EQ(Array::Of<uint64_t>({}, {1}).dtype(), POLYLOOM_UINT64);
  EXPECT_EQ(Array::Of<int8_t>({}, {1}).dtype(), POLYLOOM_INT8);
  EXPECT_THAT(Array::Of<double>({0}, {}).Elements<double>(), ElementsAre());
  EXPECT_THROW(array.Elements<uint16_t>(), Error);
  EXPECT_THROW(Array::Of<float>({3}, {1, 2}), Error);
  EXPECT_THROW(Array::Of<float>({-1}, {}), Error);
}

TEST(ApiTest, OnlyARunFollowsTheCallersRounding) {
  std::fesetround(FE_DOWNWARD);
  Sdfg sdfg;
  const Tensor x = sdfg.Input("x", POLYLOOM_FLOAT32, {1});
  sdfg.Output("literal", ScalarLike(x, 0x1.5555555555555p-2));
  sdfg.Output("computed", 1 / x);
  const auto results = Compile(sdfg).Run({Array::Of<float>({1}, {3})});
  EXPECT_EQ(std::fegetround(), FE_DOWNWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_THAT(results[0].Elements<float>(), ElementsAre(0x1.555556p-2F));
  EXPECT_THAT(results[1].Elements<float>(), ElementsAre(0x1.555554p-2F));
}

TEST(ApiTest, BuildsCompilesAndRunsWithAnySize) {
  const Size n = Size::Symbol("n", 1, 8);
  Sdfg sdfg;
  const Tensor x = sdfg.Input("x", POLYLOOM_FLOAT32, {n, 2});
  const Tensor w = sdfg.Constant("w", Array::Of<float>({2, 1}, {10, 1}));
  const Tensor y = Call("matmul", {x, w})[0];
  EXPECT_TRUE(y.shape() == (Shape{n, 1}));
  EXPECT_EQ(n.constant(), std::nullopt);
  EXPECT_EQ(y.shape()[1].constant(), 1);
  sdfg.Output("y", (2 * (1 + y) - 4) / 2);
  sdfg.Output("z", 1 - (-(12 / x) * 3 + 2));

  const Program program = Compile(sdfg, {.threads = 1});
  const auto two = program.Run({Array::Of<float>({2, 2}, {1, 2, 3, 4})});
  ASSERT_EQ(two.size(), 2);
  EXPECT_THAT(two[0].Elements<float>(), ElementsAre(11, 33));
  EXPECT_THAT(two[1].Elements<float>(), ElementsAre(35, 17, 11, 8));
  EXPECT_THAT(program.Run({Array::Of<float>({1, 2}, {1, 2})})[0].shape(),
              ElementsAre(1, 1));
  EXPECT_THAT(ErrorOf([&] { program.Run({Array::Of<int>({1, 2}, {1, 2})}); }),
              HasSubstr("input 'x' must be float32[n, 2]"));
  EXPECT_THROW(program.Run({}), Error);
}

TEST(ApiTest, ReturnsChangedInputsAndLeavesTheCallersAlone) {
  Sdfg sdfg;
  sdfg.Output("y", sdfg.Input("x", POLYLOOM_FLOAT32, {2}));
  std::string json = sdfg.ToJson();
  const std::string role = "\"output\"";
  json.replace(json.rfind(role), role.size(), "\"inout\"");
  const Array y = Array::Of<float>({2}, {0, 0});
  const auto results =
      Compile(Sdfg::FromJson(json)).Run({Array::Of<float>({2}, {1, 2}), y});
  ASSERT_EQ(results.size(), 1);
  EXPECT_THAT(results[0].Elements<float>(), ElementsAre(1, 2));
  EXPECT_THAT(y.Elements<float>(), ElementsAre(0, 0));
}

TEST(ApiTest, CopiesStoresAndReadsGraphs) {
  const Sdfg sdfg = Calling("softmax", {{"axis", -1}});
  Sdfg copy = sdfg;
  copy.Input("extra", POLYLOOM_BOOL, {});
  EXPECT_THAT(sdfg.ToText(), Not(HasSubstr("extra")));
  const std::string path = ::testing::TempDir() + "graph.sdfg.json";
  std::ofstream(path) << sdfg.ToJson();
  EXPECT_EQ(Sdfg::Read(path).ToText(), sdfg.ToText());
  EXPECT_THAT(ErrorOf([] { Sdfg::Read("none.pt2"); }), HasSubstr("none.pt2"));
  EXPECT_THROW(Sdfg::FromJson("{"), Error);
}

TEST(ApiTest, RefusesWhatMakesNoSense) {
  Sdfg sdfg;
  const Tensor i = sdfg.Input("i", POLYLOOM_INT8, {2});
  EXPECT_EQ(ErrorOf([&] { i * 0.5; }), "0.5 is not of the type int8");
  EXPECT_EQ(ErrorOf([&] { i + 300; }), "300 is not of the type int8");
  EXPECT_THROW(i + sdfg.Input("j", POLYLOOM_INT8, {3}), Error);
  EXPECT_THROW(Elementwise("add", {i}), Error);
  EXPECT_THROW(Elementwise("add", {}), Error);
  EXPECT_THROW(Call("matmul", {std::nullopt, i}), Error);
  EXPECT_THAT(ErrorOf([&] { Call("nil", {i}); }), HasSubstr("no operator"));
  EXPECT_THROW(sdfg.Input("k", POLYLOOM_INT8, {-1}), Error);
  EXPECT_THROW(Size::Symbol("n", 2, 1), Error);
  EXPECT_THAT(ErrorOf([&] { Compile(sdfg, {.target = "tpu"}); }),
              HasSubstr("tpu"));
  EXPECT_THAT(ErrorOf([&] { Compile(sdfg, {.cpu = "z80"}); }),
              HasSubstr("z80"));
  EXPECT_THROW(Compile(sdfg, {.threads = -1}), Error);
}

TEST(ApiTest, RefusesTensorsOutsideTheirScope) {
  const auto is_refused = HasSubstr("outside the graph or definition");
  Sdfg sdfg = Calling("softmax", {{"axis", 0}});
  Sdfg other;
  const Tensor x = sdfg.Input("a", POLYLOOM_FLOAT32, {2});
  const Tensor y = other.Input("b", POLYLOOM_FLOAT32, {2});
  EXPECT_THAT(ErrorOf([&] { x + y; }), is_refused);
  EXPECT_THAT(ErrorOf([&] { sdfg.Output("c", y); }), is_refused);
  other = Sdfg();
  EXPECT_THAT(ErrorOf([&] { -y; }), is_refused);

  std::optional<Tensor> kept;
  const Definition capturing = [&](const Operands& inputs, const Attributes&) {
    kept = inputs[0];
    EXPECT_THROW(sdfg.Input("d", POLYLOOM_BOOL, {}), Error);
    return Tensors{x};
  };
  EXPECT_THAT(ErrorOf([&] { sdfg.Replace("softmax", capturing); }), is_refused);
  EXPECT_THAT(ErrorOf([&] { *kept + 1; }), is_refused);
  sdfg.Output("still usable", x);
}

TEST(OperatorTest, IsDefinedByOthersAndHasOptionalInputs) {
  const Definition define = [](const Operands& inputs, const Attributes& with) {
    const Tensor& x = *inputs[0];
    const Tensor sum = Call("sum", {x * x}, {{"axes", Ints{0}}})[0];
    const Tensor norm = Elementwise("sqrt", {sum});
    const Tensor scaled = x / norm * std::get<double>(with.at("length"));
    return Tensors{inputs[1] ? scaled + *inputs[1] : scaled, norm};
  };
  RegisterOperator({"normalize", define, 1, 2, {"length"}});
  const Sdfg sdfg = Calling("normalize", {{"length", 10.0}});
  EXPECT_THAT(sdfg.ToText(), HasSubstr("call normalize("));
  EXPECT_THAT(Evaluate(Sdfg::FromJson(sdfg.ToJson()), 3, 4),
              ElementsAre(FloatNear(6, 1e-6), FloatNear(8, 1e-6)));
  EXPECT_THAT(ErrorOf([] { Calling("normalize", {{"size", 1.0}}); }),
              HasSubstr("normalize: attribute \"size\" is unknown"));
}

TEST(OperatorTest, GetsEveryKindOfAttribute) {
  const Attributes given = {{"a", -1},
                            {"b", 0.5},
                            {"c", std::string("x\0y", 3)},
                            {"d", Size(3)},
                            {"e", Ints{}},
                            {"f", std::vector<double>{1, 2}},
                            {"g", Shape{Size::Symbol("n"), 2}}};
  Attributes seen;
  RegisterOperator({"spy",
                    [&](const Operands& inputs, const Attributes& attributes) {
                      seen = attributes;
                      return Identity(inputs, attributes);
                    },
                    1,
                    1,
                    {"a", "b", "c", "d", "e", "f", "g"}});
  Calling("spy", given);
  EXPECT_TRUE(seen == given);
}

TEST(OperatorTest, ReportsBadRegistrationsAndDefinitions) {
  EXPECT_EQ(ErrorOf([] { RegisterOperator({"matmul", Identity}); }),
            "there is an operator \"matmul\" already");
  EXPECT_THROW(RegisterOperator({"none", nullptr}), Error);
  EXPECT_THROW(RegisterOperator({"none", Identity, 0, 1}), Error);
  EXPECT_THROW(RegisterOperator({"none", Identity, 2, 1}), Error);
  RegisterOperator({"throws", [](const auto&, const auto&) -> Tensors {
                      throw std::invalid_argument("too short");
                    }});
  EXPECT_EQ(ErrorOf([] { Calling("throws"); }), "throws: too short");
  RegisterOperator(
      {"mute", [](const auto&, const auto&) { return Tensors(); }});
  EXPECT_EQ(ErrorOf([] { Calling("mute"); }), "mute: has no results");
}

TEST(ReplaceTest, KeepsReplacesOrChangesNothing) {
  Sdfg sdfg = Calling("log_softmax", {{"axis", 0}});
  const std::string before = sdfg.ToText();
  sdfg.Replace("log_softmax", [](auto&, auto&) { return Tensors(); });
  sdfg.Replace("matmul", Identity);
  EXPECT_THROW(sdfg.Replace("log_softmx", Identity), Error);
  EXPECT_THROW(sdfg.Replace("log_softmax",
                            [](const Operands& inputs, auto&) {
                              return Tensors{ScalarLike(*inputs[0], 0)};
                            }),
               Error);
  EXPECT_THROW(sdfg.Replace("log_softmax",
                            [](const Operands& inputs, auto&) {
                              return Tensors{*inputs[0], *inputs[0]};
                            }),
               Error);
  EXPECT_EQ(sdfg.ToText(), before);

  sdfg.Replace("log_softmax", [](const Operands& inputs, const auto& with) {
    return Tensors{Elementwise("log", Call("softmax", inputs, with))};
  });
  EXPECT_THAT(sdfg.ToText(), HasSubstr("call softmax("));
  EXPECT_THAT(Evaluate(sdfg, 1, 1),
              ::testing::Each(FloatNear(std::log(0.5F), 1e-6)));
}

TEST(PassTest, RunsInOrderOnACopy) {
  for (const char* name : {"first", "second", "broken"}) {
    RegisterOperator({name, Identity});
  }
  RegisterPass("add", [](Sdfg& sdfg) {
    sdfg.Replace("first", [](const Operands& inputs, auto&) {
      return Call("second", {*inputs[0] + 1});
    });
  });
  RegisterPass("scale", [](Sdfg& sdfg) {
    sdfg.Replace("second", [](const Operands& inputs, auto&) {
      return Tensors{*inputs[0] * 10};
    });
    sdfg.Replace("broken", [](auto&, auto&) -> Tensors { throw Error("no"); });
  });
  const Sdfg sdfg = Calling("first");
  EXPECT_THAT(Evaluate(sdfg, 1, 2), ElementsAre(20, 30));
  EXPECT_THAT(sdfg.ToText(), HasSubstr("call first("));
  EXPECT_EQ(ErrorOf([] { Compile(Calling("broken")); }), "scale: broken: no");
  EXPECT_THROW(RegisterPass("add", [](Sdfg&) {}), Error);
}

}  // namespace
}  // namespace polyloom
