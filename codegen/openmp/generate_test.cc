#include "codegen/openmp/generate.h"

#include <cstdint>
#include <filesystem>
#include <string>
#include <thread>

#include "codegen/openmp/testing.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/support/testing.h"

namespace polyloom::openmp {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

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
  EXPECT_EQ(CountOf("omp parallel", source), 1);
  EXPECT_EQ(CountOf("omp barrier", source), 3);
  EXPECT_EQ(CountOf("collapse(2)", source), 1);
  EXPECT_THAT(source, HasSubstr("// net.py:4 (second)\n"
                                "    pl_kernel_0(t, u, n);"));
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
  EXPECT_EQ(CountOf("pragma omp", SourceOf(sdfg)), 0);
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
  EXPECT_EQ(CountOf("omp parallel", SourceOf(sdfg)), 1);
  EXPECT_EQ(CountOf("omp for", SourceOf(sdfg)), 2);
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

TEST(WeightsTest, AreAlignedAndReachTheKernels) {
  const Sdfg sdfg = Parse(R"(
    constant odd: int8[3] = {1, 2, 3}
    constant unused: float32[100000] = random(1)
    constant w: float64[3] = random(2)
    output y: float64[3]
    map i in 0:3 {
      y[i] = float64(odd[i]) + w[i]
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  const WeightsFile weights(sdfg);
  EXPECT_EQ(weights.OffsetOf(ContainerId{0}) % 64, 0);
  EXPECT_EQ(weights.OffsetOf(ContainerId{2}) % 64, 0);
  EXPECT_LT(weights.size(), 1000);
}

TEST(GenerateTest, RefusesWhatItCannotPrint) {
  EXPECT_THAT(Generate(Parse(R"(
    temporary t: float32[]
    t[] = 1.0)")),
              FailsWith("temporary t has no place in the arena"));
  EXPECT_THAT(Generate(Parse(R"(
    local t: float32[1000000]
    map i in 0:2 local(t) {
      t[0] = 1.0
    })")),
              FailsWith("take 4000000 bytes of stack"));
}

class InterfaceTest : public testing::Test {
 protected:
  static Sdfg Graph(const std::string& weight) {
    return Parse(R"(
      symbol n in [2, inf] divisor 2 typical 4
      input x: float32[n + 1]
      inout state: float32[n]
      constant w: float32[] = {)" +
                 weight + R"(}
      temporary t: float32[n, n] offset(0)
      output y: float32[n, n]
      map i in 0:n parallel, j in 0:n {
        t[i, j] = x[i + 1] * w[]
      }
      map i in 0:n parallel, j in 0:n {
        y[i, j] = t[j, i]
      })");
  }

  static const TestLibrary& Library() {
    static const TestLibrary library(Graph("2.0"));
    return library;
  }

  // The message of a call that is refused.
  std::string Refusal() {
    EXPECT_EQ(Library()->run(Library().model(), inputs_, &output_, &error_),
              POLYLOOM_INVALID_ARGUMENT);
    return error_.message;
  }

  std::string WeightsRefusal(const std::string& path) {
    polyloom_model* model = Library().model();
    EXPECT_EQ(Library()->create(path.c_str(), &model, &error_),
              POLYLOOM_BAD_WEIGHTS);
    EXPECT_EQ(model, nullptr);
    return error_.message;
  }

  Array x_{DType::kFloat32, {5}};
  Array state_{DType::kFloat32, {4}};
  Array y_{DType::kFloat32, {4, 4}};
  polyloom_tensor inputs_[2] = {TensorOf(x_), TensorOf(state_)};
  polyloom_tensor output_ = TensorOf(y_);
  polyloom_error error_ = {};
};

TEST_F(InterfaceTest, GivesOutputShapes) {
  int64_t shape[2] = {};
  int64_t* shapes[] = {shape};
  inputs_[0].data = nullptr;
  EXPECT_EQ(
      Library()->output_shapes(Library().model(), inputs_, shapes, nullptr),
      POLYLOOM_OK);
  EXPECT_THAT(shape, ElementsAre(4, 4));
}

TEST_F(InterfaceTest, RefusesTypesAndRanks) {
  output_.rank = 1;
  EXPECT_EQ(Refusal(), "output 'y' must be float32[n, n], not float32[4]");
  inputs_[1].dtype = 77;
  EXPECT_EQ(Refusal(), "input 'state' must be float32[n], not unknown[4]");
}

TEST_F(InterfaceTest, RefusesShapes) {
  int64_t size = 6;
  inputs_[1].shape = &size;
  EXPECT_EQ(Refusal(), "input 'state' must be float32[4], not float32[6]");
  inputs_[0].shape = &size;
  for (const int64_t wrong : {6, 1}) {
    size = wrong;
    EXPECT_THAT(Refusal(),
                HasSubstr("input 'x' must be float32[n + 1] where n is at "
                          "least 2, a multiple of 2, not"));
  }
  size = -3;
  EXPECT_THAT(Refusal(), HasSubstr("not float32[-3]"));
  size = (int64_t{1} << 32) + 1;
  EXPECT_THAT(Refusal(), HasSubstr("overflow"));
}

TEST_F(InterfaceTest, RefusesPointers) {
  EXPECT_EQ(Library()->run(nullptr, inputs_, &output_, nullptr),
            POLYLOOM_INVALID_ARGUMENT);
  EXPECT_EQ(Library()->run(Library().model(), nullptr, &output_, nullptr),
            POLYLOOM_INVALID_ARGUMENT);
  EXPECT_EQ(Library()->run(Library().model(), inputs_, nullptr, nullptr),
            POLYLOOM_INVALID_ARGUMENT);
  EXPECT_EQ(Library()->set_threads(Library().model(), -1, nullptr),
            POLYLOOM_INVALID_ARGUMENT);
  inputs_[1].data = y_.mutable_bytes() + 60;
  EXPECT_EQ(Refusal(), "output 'y' overlaps input 'state'");
  inputs_[1].data = x_.mutable_bytes();
  EXPECT_EQ(Refusal(), "input 'state' overlaps input 'x'");
  inputs_[1].data = state_.mutable_bytes() + 1;
  EXPECT_EQ(Refusal(), "input 'state' is not aligned to 4 bytes");
  inputs_[0].data = nullptr;
  EXPECT_EQ(Refusal(), "input 'x' has no data");
  inputs_[0].shape = nullptr;
  EXPECT_EQ(Refusal(), "input 'x' has no shape");
}

TEST_F(InterfaceTest, RefusesWhatBelongsToAnotherLibrary) {
  const TestLibrary other(Graph("3.0"), {.name = "other"});
  EXPECT_THAT(WeightsRefusal(other.weights_path()),
              HasSubstr("other.weights.safetensors: not the weights"));
  EXPECT_EQ(Library()->run(other.model(), inputs_, &output_, nullptr),
            POLYLOOM_INVALID_ARGUMENT);
}

TEST_F(InterfaceTest, RefusesDamagedWeights) {
  const std::string path = testing::TempDir() + "damaged";
  EXPECT_EQ(WeightsRefusal(path), path + ": No such file or directory");
  std::filesystem::copy_file(Library().weights_path(), path);
  const auto size = std::filesystem::file_size(path);
  std::filesystem::resize_file(path, size + 1);
  EXPECT_THAT(WeightsRefusal(path), HasSubstr("longer"));
  std::filesystem::resize_file(path, size - 1);
  EXPECT_THAT(WeightsRefusal(path), HasSubstr("truncated"));
}

TEST_F(InterfaceTest, ConcurrentCallsOfGrowingSizes) {
  const auto call = [](uint64_t seed) {
    for (int64_t n = 2; n < 200; n += 6) {
      Array x = RandomArray(DType::kFloat32, {n + 1}, seed);
      Array state(DType::kFloat32, {n});
      Array y(DType::kFloat32, {n, n});
      const polyloom_tensor inputs[] = {TensorOf(x), TensorOf(state)};
      const polyloom_tensor output = TensorOf(y);
      ASSERT_EQ(Library()->run(Library().model(), inputs, &output, nullptr),
                POLYLOOM_OK);
      for (int64_t i = 0; i < n * n; ++i) {
        ASSERT_EQ(y.elements<float>()[i], 2 * x.elements<float>()[i % n + 1]);
      }
    }
  };
  const std::jthread first(call, 1);
  const std::jthread second(call, 2);
}

}  // namespace
}  // namespace polyloom::openmp
