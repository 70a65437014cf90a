#include <array>
#include <cstdint>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "codegen/library/kernel_text.h"
#include "codegen/library/routine.h"
#include "codegen/openmp/generate.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/support/testing.h"
#include "tests/codegen/testing.h"

namespace polyloom {
namespace {

using testing::HasSubstr;

TEST(WeightsTest, ALargeFileIsMappedAndWatched) {
  const TestLibrary library(Parse(R"(
    constant w: float32[9000000] = random(1)
    output y: float32[]
    y[] = w[8999999])"));
  std::ifstream maps("/proc/self/maps");
  EXPECT_THAT(std::string(std::istreambuf_iterator<char>(maps), {}),
              HasSubstr(library.weights_path()));
  Array y(DType::kFloat32, {});
  const polyloom_tensor output = {y.mutable_bytes(), POLYLOOM_FLOAT32};
  polyloom_error error;
  EXPECT_EQ(library->run(library.model(), nullptr, &output, &error),
            POLYLOOM_OK);
  std::fstream(library.weights_path()).seekp(50) << "another digest";
  EXPECT_EQ(library->run(library.model(), nullptr, &output, &error),
            POLYLOOM_BAD_WEIGHTS);
  EXPECT_THAT(error.message, HasSubstr("overwritten"));
}

TEST(KernelsTest, OneTeamRunsAllKernels) {
  const Sdfg sdfg = Parse(R"(
    symbol n in [1, 99] typical 37
    input x: int32[n, 50]
    temporary s: int32[] offset(0)
    temporary t: int32[n, 50] offset(64)
    temporary u: int32[n, 50] offset(64 + 256*n)
    output y: int32[n, 50]
    map i in 0:n parallel, j in 0:50 parallel @("net.py", 3, "first") {
      t[i, j] = x[n - 1 - i, j] * 3:int32
    }
    map p in 0:n parallel, q in 0:50 parallel @("net.py", 4, "second") {
      u[p, q] = t[n - 1 - p, q] * 3:int32
    }
    s[] = 0:int32
    map i in 0:n, j in 0:50 {
      s[] add= u[i, j]
    }
    map i in 0:n parallel, j in 0:50 {
      y[i, j] = u[i, j] + s[]
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  const std::string source = SourceOf(sdfg);
  EXPECT_EQ(CountOf("pl_share(pl_threads", source), 5);
  EXPECT_EQ(library::FindKernels(source).size(), 4);
  EXPECT_THAT(source, HasSubstr("// net.py:4 (second)\n"
                                "  pl_kernel_0(t, u, n, pl_given->begin,"));
}

TEST(KernelsTest, KernelsThatDifferInMoreThanNamesStayApart) {
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    inout a: int32[8]
    inout b: int32[8]
    inout c: int64[8]
    map i in 0:8 {
      a[i] = a[i] - b[i]
    }
    map i in 0:8 {
      a[i] = b[i] - a[i]
    }
    map i in 0:8 {
      b[i] = b[i] - a[i]
    }
    map i in 0:8 {
      a[i] = a[i] - a[i]
    }
    map i in 0:8 {
      c[i] = c[i] - c[i]
    })")));
}

TEST(KernelsTest, SequentialWorkStartsNoTeam) {
  const Sdfg sdfg = Parse(R"(
    inout x: int32[4, 8]
    loop t in 1:4 {
      map i in 0:2, j in 0:4 parallel {
        x[t, 4*i + j] add= x[t - 1, j]
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg),
              HasSubstr("  return false;\n}\n\nstatic const pl_program"));
}

TEST(KernelsTest, EachLaunchIsJudgedByItsOwnWork) {
  const Sdfg sdfg = Parse(R"(
    symbol n in [1, inf] typical 2
    inout x: int32[n, 32]
    loop t in 0:900 {
      map i in 0:n parallel, j in 0:4, l in 0:8 vector {
        x[i, 8*j + l] = -x[i, 8*j + l]
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  const std::string source = SourceOf(sdfg);
  EXPECT_THAT(source, testing::ContainsRegex(R"(return 12 \* \w+;)"));
  EXPECT_THAT(source, HasSubstr(", n, pl_formula_0(n), false);"));
  EXPECT_THAT(source, HasSubstr("return pl_pays_to_share(pl_formula_0(n))"));
}

TEST(KernelsTest, TheTeamGoesThroughControlFlow) {
  const Sdfg sdfg = Parse(R"(
    inout x: int32[2, 100]
    output count: int32[]
    count[] = 0:int32
    while count[] < 20:int32 {
      count[] add= 1:int32
      loop t in 0:4 {
        map i in 0:100 parallel {
          x[(t + 1) % 2, i] = x[t % 2, 99 - i] + x[t % 2, i] * count[]
        }
      }
      if x[0, 0] < x[0, 50] {
        map i in 0:100 parallel {
          x[0, i] = -x[1, i]
        }
      } else {
        x[0, 0] = count[]
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_EQ(CountOf("< pl_end", SourceOf(sdfg)), 2);
}

TEST(KernelsTest, TriangularAndNestedParallelDimensions) {
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    inout x: int32[9, 9, 2]
    map i in 0:9 parallel, j in 0:i parallel {
      map k in 0:2 parallel {
        x[i, j, k] add= 1:int32
      }
    })")));
}

TEST(KernelsTest, EveryIterationRunsOnce) {
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    inout x: int32[300, 3]
    loop n in 0:300 {
      map i in 0:n balanced, j in 1:3 balanced {
        x[i, j] add= x[i, 0]
      }
      map i in n:300 parallel {
        x[i, 0] add= x[i, 1]
      }
    })")));
}

TEST(KernelsTest, LargeLocalsAreInTheArenaOfTheirThread) {
  const Sdfg sdfg = Parse(R"(
    inout x: int32[7, 3]
    local huge: int32[4000000]
    local small: int32[3]
    map i in 0:7 parallel local(huge, small) {
      map j in 0:3 {
        huge[1999999*j] = x[i, j]
        small[j] = x[i, j]
      }
      map j in 0:3 {
        x[i, j] = huge[1999999*(2 - j)] - small[j]
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("pl_wants_team, 16000000}"));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("int32_t small[3]"));
}

TEST(KernelsTest, NoInputChangesAfterAFailedCheck) {
  const TestLibrary library(Parse(R"(
    inout x: int32[2]
    fault large: bool[] offset(0)
    x[0] = 7:int32
    large[] max= 5:int32 < x[0]
    x[1] = 7:int32)"));
  std::array<int32_t, 2> x = {1, 1};
  const int64_t shape = 2;
  const polyloom_tensor input = {x.data(), POLYLOOM_INT32, 1, &shape};
  EXPECT_EQ(library->run(library.model(), &input, nullptr, nullptr),
            POLYLOOM_FAULT);
  EXPECT_THAT(x, testing::ElementsAre(7, 1));
}

TEST(KernelsTest, EmptyGraphsAndTensors) {
  EXPECT_TRUE(MatchesInterpreter(Sdfg()));
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    symbol n in [0, 9] typical 0
    input x: float32[n]
    output y: float32[n, 2]
    map i in 0:n parallel, j in 0:2 parallel {
      y[i, j] = x[i]
    })")));
}

TEST(GenerateTest, ProbesPointIntoTheGivenGraph) {
  const Sdfg sdfg = Parse(R"(
    inout x: int32[4]
    fault large: bool[] offset(0)
    while 0:int32 < x[0] {
      large[] max= 9:int32 < x[0]
      map i in 0:4 parallel {
        x[i] add= -1:int32
      }
    })");
  std::vector<openmp::Probe> probes;
  ASSERT_TRUE(openmp::Generate(sdfg, {.probes = &probes}).ok());
  ASSERT_EQ(probes.size(), 2);
  const Body& body = sdfg.body[0].As<While>()->body;
  EXPECT_EQ(probes[0].node, &body.front());
  EXPECT_EQ(probes[1].node, &body.back());
}

TEST(KernelTextTest, FindsTheKernelsOfBothTargetsAndNoImitation) {
  Sdfg sdfg = Parse(R"(
    inout x: int32[2]
    x[0] = 1:int32
    x[1] = 2:int32)");
  sdfg.body[0].location.label =
      "\n" + std::string(library::kCpuKernelStart) + "pl_kernel_7(\n}\n";
  for (const bool cuda : {false, true}) {
    const std::string source = SourceOf(sdfg, {.cuda = cuda});
    const auto kernels = library::FindKernels(source);
    ASSERT_EQ(kernels.size(), 2);
    EXPECT_EQ(kernels[1].name, cuda ? "model_kernel_1" : "pl_kernel_1");
    EXPECT_TRUE(kernels[1].definition.ends_with("\n  x[1] = 2;\n}\n"));
  }
}

TEST(IsolateTest, RenamesCodeButNotTheFilesInComments) {
  EXPECT_THAT(library::Isolate("// pl_a/matrix_t.c:3\npl_f();\n", {}),
              HasSubstr("// pl_a/matrix_t.c:3\npolyloom_f();\n"));
}

TEST(GenerateTest, RefusesWhatItCannotPrint) {
  EXPECT_THAT(Print(Parse(R"(
    temporary t: float32[]
    t[] = 1.0)")),
              FailsWith("temporary t has no place in the arena"));
}

}  // namespace
}  // namespace polyloom
