// Seeded random programs through the whole pipeline, judged by the interpreter.

#include "compiler/pipeline.h"

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "gtest/gtest.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/testing.h"
#include "sdfg/io/text.h"
#include "sdfg/ops/call.h"
#include "sdfg/support/testing.h"

namespace polyloom {
namespace {

using Ints = std::vector<int64_t>;

class PipelineTest : public testing::TestWithParam<int> {
 protected:
  int64_t Pick(const Ints& choices) {
    return choices[random_() % choices.size()];
  }
  bool Flip() { return Pick({0, 1}) == 1; }

  // Now and then a size that is known only at run time.
  SymInt MaybeSymbolic(int64_t size) {
    if (Pick({0, 1, 2, 3}) != 0) return size;
    return Symbol{.name = absl::StrCat("n", symbols_++),
                  .range = {1, Flip() ? 4 * size : Interval::kNoMax},
                  .typical = size};
  }

  Tensor Input(const Shape& shape) {
    return builder_.Input("x", DType::kFloat32, shape);
  }
  Tensor Weight(const Shape& shape) {
    const std::optional<Ints> sizes = StaticShape(shape);
    if (!sizes || Pick({0, 1, 2, 3}) == 0) return Input(shape);
    return builder_.Constant("w",
                             RandomArray(DType::kFloat32, *sizes, random_()));
  }
  Tensor Relu(const Tensor& x) {
    return builder_.Materialize(Maximum(x, ScalarLike(x, 0)));
  }

  Tensor Convolution(const Tensor& x) {
    const int64_t channels = *x.shape()[1].AsConstant();
    const int64_t groups = Pick({1, 1, channels, channels % 2 == 0 ? 2 : 1});
    const int64_t filters =
        groups * (groups == channels && groups > 1 ? Pick({1, 1, 2})
                                                   : Pick({1, 5, 8, 19}));
    Shape shape = {filters, channels / groups};
    Ints stride;
    Ints dilation;
    Ints padding;
    for (int axis = 2; axis < x.rank(); ++axis) {
      const int64_t window = Pick({1, 2, 3, 3});
      shape.emplace_back(window);
      stride.push_back(Pick({1, 1, 2}));
      dilation.push_back(Pick({1, 1, 2}));
      padding.push_back(window / 2 * dilation.back());
    }
    const Ints before = padding;
    padding.insert(padding.end(), before.begin(), before.end());
    return CallOne("convolution",
                   {x, Weight(shape) / 4.0,
                    Flip() ? std::optional(Weight({filters})) : std::nullopt},
                   {{"stride", stride},
                    {"dilation", dilation},
                    {"padding", padding},
                    {"groups", groups}});
  }

  // Checks every mode on narrow and wide CPUs and GPUs. Strict floating point
  // must not change a bit.
  void ExpectSameResults(const std::vector<Tensor>& outputs) {
    for (const Tensor& output : outputs)
      ASSERT_OK(builder_.Output("y", output));
    std::vector<Array> inputs = RandomInputs(sdfg_, GetParam());
    ASSERT_OK_AND_ASSIGN(const auto expected,
                         Interpret(sdfg_, absl::MakeSpan(inputs)));
    // The typical sizes guide the schedule, which has to be right for others.
    Sdfg resized = sdfg_;
    for (Symbol& symbol : resized.symbols) *symbol.typical += Pick({1, 2, 3});
    std::vector<Array> other_inputs;
    for (const ContainerId id : sdfg_.Inputs()) {
      Bindings sizes;
      for (const Symbol& symbol : resized.symbols) {
        sizes[symbol.name] = *symbol.typical;
      }
      Ints shape;
      for (const SymInt& size : sdfg_[id].shape) {
        shape.push_back(*Substitute(size, sizes).AsConstant());
      }
      other_inputs.push_back(RandomArray(sdfg_[id].dtype, shape, random_()));
    }
    ASSERT_OK_AND_ASSIGN(const auto other_expected,
                         Interpret(sdfg_, absl::MakeSpan(other_inputs)));

    const FloatMode either = Flip() ? FloatMode::kRelaxed : FloatMode::kStrict;
    for (const auto& [mode, is_gpu] : {std::pair(FloatMode::kRelaxed, false),
                                       {FloatMode::kStrict, false},
                                       {either, true}}) {
      PipelineOptions options{.float_mode = mode};
      options.remark = [](const Remark& remark) {
        ADD_FAILURE() << remark.ToString();
      };
      if (is_gpu) options.gpu = Flip() ? GpuTarget() : GpuTarget{90, 1, 256};
      if (Flip()) options.target = {64, 32, 1 << 10, 4 << 10};
      ASSERT_OK_AND_ASSIGN(const Sdfg optimized, RunPipeline(sdfg_, options));
      const double tolerance = mode == FloatMode::kStrict ? 0 : 2e-5;
      for (auto [given, wanted] : {std::pair(&inputs, &expected),
                                   std::pair(&other_inputs, &other_expected)}) {
        ASSERT_OK_AND_ASSIGN(const auto actual,
                             Interpret(optimized, absl::MakeSpan(*given)));
        EXPECT_TRUE(AllClose(actual, *wanted, tolerance))
            << ToText(sdfg_) << ToText(optimized);
      }
    }
  }

  Sdfg sdfg_;
  Builder builder_{sdfg_};

 private:
  std::mt19937_64 random_{static_cast<uint64_t>(GetParam())};
  int symbols_ = 0;
};

TEST_P(PipelineTest, MatrixProducts) {
  const SymInt m = MaybeSymbolic(Pick({1, 2, 7, 24, 50}));
  const SymInt k = MaybeSymbolic(Pick({1, 3, 16, 37, 96}));
  const SymInt n = MaybeSymbolic(Pick({1, 3, 16, 31, 44}));
  const Tensor a = Flip() ? Input({m, k}) : Input({Pick({1, 3}), m, k});
  const Tensor b = Flip() ? Weight({k, n}) : Transpose(Weight({n, k}), 0, 1);
  Tensor y = CallOne("matmul", {a, b});
  if (Flip()) y = Relu(y + Weight({n}));
  if (Flip()) y = Transpose(y, -1, -2);
  ExpectSameResults({y});
}

TEST_P(PipelineTest, ConvolutionalLayers) {
  Shape shape = {MaybeSymbolic(Pick({1, 1, 2})), Pick({1, 3, 8, 12})};
  for (int64_t axis = Pick({1, 2, 2, 2, 3}); axis > 0; --axis) {
    shape.emplace_back(Pick({3, 4, 7}));
  }
  Tensor x = Convolution(Input(shape));
  ASSERT_OK(x.status());
  if (Flip()) {
    const SymInt channels = x.shape()[1];
    const Tensor root = Weight({channels});
    x = CallOne("batch_norm",
                {x, Weight({channels}), root * root + 0.5, Weight({channels})},
                {{"epsilon", 1e-5}, {"axis", 1}});
  }
  if (Flip()) x = Relu(x);
  Tensor y = Convolution(x);
  ASSERT_OK(y.status());
  if (y.shape() == x.shape()) y = Relu(y + x);
  if (Flip()) {
    y = CallOne(Flip() ? "max_pool" : "avg_pool", {y},
                {{"window", Ints{3}}, {"padding", Ints{1, 1}}});
  }
  if (Flip()) {
    y = Reshape(y, {y.shape()[0], -1});
    y = CallOne("matmul", {y, Weight({y.shape()[1], 10}) / 8.0});
  }
  ExpectSameResults({y});
}

TEST_P(PipelineTest, RowOperators) {
  const Tensor x = Input({MaybeSymbolic(Pick({1, 5, 40})), Pick({1, 3}),
                          MaybeSymbolic(Pick({1, 7, 37, 128, 203}))});
  const int64_t axis = Pick({-1, -1, 0, 1});
  const Tensor softmax = CallOne("softmax", {x * 3.0}, {{"axis", axis}});
  const Tensor normalized =
      CallOne("layer_norm", {x + softmax}, {{"epsilon", 0.1}, {"axis", axis}});
  ExpectSameResults({normalized, Mean(softmax, {Pick({0, 1, 2})})});
}

TEST_P(PipelineTest, ChainsOfViews) {
  std::vector<Tensor> values = {Input({Pick({2, 6}), Pick({4, 5}), 12})};
  const std::vector<std::function<Tensor(const Tensor&)>> steps = {
      [&](const Tensor& x) { return Transpose(x, Pick({0, 1}), 2); },
      [&](const Tensor& x) { return Reshape(x, {x.shape()[1], 1, -1}); },
      [&](const Tensor& x) {
        return Reshape(x, {-1, x.shape()[0], x.shape()[1]});
      },
      [&](const Tensor& x) { return Slice(x, 2, {}, {}, Pick({-1, 2})); },
      [&](const Tensor& x) { return Concatenate({x, -x}, Pick({0, 1, 2})); },
      [&](const Tensor& x) {
        return Pad(x, {0, 1, 2}, {1, 0, 1},
                   Literal::Int(DType::kFloat32, Pick({0, 1})));
      },
      [&](const Tensor& x) { return x * x - 0.5; },
      [&](const Tensor& x) { return x - Mean(x, {Pick({0, 1, 2})}); },
      [&](const Tensor& x) {
        Tensor copy = builder_.Materialize(x);
        EXPECT_OK(builder_.Assign(Slice(copy, 2, {}, {}, 2),
                                  Slice(copy, 2, {}, {}, -2)));
        return copy;
      },
  };
  for (int i = 0; i < 6; ++i) {
    const auto& step = steps[Pick({0, 1, 2, 3, 4, 5, 6, 7, 8})];
    values.push_back(builder_.Materialize(step(values.back())));
  }
  ExpectSameResults({values.back(), values[Pick({1, 2, 3})]});
}

INSTANTIATE_TEST_SUITE_P(Seeds, PipelineTest, testing::Range(0, 25));

}  // namespace
}  // namespace polyloom
