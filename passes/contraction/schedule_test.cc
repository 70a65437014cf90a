#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "passes/contraction/tile_reductions.h"
#include "passes/contraction/tile_sizes.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

// Its caches are so small that the interpreter can afford several blocks.
constexpr Target kTiny = {
    .vector_bytes = 16, .l1_bytes = 256, .l2_bytes = 8192};

struct Scheduled {
  Sdfg before;
  Sdfg after;
  std::string remarks;

  // Whether both graphs give the same results at these values of the symbols.
  testing::AssertionResult Agree(const Bindings& sizes = {},
                                 double tolerance = 0) const {
    std::vector<Array> inputs;
    for (const ContainerId id : before.Inputs()) {
      std::vector<int64_t> shape;
      for (const SymInt& size : before[id].shape) {
        shape.push_back(Typical(Substitute(size, sizes)));
      }
      inputs.push_back(RandomArray(before[id].dtype, shape, inputs.size()));
    }
    const auto expected = Interpret(before, absl::MakeSpan(inputs));
    const auto found = Interpret(after, absl::MakeSpan(inputs));
    if (!found.ok()) {
      return testing::AssertionFailure() << found.status() << ToText(after);
    }
    return AllClose(*found, *expected, tolerance) << ToText(after);
  }
};

// Inputs whose names begin with "w" become constants.
Scheduled Tile(std::string_view text, const Target& target = {},
               FloatMode mode = FloatMode::kRelaxed) {
  Scheduled result{Parse(text)};
  for (const ContainerId id : result.before.Inputs()) {
    const Container input = result.before[id];
    if (!input.name.starts_with("w")) continue;
    result.before[id].role = Role::kConstant;
    result.before[id].constant = result.before.InsertConstant(
        {RandomArray(input.dtype, *StaticShape(input.shape), 7)});
  }
  result.after = result.before;
  const auto note = [&](const Remark& remark) {
    EXPECT_NE(remark.outcome, Outcome::kRefused) << remark.ToString() << text;
    absl::StrAppend(&result.remarks, remark.ToString(), "\n");
  };
  TileReductions(result.after, {target, mode, Remarks(note, true)});
  return result;
}

// y = max(a @ b, 0), where either operand may be stored transposed.
std::string Layer(std::string_view m, std::string_view n, std::string_view k,
                  bool a_transposed, bool b_transposed,
                  std::string_view b = "b", std::string_view type = "int32") {
  std::string symbols;
  for (const std::string_view size : {m, n, k}) {
    if (size.front() < 'a') continue;
    absl::StrAppend(&symbols, "symbol ", size, " in [0, 100000] typical 2\n");
  }
  const std::string text = absl::StrCat(
      "input a: T[", a_transposed ? "K, M" : "M, K", "]\n", "input B: T[",
      b_transposed ? "N, K" : "K, N", "]\n", R"(
      temporary t: T[M, N]
      output y: T[M, N]
      map i in 0:M, j in 0:N { t[i, j] = Z }
      map i in 0:M, j in 0:N, l in 0:K { t[i, j] add= a[)",
      a_transposed ? "l, i" : "i, l", "] * B[", b_transposed ? "j, l" : "l, j",
      "] }\nmap i in 0:M, j in 0:N { y[i, j] = max(t[i, j], Z) }");
  return symbols + absl::StrReplaceAll(
                       text, {{"M", m},
                              {"N", n},
                              {"K", k},
                              {"B", b},
                              {"T", type},
                              {"Z", type == "int32" ? "0:int32" : "0.0"}});
}

TEST(ChooseTileSizes, FollowsTheRegistersAndTheShape) {
  const auto tile = [](int64_t rows, const Target& target) {
    const TileSizes sizes = ChooseTileSizes(
        {.rows = rows, .columns = 960, .depth = 512, .is_contraction = true},
        target);
    return std::pair(sizes.rows, sizes.columns());
  };
  EXPECT_EQ(tile(960, {}), (std::pair<int64_t, int64_t>(6, 16)));
  EXPECT_EQ(tile(1, {}), (std::pair<int64_t, int64_t>(1, 64)));
  EXPECT_EQ(tile(960, {.vector_bytes = 64, .vector_registers = 32}),
            (std::pair<int64_t, int64_t>(8, 48)));
}

TEST(Contraction, PacksWeightsAheadAndFusesTheEpilogue) {
  const Scheduled layer = Tile(Layer("60", "32", "20", false, true, "w"));
  EXPECT_TRUE(layer.Agree());
  EXPECT_THAT(ToText(layer.after),
              AllOf(HasSubstr("w_packed: int32[2, 20, 2, 8]"),
                    HasSubstr("local t_tile_local: int32[6, 2, 8]"),
                    Not(HasSubstr("temporary t:"))));
}

TEST(Contraction, BranchesOnTheRowsWhereWeightsAreArguments) {
  const Scheduled layer = Tile(Layer("m", "40", "300", false, true));
  EXPECT_THAT(layer.remarks, AllOf(HasSubstr("as dot products for up to"),
                                   HasSubstr("columns packed in blocks")));
  for (const int64_t m : {1, 2, 5, 49, 53}) {
    EXPECT_TRUE(layer.Agree({{"m", m}})) << m;
  }
}

TEST(Contraction, DividesALongSumOfFewResultsAmongThreads) {
  const Scheduled layer = Tile(Layer("18", "16", "k", true, false));
  EXPECT_THAT(layer.remarks, HasSubstr("terms divided among threads"));
  for (const int64_t k : {1, 512, 1100}) {
    EXPECT_TRUE(layer.Agree({{"k", k}})) << k;
  }
}

TEST(Contraction, EvaluatesOperandsWhilePacking) {
  const Scheduled layer = Tile(R"(
    input a: int8[30, 21]
    input b: int8[70, 21]
    input scale: int32[70]
    output y: int32[30, 70]
    map i in 0:30, j in 0:70 { y[i, j] = 0:int32 }
    map i in 0:30, j in 0:70, k in 0:21 {
      y[i, j] add= int32(a[i, k]) * (int32(b[j, k]) * scale[j])
    })");
  EXPECT_THAT(layer.remarks,
              HasSubstr("columns packed in blocks, rows packed"));
  EXPECT_TRUE(layer.Agree());
}

TEST(Contraction, FusesAPrologueUnlessItsInputChangesFirst) {
  const auto layer = [](std::string_view between) {
    return Tile(absl::StrCat(R"(
      input a: int32[30, 21]
      inout b: int8[70, 21]
      temporary wide: int32[70, 21]
      output y: int32[30, 70]
      map j in 0:70, k in 0:21 { wide[j, k] = int32(b[j, k]) * 3:int32 }
      )",
                             between, R"(
      map i in 0:30, j in 0:70 { y[i, j] = 0:int32 }
      map i in 0:30, j in 0:70, k in 0:21 { y[i, j] add= a[i, k] * wide[j, k] })"));
  };
  const Scheduled fused = layer("");
  EXPECT_THAT(ToText(fused.after), Not(HasSubstr("wide")));
  EXPECT_TRUE(fused.Agree());
  EXPECT_THAT(ToText(layer("b[0, 0] = 1:int8").after),
              HasSubstr("temporary wide"));
}

TEST(Contraction, ConvolvesWithWeightsThatAreArguments) {
  const Scheduled layer = Tile(R"(
    symbol n in [1, 64] typical 2
    input x: int32[n, 7, 6, 61]
    input f: int32[19, 61, 3, 3]
    output y: int32[n, 5, 4, 19]
    map b in 0:n, i in 0:5, j in 0:4, o in 0:19 { y[b, i, j, o] = 0:int32 }
    map b in 0:n, i in 0:5, j in 0:4, o in 0:19, c in 0:61, p in 0:3, q in 0:3 {
      y[b, i, j, o] add= x[b, i + p, j + q, c] * f[o, c, p, q]
    })",
                               kTiny);
  EXPECT_THAT(layer.remarks, HasSubstr("columns packed in blocks"));
  EXPECT_TRUE(layer.Agree({{"n", 1}}));
  EXPECT_TRUE(layer.Agree({{"n", 3}}));
}

TEST(Contraction, TransposesResultsThatLieAlongTheRows) {
  const Scheduled layer = Tile(R"(
    input x: int32[2, 5, 139]
    input w: int32[19, 5]
    input bias: int32[19]
    temporary t: int32[2, 19, 139]
    output y: int32[2, 19, 139]
    map b in 0:2, o in 0:19, p in 0:139 { t[b, o, p] = 0:int32 }
    map b in 0:2, o in 0:19, p in 0:139, c in 0:5 { t[b, o, p] add= x[b, c, p] * w[o, c] }
    map b in 0:2, o in 0:19, p in 0:139 { y[b, o, p] = t[b, o, p] + bias[o] })");
  EXPECT_THAT(ToText(layer.after), HasSubstr("line_lane in 0:8 vector"));
  EXPECT_TRUE(layer.Agree());
}

TEST(Contraction, PacksOnceForBatchesThatShareAnOperand) {
  const Scheduled layer = Tile(R"(
    symbol n in [1, 64] typical 2
    symbol m in [1, 512] typical 2
    input x: int32[n, m, 37]
    input f: int32[23, 37]
    output y: int32[n, m, 23]
    map b in 0:n, i in 0:m, j in 0:23 { y[b, i, j] = 0:int32 }
    map b in 0:n, i in 0:m, j in 0:23, k in 0:37 {
      y[b, i, j] add= x[b, i, k] * f[j, k]
    })");
  EXPECT_THAT(layer.remarks, HasSubstr("columns packed ahead"));
  EXPECT_TRUE(layer.Agree({{"n", 1}, {"m", 1}}));
  EXPECT_TRUE(layer.Agree({{"n", 5}, {"m", 13}}));
}

TEST(Contraction, StoresTheResultIfTheReaderOverwritesAnOperand) {
  EXPECT_THAT(After([](Sdfg& sdfg) { TileReductions(sdfg, {}); }, R"(
    inout a: float32[16, 16]
    input b: float32[16, 16]
    temporary t: float32[16, 16]
    map i in 0:16, j in 0:16 { t[i, j] = 0.0 }
    map i in 0:16, j in 0:16, k in 0:16 { t[i, j] add= a[i, k] * b[k, j] }
    map i in 0:16, j in 0:16 { a[i, j] = t[i, j] })"),
              AllOf(HasSubstr("temporary t:"), HasSubstr("t_tile_local")));
}

TEST(Contraction, LeavesAReductionOfSingleTerms) {
  ExpectUnchanged([](Sdfg& sdfg) { TileReductions(sdfg, {}); }, R"(
    input a: float32[16, 16]
    output y: float32[16, 16]
    map i in 0:16, j in 0:16 { y[i, j] = 0.0 }
    map i in 0:16, j in 0:16 { y[i, j] add= a[i, j] })");
}

// Integers are exact in any order, and so are strict floats.
TEST(Contraction, IsExactAtRandomSizesAndLayouts) {
  std::mt19937 random(1);
  const auto size = [&](int64_t most) -> int64_t {
    return 2 + random() % (random() % 3 == 0 ? 6 : most);
  };
  for (int round = 0; round < 32; ++round) {
    const Bindings sizes = {{"m", size(40)}, {"n", size(70)}, {"k", size(700)}};
    const bool has_weights = round % 3 == 0;
    const auto extent = [&](const std::string& name) {
      return random() % 2 == 0 && (!has_weights || name == "m")
                 ? name
                 : sizes.at(name).ToString();
    };
    const std::string m = extent("m");
    const std::string n = extent("n");
    const std::string k = extent("k");
    const bool is_strict = round % 16 >= 12;
    const Scheduled layer =
        Tile(Layer(m, n, k, round % 2 == 0, round % 4 < 2,
                   has_weights ? "w" : "b", is_strict ? "float32" : "int32"),
             kTiny, is_strict ? FloatMode::kStrict : FloatMode::kRelaxed);
    EXPECT_TRUE(layer.Agree(sizes)) << round;
    EXPECT_TRUE(layer.Agree({{"m", 1}, {"n", 1}, {"k", 1}})) << round;
    EXPECT_TRUE(layer.Agree({{"k", 0}})) << round;
  }
}

}  // namespace
}  // namespace polyloom
