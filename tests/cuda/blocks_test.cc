// Products and attention in every candidate of their decisions: the mapped
// graph in the interpreter, and its printed source on the emulator.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"
#include "compiler/compile.h"
#include "compiler/pipeline.h"
#include "compiler/program.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "passes/testing.h"

namespace polyloom {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::Each;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;

// One step of a half, and float32's rounding over a few hundred terms.
constexpr double kBfloat16Step = 0x1p-7;
constexpr double kFloat16Step = 0x1p-10;
constexpr double kFloat32Sum = 1e-4;

struct Trial {
  double tolerance = kFloat32Sum;
  // With one multiprocessor, small problems get the largest tiles.
  int64_t multiprocessors = 1;
  bool tf32 = false;
  std::vector<Bindings> sizes = {{}};
  void (*spoil)(std::vector<Array>& inputs) = [](std::vector<Array>&) {};
};

class Graph {
 public:
  explicit Graph(std::string_view text, Trial trial = {})
      : sdfg_(Parse(text)), trial_(std::move(trial)) {}

  // Each source's text, after checking it. The first is the plain one.
  std::vector<std::string> CheckAll() const {
    std::vector<std::string> sources;
    for (size_t rank = 0, count = 1; rank < count; ++rank) {
      const Sdfg mapped = Mapped([&](const Decision& decision) {
        count = std::max(count, decision.candidates.size());
        return decision.candidates[rank % decision.candidates.size()];
      });
      const cuda::Generated generated = Printed(mapped);
      SCOPED_TRACE(ToText(mapped));
      for (const Bindings& sizes : trial_.sizes) {
        std::vector<Array> inputs = Inputs(sizes);
        EXPECT_TRUE(IsRight(Interpret(mapped, absl::MakeSpan(inputs)), sizes));
      }
      EXPECT_TRUE(Runs(generated));
      sources.push_back(generated.device);
    }
    return sources;
  }

  // In the first candidate whose name holds `wanted`.
  cuda::Generated With(std::string_view wanted) const {
    return Printed(Mapped([&](const Decision& decision) {
      for (const std::string& name : decision.candidates) {
        if (absl::StrContains(name, wanted)) return name;
      }
      ADD_FAILURE() << "no candidate is " << wanted;
      return std::string();
    }));
  }

  testing::AssertionResult Runs(const cuda::Generated& generated) const {
    const absl::StatusOr<std::string> binary = BuildCuda(generated);
    CHECK_OK(binary);
    const absl::StatusOr<Program> program =
        Program::Load({generated.library, *binary});
    CHECK_OK(program);
    for (const Bindings& sizes : trial_.sizes) {
      std::vector<Array> inputs = Inputs(sizes);
      const testing::AssertionResult verdict =
          IsRight(program->Run(absl::MakeSpan(inputs)), sizes);
      if (!verdict) return verdict;
    }
    return testing::AssertionSuccess();
  }

 private:
  Sdfg Mapped(Chooser chooser) const {
    absl::StatusOr<Sdfg> mapped =
        RunPipeline(sdfg_, {.gpu = GpuTarget{90, trial_.multiprocessors},
                            .vendor = {.tf32_products = trial_.tf32},
                            .chooser = std::move(chooser),
                            .remark = [](const Remark& refusal) {
                              ADD_FAILURE() << refusal.ToString();
                            }});
    CHECK_OK(mapped);
    return *std::move(mapped);
  }

  static cuda::Generated Printed(const Sdfg& mapped) {
    return PrintCuda(mapped, {.architecture = 90, .starts_early = true})
        .value();
  }

  std::vector<Array> Inputs(Bindings sizes) const {
    for (const Symbol& symbol : sdfg_.symbols) {
      sizes.try_emplace(symbol.name, Typical(symbol));
    }
    std::vector<Array> inputs;
    for (const ContainerId id : sdfg_.Inputs()) {
      std::vector<int64_t> shape;
      for (const SymInt& size : sdfg_[id].shape) {
        shape.push_back(Typical(Substitute(size, sizes)));
      }
      inputs.push_back(RandomArray(sdfg_[id].dtype, shape, inputs.size()));
    }
    trial_.spoil(inputs);
    return inputs;
  }

  testing::AssertionResult IsRight(
      const absl::StatusOr<std::vector<Array>>& results,
      const Bindings& sizes) const {
    if (!results.ok()) return testing::AssertionFailure() << results.status();
    std::vector<Array> inputs = Inputs(sizes);
    return AllClose(*results, Interpret(sdfg_, absl::MakeSpan(inputs)).value(),
                    trial_.tolerance);
  }

  Sdfg sdfg_;
  Trial trial_;
};

// `a` and `b` are the subscripts of the operands, in i, j and k.
std::string Product(std::string_view dtype, std::string_view m,
                    std::string_view n, std::string_view k,
                    std::string_view a = "i, k", std::string_view b = "j, k") {
  const auto shape = [&](std::string_view subscripts) {
    return absl::StrReplaceAll(subscripts, {{"i", m}, {"j", n}, {"k", k}});
  };
  const bool is_integer = dtype == "int8";
  return absl::StrCat(
      absl::Substitute("input a: $0[$1]\ninput b: $0[$2]\n", dtype, shape(a),
                       shape(b)),
      absl::Substitute(R"(output c: $0[$1, $2]
        map i in 0:$1, j in 0:$2 {
          c[i, j] = $4
        }
        map i in 0:$1, j in 0:$2, k in 0:$3 {
          c[i, j] add= $0(a[$5]) * $0(b[$6])
        })",
                       is_integer ? "int32" : "float32", m, n, k,
                       is_integer ? "int32(0)" : "0.0", a, b));
}

TEST(ProductTest, TakesOperandsEitherWayRound) {
  for (const char* a : {"i, k", "k, i"}) {
    for (const char* b : {"j, k", "k, j"}) {
      EXPECT_THAT(
          Graph(Product("bfloat16", "72", "88", "136", a, b)).CheckAll(),
          IsSupersetOf(
              {HasSubstr("  pl_copy_box("), HasSubstr("  pl_mma_bf16(")}));
    }
  }
}

TEST(ProductTest, GoesRoundTheRingAndThroughSeveralTiles) {
  const Graph graph(Product("float16", "264", "136", "328"));
  EXPECT_TRUE(graph.Runs(graph.With("by TMA")));
}

TEST(ProductTest, CopiesByThreadsWhatIsNotAligned) {
  EXPECT_THAT(Graph(Product("float16", "37", "45", "75")).CheckAll(),
              AllOf(Contains(HasSubstr("  pl_wgmma_f16<")),
                    Each(Not(HasSubstr("  pl_copy_")))));
}

TEST(ProductTest, DividesTheTermsOfFewResults) {
  EXPECT_THAT(Graph(Product("bfloat16", "16", "24", "4104"),
                    {.tolerance = 4 * kFloat32Sum, .multiprocessors = 132})
                  .CheckAll(),
              Each(HasSubstr("_part")));
}

// The emulator refuses a graph whose kernels are not chained.
TEST(ProductTest, ASecondCallReplaysKernelsThatStartEarly) {
  const Graph graph(Product("bfloat16", "16", "24", "4104"),
                    {.tolerance = 4 * kFloat32Sum,
                     .multiprocessors = 132,
                     .sizes = {{}, {}}});
  const std::string trace = testing::TempDir() + "replay";
  setenv("POLYLOOM_EMULATOR_TRACE", trace.c_str(), /*replace=*/1);
  EXPECT_TRUE(graph.Runs(graph.With("")));
  unsetenv("POLYLOOM_EMULATOR_TRACE");
  std::ifstream file(trace);
  EXPECT_THAT(
      std::string(std::istreambuf_iterator<char>(file), {}),
      AllOf(HasSubstr("cuGraphAddDependencies"), HasSubstr("cuGraphLaunch")));
}

TEST(ProductTest, TakesSizesThatVaryOrAreEmpty) {
  Graph(absl::StrCat("symbol m in [0, inf] typical 70\n",
                     "symbol d in [0, inf] typical 17\n",
                     "input sizes: int8[d]\n",
                     Product("bfloat16", "m", "40", "8*d")),
        {.sizes = {{}, {{"m", 0}}, {{"d", 0}}, {{"m", 131}, {"d", 1}}}})
      .CheckAll();
}

TEST(ProductTest, MultipliesBytesExactly) {
  for (const char* b : {"j, k", "k, j"}) {
    EXPECT_THAT(Graph(Product("int8", "40", "48", "160", "i, k", b)).CheckAll(),
                Contains(HasSubstr("  pl_mma_s8(")));
  }
}

TEST(ProductTest, RoundsToTf32OnlyWhereAllowed) {
  const std::string product =
      Product("float32", "40", "48", "44", "i, k", "k, j");
  EXPECT_THAT(Graph(product).CheckAll(), Each(Not(HasSubstr("pl_mma"))));
  // Each of 44 products is off by up to 2^-10 of its size.
  const Graph rounded(product, {.tolerance = 0x1p-7, .tf32 = true});
  EXPECT_THAT(rounded.CheckAll(), Contains(HasSubstr("  pl_mma_tf32(")));
  EXPECT_FALSE(Graph(product).Runs(rounded.With("mma.sync")));
}

TEST(ProductTest, ConvolvesWithAnEpilogue) {
  EXPECT_THAT(Graph(R"(
    input image: float16[2, 9, 7, 16]
    constant w: float16[24, 3, 3, 16] = random(1)
    input bias: float32[24]
    temporary t: float32[2, 9, 7, 24]
    output y: float16[2, 9, 7, 24]
    map n in 0:2, h in 0:9, x in 0:7, o in 0:24 {
      t[n, h, x, o] = 0.0
    }
    map n in 0:2, h in 0:9, x in 0:7, o in 0:24, r in 0:3, s in 0:3, c in 0:16 {
      t[n, h, x, o] add= float32(image[n, h + r - 1, x + s - 1, c | h + r - 1 >= 0 && 9 - h - r >= 0 && x + s - 1 >= 0 && 7 - x - s >= 0]) * float32(w[o, r, s, c])
    }
    map n in 0:2, h in 0:9, x in 0:7, o in 0:24 {
      y[n, h, x, o] = float16(max(t[n, h, x, o] + bias[o], 0.0))
    })",
                    {.tolerance = kFloat16Step})
                  .CheckAll(),
              Contains(AllOf(HasSubstr("  pl_wgmma_f16<"),
                             HasSubstr("  pl_copy_chunk("))));
}

TEST(ProductTest, TakesRandomShapes) {
  std::mt19937 random(1);
  const auto size = [&] {
    return absl::StrCat(random() % 2 == 0 ? 8 * (1 + random() % 18)
                                          : 8 + (random() % 100));
  };
  for (int i = 0; i < 6; ++i) {
    const std::string m = size();
    const std::string n = size();
    const std::string k = size();
    Graph(Product("bfloat16", m, n, k, i % 2 == 0 ? "i, k" : "k, i",
                  i % 3 == 0 ? "j, k" : "k, j"),
          {.multiprocessors = i < 3 ? 1 : 132})
        .CheckAll();
  }
}

// The emulator's own test: each of these mistakes has to show.
struct Mistake {
  const char* name;
  const char* candidate;
  const char* right;
  const char* wrong;
};

class MistakeDeathTest : public testing::TestWithParam<Mistake> {};

TEST_P(MistakeDeathTest, IsCaught) {
  const auto [name, candidate, right, wrong] = GetParam();
  // The engine cannot copy rows that start at the second.
  const bool is_by_threads = std::string_view(candidate) == "wgmma";
  const Graph graph(absl::StrReplaceAll(
      Product("bfloat16", "64", "64", "384"),
      {{is_by_threads ? "a[i, k]" : "none", "a[i, k | i - 1 >= 0]"}}));
  cuda::Generated generated = graph.With(candidate);
  ASSERT_TRUE(graph.Runs(generated));
  ASSERT_GT(absl::StrReplaceAll({{right, wrong}}, &generated.device), 0);
  // A fault would stick to this process.
  EXPECT_EXIT(std::_Exit(graph.Runs(generated) ? 0 : 1),
              testing::ExitedWithCode(1), "");
}

INSTANTIATE_TEST_SUITE_P(
    , MistakeDeathTest,
    testing::Values(
        Mistake{"WrongSwizzle", "wgmma", "byte >> 3 &", "byte >> 4 &"},
        Mistake{"WrongSwizzleInADescriptor", "by TMA",
                "128 ? 1 :", "128 ? 2 :"},
        Mistake{"NoWaitForCopies", "mma.sync", "  pl_wait_for_copies<",
                "  pl_wait_for_copies<1 + "},
        Mistake{"NoWaitForASlot", "by TMA", "pl_slots.slot_full", ""},
        Mistake{"NoWaitForProducts", "by TMA", "pl_wait_for_products<0>();",
                ""},
        Mistake{"ASlotGivenBackEarly", "by TMA", "pl_wait_for_products<1>();",
                ""},
        Mistake{"ASlotNeverGivenBack", "by TMA", "pl_slots.slot_used", ""},
        Mistake{"NoProxyFence", "wgmma", "pl_fence_shared();", ""},
        Mistake{"NoWgmmaFence", "wgmma", "  pl_begin_products();", ""}),
    [](const auto& info) { return info.param.name; });

struct Attention {
  std::string dtype = "bfloat16";
  std::string queries = "70";
  std::string keys = "70";
  int heads = 1;
  int key_heads = 1;
  int features = 32;
  std::string attributes;
  std::string mask;  // Its type.
  bool has_gradient = false;

  // As a frontend writes it: in float32, between casts.
  std::string Text() const {
    std::string declarations;
    std::string before;
    std::string after;
    const auto cast = [&](std::string_view name, bool is_key, bool is_input) {
      const std::string shape =
          absl::Substitute("[1, $0, $1, $2]", is_key ? key_heads : heads,
                           is_key ? keys : queries, features);
      absl::StrAppend(&declarations, is_input ? "input " : "output ", name,
                      "0: ", dtype, shape, "\ntemporary ", name, ": float32",
                      shape, "\n");
      absl::SubstituteAndAppend(
          is_input ? &before : &after,
          "map h in 0:$0, i in 0:$1, j in 0:$2 {\n$3[0, h, i, j] = $4($5[0, h, "
          "i, j])\n}\n",
          is_key ? key_heads : heads, is_key ? keys : queries, features,
          absl::StrCat(name, is_input ? "" : "0"), is_input ? "float32" : dtype,
          absl::StrCat(name, is_input ? "0" : ""));
    };
    cast("q", false, true);
    cast("k", true, true);
    cast("v", true, true);
    absl::StrAppend(&declarations, "output log_sum: float32[1, ", heads, ", ",
                    queries, "]\n", mask.empty() ? "" : "input mask: ", mask,
                    "\n");
    const std::string operands = mask.empty() ? "q, k, v" : "q, k, v, mask";
    const std::string options = absl::StrCat(" {", attributes, "}\n");
    std::string calls =
        absl::StrCat("call attention(", operands, ") -> (y, log_sum)", options);
    if (!has_gradient) {
      cast("y", false, false);
      return declarations + before + calls + after;
    }
    absl::SubstituteAndAppend(&declarations,
                              "temporary y: float32[1, $0, $1, $2]\n", heads,
                              queries, features);
    // The gradient has casts of its own.
    for (const char* name : {"q2", "k2", "v2"}) {
      absl::SubstituteAndAppend(&declarations,
                                "temporary $0: float32[1, $1, $2, $3]\n", name,
                                *name == 'q' ? heads : key_heads,
                                *name == 'q' ? queries : keys, features);
    }
    before += absl::StrReplaceAll(
        before, {{"q[", "q2["}, {"k[", "k2["}, {"v[", "v2["}});
    cast("dy", false, true);
    cast("dq", false, false);
    cast("dk", true, false);
    cast("dv", true, false);
    return absl::StrCat(declarations, before, calls,
                        "call attention_gradient(dy, y, log_sum, q2, k2, v2",
                        mask.empty() ? "" : ", mask", ") -> (dq, dk, dv)",
                        options, after);
  }
};

auto UsesEachInstruction() {
  return IsSupersetOf({HasSubstr("  pl_wgmma_"), HasSubstr("  pl_mma_")});
}

TEST(AttentionTest, IsOneKernel) {
  const std::vector<std::string> sources =
      Graph(Attention{.heads = 2, .key_heads = 2}.Text(), {kBfloat16Step})
          .CheckAll();
  EXPECT_THAT(sources,
              AllOf(UsesEachInstruction(), Each(Not(HasSubstr("kernel_1")))));
}

TEST(AttentionTest, RoundsNothingInFloat32) {
  for (const int features : {2, 20, 80}) {
    EXPECT_EQ(Graph(Attention{.dtype = "float32", .features = features}.Text(),
                    {1e-5})
                  .CheckAll()
                  .size(),
              1);
  }
}

TEST(AttentionTest, SkipsLaterKeys) {
  EXPECT_THAT(Graph(Attention{.dtype = "float16",
                              .queries = "270",
                              .keys = "270",
                              .features = 16,
                              .attributes = "causal = 1"}
                        .Text(),
                    {kFloat16Step})
                  .CheckAll(),
              Each(HasSubstr("key_count")));
}

TEST(AttentionTest, MeetsAHiddenNan) {
  const auto spoil = [](std::vector<Array>& inputs) {
    inputs[2].mutable_elements<float>().back() = NAN;
  };
  Graph(Attention{.dtype = "float32",
                  .queries = "140",
                  .keys = "140",
                  .features = 8,
                  .attributes = "causal = 1"}
            .Text(),
        {.tolerance = 1e-5, .spoil = spoil})
      .CheckAll();
}

TEST(AttentionTest, TakesMasks) {
  for (const char* mask : {"bool[40, 150]", "float32[1, 1, 1, 150]"}) {
    Graph(Attention{.queries = "40", .keys = "150", .mask = mask}.Text(),
          {kBfloat16Step})
        .CheckAll();
  }
}

TEST(AttentionTest, DividesTheKeysOfGroupedQueries) {
  EXPECT_THAT(
      Graph(Attention{.queries = "1", .keys = "530", .heads = 4, .key_heads = 2}
                .Text(),
            {kBfloat16Step, 132})
          .CheckAll(),
      Each(HasSubstr("part")));
}

TEST(AttentionTest, TakesLengthsThatVary) {
  Graph(absl::StrCat(
            "symbol m in [1, inf] typical 3\n",
            "symbol n in [1, inf] typical 70\n",
            Attention{.queries = "m", .keys = "n", .heads = 2, .features = 16}
                .Text()),
        {.tolerance = kBfloat16Step,
         .multiprocessors = 132,
         .sizes =
             {{}, {{"m", 1}, {"n", 1}}, {{"m", 70}, {"n", 9}}, {{"n", 300}}}})
      .CheckAll();
}

TEST(AttentionTest, HasAGradient) {
  Graph(Attention{.dtype = "float32",
                  .queries = "150",
                  .keys = "140",
                  .heads = 2,
                  .features = 8,
                  .attributes = "causal = 1",
                  .has_gradient = true}
            .Text(),
        {1e-5})
      .CheckAll();
  EXPECT_THAT(
      Graph(
          Attention{.keys = "90", .mask = "bool[70, 90]", .has_gradient = true}
              .Text(),
          {kBfloat16Step})
          .CheckAll(),
      UsesEachInstruction());
}

}  // namespace
}  // namespace polyloom
