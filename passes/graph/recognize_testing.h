#ifndef POLYLOOM_PASSES_GRAPH_RECOGNIZE_TESTING_H_
#define POLYLOOM_PASSES_GRAPH_RECOGNIZE_TESTING_H_

#include <cstdint>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "passes/graph/fold_masks.h"
#include "passes/graph/recognize_operators.h"
#include "passes/testing.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/call.h"

namespace polyloom {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Builds a graph as a frontend does, in which each operator stores its result.
class RecognizeTest : public testing::Test {
 protected:
  Tensor Input(const Shape& shape, DType dtype = DType::kFloat32) {
    return builder_.Input("x", dtype, shape);
  }
  Tensor Op(const Tensor& value) { return builder_.Materialize(value); }
  Tensor Apply(ScalarOp op, const Tensor& x) {
    return Op(Elementwise(op, {x}));
  }
  // A number that is no literal, as ONNX has them.
  Tensor Number(float value) {
    return builder_.Constant("c", Array::Of<float>({}, {value}));
  }
  Tensor Pow(const Tensor& x, float exponent) {
    return Op(Elementwise(ScalarOp::kPow, {x, Number(exponent)}));
  }
  static Tensor Over(const char* op, const Tensor& x, const Axes& axes = {-1}) {
    return CallOne(op, {x}, {{"axes", axes}, {"keep_axes", int64_t{1}}});
  }

  // The text of the graph with these outputs after both passes, which must not
  // change its results. The next graph starts empty.
  std::string Recognized(const std::vector<Tensor>& outputs) {
    for (const Tensor& y : outputs) EXPECT_OK(builder_.Output("y", y));
    const Sdfg before = std::exchange(sdfg_, {});
    Sdfg after = before;
    RecognizeOperators(after);
    FoldMasks(after);
    const std::vector<Array> inputs = RandomInputs(before, /*seed=*/1);
    ExpectSameResults(before, after, inputs);
    for (size_t i = 0; i < inputs.size() && tries_special_values_; ++i) {
      if (inputs[i].dtype() != DType::kFloat32) continue;
      for (const double special : {kInfinity, -kInfinity, 0 * kInfinity}) {
        std::vector<Array> changed = inputs;
        changed[i].mutable_elements<float>().back() =
            static_cast<float>(special);
        SCOPED_TRACE(absl::StrCat(special, " in input ", i));
        ExpectSameResults(before, after, changed);
      }
    }
    return ToText(after);
  }

  Sdfg sdfg_;
  Builder builder_{sdfg_};
  bool tries_special_values_ = true;

 private:
  static void ExpectSameResults(const Sdfg& before, const Sdfg& after,
                                std::vector<Array> inputs) {
    std::vector<Array> same = inputs;
    ASSERT_OK_AND_ASSIGN(const auto expected,
                         Interpret(before, absl::MakeSpan(inputs)));
    ASSERT_OK_AND_ASSIGN(const auto actual,
                         Interpret(after, absl::MakeSpan(same)));
    EXPECT_TRUE(AllClose(actual, expected, 1e-6)) << ToText(after);
  }
};

inline auto Has(const std::string& text) { return testing::HasSubstr(text); }
inline auto Lacks(const std::string& text) { return testing::Not(Has(text)); }

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_GRAPH_RECOGNIZE_TESTING_H_
