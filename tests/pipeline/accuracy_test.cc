// Each result's error is bounded by its own terms, whichever schedule computes
// it: through the whole pipeline, and judged by the interpreter.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "compiler/pipeline.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/testing.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/call.h"

namespace polyloom {
namespace {

using ::testing::Each;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Not;
using Ints = std::vector<int64_t>;

std::vector<float> FirstOutput(const Sdfg& sdfg, std::vector<Array> inputs) {
  const auto outputs = Interpret(sdfg, absl::MakeSpan(inputs));
  CHECK_OK(outputs) << ToText(sdfg);
  const absl::Span<const float> values = outputs->front().elements<float>();
  return {values.begin(), values.end()};
}

Sdfg Optimized(const Sdfg& sdfg, const PipelineOptions& options) {
  absl::StatusOr<Sdfg> optimized = RunPipeline(sdfg, options);
  CHECK_OK(optimized);
  return *std::move(optimized);
}

// Inputs whose elements are all `value`.
std::vector<Array> Filled(const Sdfg& sdfg, const Bindings& sizes,
                          float value) {
  std::vector<Array> inputs;
  for (const ContainerId id : sdfg.Inputs()) {
    Ints shape;
    for (const SymInt& size : sdfg[id].shape) {
      shape.push_back(Typical(Substitute(size, sizes)));
    }
    std::ranges::fill(
        inputs.emplace_back(DType::kFloat32, shape).mutable_elements<float>(),
        value);
  }
  return inputs;
}

enum class Route : uint8_t { kCpu, kPlainCpu, kGpu, kPlainGpu };

class LongSumTest : public testing::TestWithParam<std::tuple<Route, bool>> {
 protected:
  // Equal terms all round the same way: added one by one, these are off by
  // 1e-4 of their sum.
  static constexpr float kFactor = 0.316F;
  static constexpr int64_t kTerms = 30000;

  // `text` has the sizes H and W, and each of its results H * W terms.
  static void Check(const std::string& text, int64_t height, int64_t width) {
    const auto [route, is_dynamic] = GetParam();
    const Sdfg sdfg = Parse(absl::StrCat(
        is_dynamic ? "symbol h in [1, inf] typical 6\n"
                     "symbol w in [1, inf] typical 40\n"
                   : "",
        absl::StrReplaceAll(text,
                            {{"H", is_dynamic ? "h" : absl::StrCat(height)},
                             {"W", is_dynamic ? "w" : absl::StrCat(width)}})));
    PipelineOptions options;
    options.optimize = route == Route::kCpu || route == Route::kGpu;
    if (route == Route::kGpu || route == Route::kPlainGpu) {
      options.gpu = {.multiprocessors = 1, .resident_threads = 512};
    }
    const Sdfg optimized = Optimized(sdfg, options);
    std::vector<std::pair<int64_t, int64_t>> sizes = {{height, width}};
    if (is_dynamic) sizes.insert(sizes.end(), {{width, height}, {3, 7}});
    for (const auto& [h, w] : sizes) {
      const auto sum = static_cast<float>(h * w) * kFactor * kFactor;
      EXPECT_THAT(
          FirstOutput(optimized, Filled(sdfg, {{"h", h}, {"w", w}}, kFactor)),
          Each(FloatNear(sum, 1e-5F * sum)))
          << h << " x " << w;
    }
  }
};
INSTANTIATE_TEST_SUITE_P(
    Routes, LongSumTest,
    testing::Combine(testing::Values(Route::kCpu, Route::kPlainCpu, Route::kGpu,
                                     Route::kPlainGpu),
                     testing::Bool()));

TEST_P(LongSumTest, DotProduct) {
  Check(R"(input a: float32[H, W]
           output y: float32[]
           call einsum(a, a) -> (y) {equation = "hw,hw->"})",
        3, 10 * kTerms / 3);
}

TEST_P(LongSumTest, ThinProduct) {
  Check(R"(input a: float32[2, H, W]
           input b: float32[H, W, 9]
           output y: float32[2, 9]
           call einsum(a, b) -> (y) {equation = "ihw,hwj->ij"})",
        2, kTerms / 2);
}

TEST_P(LongSumTest, GradientOfAConvolutionsWeights) {
  Check(R"(input x: float32[1, 1, H + 1, W + 1]
           input gradient: float32[2, 1, H, W]
           output y: float32[1, 2, 2, 2]
           call convolution(x, gradient, _) -> (y))",
        150, kTerms / 150);
}

TEST(LongSum, AShortOneStaysAsItIsAndSoDoesAStrictOne) {
  const auto product = [](int64_t terms) {
    return Parse(absl::StrCat(
        "input a: float32[6, ", terms, "]\n", "input b: float32[", terms,
        ", 16]\n", "output y: float32[6, 16]\n", "call matmul(a, b) -> (y)"));
  };
  EXPECT_THAT(ToText(Optimized(product(1024), {})), Not(HasSubstr("_total")));
  EXPECT_THAT(ToText(Optimized(product(1025), {})), HasSubstr("_total"));
  EXPECT_THAT(
      ToText(Optimized(product(9999), {.float_mode = FloatMode::kStrict})),
      Not(HasSubstr("_total")));
}

TEST(LongSum, ResultsThatOverlapAreCountedOnce) {
  const Sdfg sdfg = Parse(R"(
    input a: float32[3, 2000]
    output y: float32[6]
    map i in 0:6 { y[i] = 0.0 }
    map i in 0:3, k in 0:2000, j in 0:4 { y[i + j] add= a[i, k] })");
  EXPECT_THAT(
      FirstOutput(Optimized(sdfg, {.optimize = false}), Filled(sdfg, {}, 1)),
      testing::ElementsAre(2000, 4000, 6000, 6000, 4000, 2000));
}

TEST(LongSum, TermsBehindTheLastBlockCount) {
  const Sdfg sdfg = Parse(R"(
    input a: float32[2, 2001]
    output y: float32[]
    y[] = 0.0
    map i in 0:2 {
      map k in 0:2000 { y[] add= a[i, k] }
      y[] add= a[i, 2000]
    })");
  EXPECT_THAT(
      FirstOutput(Optimized(sdfg, {.optimize = false}), Filled(sdfg, {}, 1)),
      testing::ElementsAre(4002));
}

class WindowTest : public testing::TestWithParam<const char*> {
 protected:
  static constexpr int64_t kChannels = 16;
  static constexpr int64_t kFilters = 11;
  static constexpr int64_t kSide = 11;

  static Sdfg Convolution(Array weights) {
    Sdfg sdfg;
    Builder builder(sdfg);
    const Tensor x =
        builder.Input("x", DType::kFloat32, {1, kChannels, kSide, kSide});
    CHECK_OK(builder.Output(
        "y", CallOne("convolution", {x, builder.Constant("w", weights)},
                     {{"padding", Ints(4, 1)}})));
    return sdfg;
  }

  static Array Magnitudes(Array array) {
    for (float& value : array.mutable_elements<float>()) {
      value = std::abs(value);
    }
    return array;
  }

  // Returns whether Winograd was used.
  bool Check(float tolerance = 1e-5) const {
    const Sdfg direct = Convolution(weights_);
    const Sdfg optimized = Optimized(
        direct, {.chooser = [](const Decision&) { return GetParam(); }});
    const std::vector<float> actual = FirstOutput(optimized, {x_});
    const std::vector<float> expected = FirstOutput(direct, {x_});
    const std::vector<float> own_terms =
        FirstOutput(Convolution(Magnitudes(weights_)), {Magnitudes(x_)});
    int64_t spoiled = 0;
    for (size_t i = 0; i < actual.size(); ++i) {
      const float error = std::abs(actual[i] - expected[i]);
      spoiled += error <= tolerance * own_terms[i] ? 0 : 1;
    }
    EXPECT_EQ(spoiled, 0);
    return absl::StrContains(ToText(optimized), "_points");
  }

  void EditPixels(
      absl::FunctionRef<void(float&, int64_t, int64_t, int64_t)> edit) {
    for (int64_t i = 0; i < x_.size(); ++i) {
      edit(x_.mutable_elements<float>()[i], i / (kSide * kSide),
           i / kSide % kSide, i % kSide);
    }
  }
  void EditWeights(
      absl::FunctionRef<void(float&, int64_t, int64_t, int64_t)> edit) {
    for (int64_t i = 0; i < weights_.size(); ++i) {
      edit(weights_.mutable_elements<float>()[i], i / (9 * kChannels),
           i / 9 % kChannels, i % 9);
    }
  }

  Array x_ = RandomArray(DType::kFloat32, {1, kChannels, kSide, kSide}, 1);
  Array weights_ = RandomArray(DType::kFloat32, {kFilters, kChannels, 3, 3}, 2);
};
INSTANTIATE_TEST_SUITE_P(Tiles, WindowTest,
                         testing::Values("Winograd 2x2", "Winograd 4x4"));

TEST_P(WindowTest, AnOutlierStaysInItsWindows) {
  for (const float outlier : {1e2F, 1e4F, 1e20F}) {
    EditPixels([&](float& x, int64_t channel, int64_t row, int64_t column) {
      if (channel == 3 && row % 7 == 3 && column % 5 == 0) x = outlier;
    });
    EXPECT_TRUE(Check());
  }
}

TEST_P(WindowTest, AWindowOfZerosGivesZeroAtAnyScale) {
  for (const float scale : {1.0F, 1e-25F}) {
    EditPixels([&](float& x, int64_t, int64_t row, int64_t column) {
      const bool is_hole = (row >= 2 && row < 5 && column >= 4 && column < 7) ||
                           (row >= kSide - 2 && column >= kSide - 2);
      x *= is_hole ? 0 : scale;
    });
    EXPECT_TRUE(Check());
  }
}

TEST_P(WindowTest, ALargeChannelHidesNoOutlierOfASmallOne) {
  EditPixels([](float& x, int64_t channel, int64_t row, int64_t column) {
    if (channel < 8) x *= 1e6;
    if (channel == 9 && row == 5 && column == 5) x = 1e5;
  });
  EditWeights([](float& w, int64_t filter, int64_t channel, int64_t) {
    if (channel < 8 && filter == kFilters - 1) w *= 1e-6;
  });
  EXPECT_TRUE(Check());
}

TEST_P(WindowTest, AnOutlierUnderATapOfZeroAddsNothing) {
  EditPixels([](float& x, int64_t channel, int64_t row, int64_t column) {
    if (channel == 0 && (row + column) % 2 == 0) x = 1e6;
  });
  EditWeights([](float& w, int64_t, int64_t channel, int64_t tap) {
    if (channel == 0 && tap != 4) w = 0;
  });
  EXPECT_TRUE(Check());
}

TEST_P(WindowTest, SparseWeightsAreAppliedDirectly) {
  EditWeights([](float& w, int64_t, int64_t, int64_t tap) {
    if (tap == 2) w = 0;
  });
  EXPECT_FALSE(Check());
}

TEST_P(WindowTest, SmallIntegersGiveExactResults) {
  const auto round = [](float& value, int64_t, int64_t, int64_t) {
    value = std::ceil(std::abs(value) * 5);
  };
  EditPixels(round);
  EditWeights(round);
  Check(/*tolerance=*/0);
}

}  // namespace
}  // namespace polyloom
