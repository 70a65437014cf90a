// The interface of a library, which is the same on every target.

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <utility>
#include <variant>

#include "absl/strings/substitute.h"
#include "compiler/native/build_library.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/interpreter/random_inputs.h"
#include "tests/codegen/testing.h"

namespace polyloom {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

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
  const library::WeightsFile weights(sdfg);
  EXPECT_EQ(weights.OffsetOf(ContainerId{0}) % 64, 0);
  EXPECT_EQ(weights.OffsetOf(ContainerId{2}) % 64, 0);
  EXPECT_LT(weights.size(), 1000);
}

TEST(FaultTest, FailsTheCallWithItsMessage) {
  const TestLibrary library(Parse(R"(
    input x: int32[4]
    fault "x is \"negative\" %s": bool[] offset(0)
    fault large: bool[] offset(64)
    map i in 0:4 {
      "x is \"negative\" %s"[] max= x[i] < 0:int32
      large[] max= 9:int32 < x[i]
    })"));
  const auto outcome = [&](int32_t element) -> std::string {
    Array x = Array::Of<int32_t>({4}, {1, 2, element, 3});
    const polyloom_tensor input = TensorOf(x);
    polyloom_error error;
    const polyloom_status status =
        library->run(library.model(), &input, nullptr, &error);
    if (status == POLYLOOM_OK) return "ok";
    EXPECT_EQ(status, POLYLOOM_FAULT);
    return error.message;
  };
  EXPECT_EQ(outcome(0), "ok");
  EXPECT_EQ(outcome(-1), "x is \"negative\" %s");
  EXPECT_EQ(outcome(10), "large");
  EXPECT_EQ(outcome(9), "ok");
}

// Each graph walks from `start` along `next` up to a 0. A clamped index would
// keep it at the last element for ever.
class WalkTest : public testing::TestWithParam<const char*> {};

TEST_P(WalkTest, EndsAtAFault) {
  const TestLibrary library(Parse(absl::Substitute(
      R"(
    input next: int64[4]
    input start: int64[]
    fault outside: bool[] offset(0)
    temporary at: int64[2] offset(64)
    output steps: int64[2]
    map i in 0:2 {
      at[i] = start[]
      steps[i] = 0
    })" + std::string(GetParam()),
      TestsCuda() ? "grid" : "parallel", TestsCuda() ? "grid" : "sequential",
      TestsCuda() ? "thread" : "sequential")));
  for (const int64_t first : {2, 9, 1}) {
    Array next = Array::Of<int64_t>({4}, {0, 0, 1, 9});
    Array start = Array::Of<int64_t>({}, {first});
    Array steps(DType::kInt64, {2});
    const polyloom_tensor inputs[] = {TensorOf(next), TensorOf(start)};
    const polyloom_tensor output = TensorOf(steps);
    polyloom_error error = {};
    EXPECT_EQ(library->run(library.model(), inputs, &output, &error),
              first == 9 ? POLYLOOM_FAULT : POLYLOOM_OK);
    EXPECT_STREQ(error.message, first == 9 ? "outside" : "");
    if (first != 9) {
      EXPECT_THAT(steps.elements<int64_t>(), ElementsAre(first, first));
    }
  }
}

// In one thread; around a team or launches; in each thread, behind the check;
// beside another thread's check; in each thread, around the check; and behind
// such threads.
INSTANTIATE_TEST_SUITE_P(Loops, WalkTest,
                         testing::Values(R"(
    loop i in 0:2 {
      while 0 < at[i] {
        outside[] max= 3 < at[i]
        let k in 0:4 = at[i]
        at[i] = next[k]
        steps[i] add= 1
      }
    })",
                                         R"(
    while 0 < at[0] {
      outside[] max= 3 < at[0]
      map i in 0:2 $0 {
        let k in 0:4 = at[i]
        at[i] = next[k]
        steps[i] add= 1
      }
    })",
                                         R"(
    map i in 0:2 $1 {
      outside[] max= 3 < at[i]
    }
    map i in 0:2 $0 {
      while 0 < at[i] {
        let k in 0:4 = at[i]
        at[i] = next[k]
        steps[i] add= 1
      }
    })",
                                         R"(
    map b in 0:1 $1 {
      map i in 0:2 $2 {
        while 0 < at[i] {
          if holds(0 >= i) { outside[] max= 3 < at[i] }
          let k in 0:4 = at[i]
          at[i] = next[k]
          steps[i] add= 1
        }
      }
    })",
                                         R"(
    map b in 0:1 $1 {
      map i in 0:2 $2 {
        while 0 < at[i] {
          outside[] max= 3 < at[i]
          let k in 0:4 = at[i]
          at[i] = next[k]
          steps[i] add= 1
        }
      }
    }
    while 0 < at[0] {
      steps[0] = 7
    })"));

TEST(NamesTest, NeverBecomeCode) {
  const std::string awkward[] = {"for",
                                 "int32_t",
                                 "f32x8_t",
                                 "pl_this",
                                 "pl_kernel_0",
                                 "expf",
                                 "NULL",
                                 "linux",
                                 "__asm__",
                                 "omp_get_max_threads",
                                 "i",
                                 "I",
                                 "t0",
                                 "9 lives",
                                 "*/ oops(); /*",
                                 "a\noops;",
                                 "\"; oops(\"",
                                 "oops\\",
                                 "oops?\?/",
                                 "%s%n",
                                 "\xff\xfe",
                                 "$prefix",
                                 "true",
                                 "#",
                                 std::string(300, 'x'),
                                 "free",
                                 "class",
                                 "threadIdx",
                                 "pl_shared",
                                 "\\\noops;",
                                 "\r#error",
                                 "\n}\n"};
  Sdfg sdfg = Parse(R"(
    inout x: float32[2, 8]
    map i in 0:2 parallel, l in 0:8 vector {
      x[i, l] = exp(x[i, l])
    })");
  Body& tasklets = std::get<Map>(sdfg.body[0].content).body;
  const Memlet x = std::get<Tasklet>(tasklets[0].content).output;
  for (const std::string& name : awkward) {
    const ContainerId id =
        sdfg.Add({name, DType::kFloat32, {2, 8}, Role::kOutput});
    const Scalar value = Scalar::Read(x, DType::kFloat32);
    tasklets.push_back(
        {Tasklet{{id, x.subscripts}, value * value}, {name, 1, name}});
  }
  EXPECT_TRUE(MatchesInterpreter(sdfg, 0, {.name = "\"oops\n"}));
  const TestLibrary library(sdfg);
  for (int i = 1; const std::string& name : awkward) {
    EXPECT_EQ(library->arguments[i++].name, name);
  }
  for (const std::string& name : awkward) {
    const std::string header = Print(sdfg, {.name = name}).value().header;
    const auto built = BuildSharedLibrary(
        "#pragma clang diagnostic error \"-Wall\"\n" + header);
    EXPECT_TRUE(built.ok()) << built.status();
  }
}

TEST(NamesTest, DisplaceNoFunctionOfTheSystem) {
  EXPECT_EQ(library::PrefixOf("timer"), "timer_model");
  EXPECT_EQ(library::PrefixOf("pthread-mutex"), "pthread_mutex_model");
  EXPECT_EQ(library::PrefixOf("sem_seg"), "sem_seg");
}

TEST(MeasuredTest, ReportsTheBoundAndThenTheActualShape) {
  const TestLibrary library(Parse(R"(
    symbol n in [1, 99] typical 5
    measured k in 0:n + 1
    input x: int64[n]
    temporary first: int64[] offset(0)
    output y: int64[2, k]
    first[] = x[0]
    let k in 0:n + 1 = first[]
    map i in 0:2 parallel, j in 0:k {
      y[i, j] = x[j] + index(10*i)
    })"));
  ASSERT_TRUE(library->arguments[1].measured);
  Array x = Array::Of<int64_t>({5}, {3, 4, 5, 6, 7});
  const polyloom_tensor input = TensorOf(x);
  int64_t shape[2] = {};
  int64_t* shapes[] = {shape};
  ASSERT_EQ(library->output_shapes(library.model(), &input, shapes, nullptr),
            POLYLOOM_OK);
  EXPECT_THAT(shape, ElementsAre(2, 5));

  Array y(DType::kInt64, {2, 5});
  polyloom_tensor output = TensorOf(y);
  polyloom_error error;
  EXPECT_EQ(library->run(library.model(), &input, &output, &error),
            POLYLOOM_INVALID_ARGUMENT);
  EXPECT_THAT(error.message, HasSubstr("needs an actual_shape"));
  output.actual_shape = shape;
  ASSERT_EQ(library->run(library.model(), &input, &output, &error),
            POLYLOOM_OK);
  EXPECT_THAT(shape, ElementsAre(2, 3));
  EXPECT_THAT(y.elements<int64_t>(),
              ElementsAre(3, 4, 5, 13, 14, 15, 0, 0, 0, 0));
  for (const auto& [first, size] : {std::pair(-4, 0), std::pair(77, 5)}) {
    x.mutable_elements<int64_t>()[0] = first;
    ASSERT_EQ(library->run(library.model(), &input, &output, &error),
              POLYLOOM_OK);
    EXPECT_THAT(shape, ElementsAre(2, size));
  }
}

TEST(StateTest, HasItsInitialValue) {
  Sdfg sdfg = Parse(R"(
    input x: float32[]
    inout total: float32[2]
    constant w: float32[] = {3.0}
    total[1] add= x[] * w[])");
  sdfg[sdfg.Inputs()[1]].constant =
      sdfg.InsertConstant({Array::Of<float>({2}, {5, 6})});
  const TestLibrary library(sdfg);
  EXPECT_FALSE(library->arguments[0].is_state);
  EXPECT_TRUE(library->arguments[1].is_state);
  float total[2] = {};
  EXPECT_EQ(library->initial_state(library.model(), 0, total, nullptr),
            POLYLOOM_INVALID_ARGUMENT);
  EXPECT_EQ(library->initial_state(library.model(), 1, total, nullptr),
            POLYLOOM_OK);
  EXPECT_THAT(total, ElementsAre(5, 6));
}

TEST(StateTest, IsOneObject) {
  Sdfg sdfg = Parse(R"(
    inout count: int64[300]
    input x: float32[]
    inout total: float32[2]
    output y: float32[2]
    count[299] add= 1
    total[1] add= x[]
    y[0] = float32(count[299])
    y[1] = total[1])");
  sdfg[sdfg.Inputs()[0]].constant =
      sdfg.InsertConstant({Array(DType::kInt64, {300})});
  sdfg[sdfg.Inputs()[2]].constant =
      sdfg.InsertConstant({Array::Of<float>({2}, {5, 6})});
  EXPECT_LT(library::WeightsFile(sdfg).size(), 300);
  const TestLibrary library(sdfg, {.name = "sum"});
  const auto call = [&]<typename... Types>(const char* name, Types... values) {
    return library.library()
        .Find<polyloom_status(Types..., polyloom_error*)>(name)
        .value()(values..., nullptr);
  };
  const auto part_of =
      *library.library().Find<const polyloom_tensor*(void*, const char*)>(
          "sum_state_part");
  void* states[2] = {};
  for (void*& state : states) {
    ASSERT_EQ(call("sum_create_state", library.model(), &state), POLYLOOM_OK);
  }
  Array x = Array::Of<float>({}, {10});
  const polyloom_tensor input = TensorOf(x);
  const auto run = [&](void* state) {
    Array y(DType::kFloat32, {2});
    const polyloom_tensor output = TensorOf(y);
    EXPECT_EQ(call("sum_run_with_state", state, &input, &output), POLYLOOM_OK);
    return std::vector(y.elements<float>().begin(), y.elements<float>().end());
  };
  EXPECT_THAT(run(states[0]), ElementsAre(1, 16));
  EXPECT_THAT(run(states[1]), ElementsAre(1, 16));
  EXPECT_THAT(run(states[0]), ElementsAre(2, 26));
  EXPECT_EQ(call("sum_reset_state", states[0]), POLYLOOM_OK);
  EXPECT_THAT(run(states[0]), ElementsAre(1, 16));
  EXPECT_THAT(run(states[1]), ElementsAre(2, 26));
  EXPECT_EQ(part_of(states[0], "count")->shape[0], 300);
  EXPECT_EQ(part_of(states[0], "x"), nullptr);
  EXPECT_EQ(call("sum_reset_state", nullptr), POLYLOOM_INVALID_ARGUMENT);
  for (void* state : states) {
    (*library.library().Find<void(void*)>("sum_destroy_state"))(state);
  }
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

TEST_F(InterfaceTest, RefusesWeightsWithAnyBitChanged) {
  const std::string path = testing::TempDir() + "changed";
  std::ifstream file(Library().weights_path());
  const std::string weights(std::istreambuf_iterator<char>(file), {});
  for (size_t i = 0; i < weights.size(); ++i) {
    std::string changed = weights;
    changed[i] = static_cast<char>(changed[i] ^ (1 << i % 8));
    std::ofstream(path) << changed;
    EXPECT_THAT(WeightsRefusal(path), HasSubstr(path + ": ")) << i;
  }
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
}  // namespace polyloom
