// Graphs that are mapped to a GPU already, on the emulator, which also finds
// races and misaligned accesses.

#include <dlfcn.h>

#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "sdfg/support/testing.h"
#include "tests/codegen/testing.h"

namespace polyloom {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::Not;

TEST(KernelTest, GridsOfAnySize) {
  const Sdfg sdfg = Parse(R"(
    symbol n in [0, 99] typical 7
    symbol empty in [0, 9] typical 0
    input x: int32[n, 5, 40]
    inout none: int32[empty]
    output y: int32[n, 5, 40]
    local row: int32[40] shared
    map i in 0:n grid, j in 1:6 grid local(row) {
      map t in 0:40 thread {
        row[t] = x[i, j - 1, t] + int32(index(100*i + j))
      }
      barrier
      map t in 0:20 thread, u in 0:2 unrolled {
        y[i, j - 1, 2*t + u] = row[39 - 2*t - u]
      }
    }
    map i in 0:empty grid, j in 0:empty - 1 grid {
      map t in 0:1 thread {
        none[i] = 1:int32
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), Not(HasSubstr("gridDim")));
  EXPECT_TRUE(MatchesInterpreter(sdfg, 0, {.most_blocks = 4}));
}

TEST(KernelTest, RegistersLastFromOneThreadMapToTheNext) {
  const Sdfg sdfg = Parse(R"(
    input x: int32[3, 4, 16]
    input order: int64[4]
    output y: int32[3, 16, 2]
    local tile: int32[20000] shared
    local sums: int32[16, 2] per_thread
    map b in 0:3 grid local(tile, sums) {
      map t in 0:16 thread, u in 0:2 unrolled {
        sums[t, u] = 0:int32
      }
      loop k in 0:4 {
        let at in 0:4 = order[k]
        map t in 0:16 thread {
          tile[19984 + t] = x[b, at, t]
        }
        barrier
        map u in 0:2 unrolled {
          map t in 0:16 thread {
            sums[t, u] add= tile[19984 + (t + u + 1) % 16]
          }
        }
        barrier
      }
      map t in 0:16 thread, u in 0:2 vector {
        y[b, t, u] = sums[t, u]
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("int32_t sums[2];"));
}

TEST(KernelTest, WarpReductions) {
  EXPECT_TRUE(MatchesInterpreter(Parse(R"(
    input x: int64[3, 32]
    input f: float32[3, 32]
    input at: int64[3, 32]
    inout sum: int64[3]
    inout part: int8[2]
    inout most: float32[3]
    inout all: bool[3]
    inout own: int64[3, 32]
    fault never: bool[] offset(0)
    local mine: int64[]
    map b in 0:1 grid {
      map w in 0:3 warp, l in 0:32 thread local(mine) {
        mine[] = 1
        mine[] add= x[w, l]
        sum[w] add= mine[]
        part[w | 32*w + l < 45] mul= int8(2*x[w, l] + 1)
        most[w] max= f[w, l]
        all[w] min= x[w, l] < 9
        never[] max= 9 < x[w, l]
        let same in 0:32 = index(l)
        own[w, same] add= at[w, l]
      }
      map t in 0:100 thread {
      }
    })")));
}

TEST(KernelTest, VectorsAreWideOnlyWhereAligned) {
  const Sdfg sdfg = Parse(R"(
    symbol n in [1, 64] typical 29
    input x: float32[70]
    input h: float16[64]
    inout y: float32[n]
    inout z: float64[60]
    inout twice: int32[2, 64]
    output odd: float16[65]
    map b in 0:1 grid {
      map t in 0:16 thread, v in 0:4 vector {
        y[4*t + v | 4*t + v < n] add= x[4*t + v] + x[4*t + v + 1]
        z[4*t + v | 4*t + v < 60] = float64(x[4*t + v - 4 | t >= 1])
        z[4*t + v | 4*t + v < 60] = -z[4*t + v | 4*t + v < 60]
        twice[0, 4*t + v] = 2:int32 * twice[1, 4*t + v]
        twice[1, 4*t + v] = twice[0, 4*t + v]
        odd[4*t + v + 1] = h[4*t + v]
      }
    }
    odd[0] = h[0])");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  const std::string source = SourceOf(sdfg);
  EXPECT_THAT(source, HasSubstr("*(pl_vector<float, 4>*)&y[4 * t] ="));
  EXPECT_THAT(source, HasSubstr("*(pl_vector<double, 4>*)&z[4 * t] ="));
  EXPECT_THAT(source, HasSubstr("(const pl_vector<uint16_t, 4>*)&h[4 * t]"));
  EXPECT_THAT(source, Not(HasSubstr(">*)&odd[")));
  EXPECT_THAT(source, Not(HasSubstr(">*)&z[4 * t];")));
}

TEST(KernelTest, IndicesAreWideWhereTheyMayOverflow) {
  const Sdfg sdfg = Parse(R"(
    symbol n in [1, 2000000000] typical 3
    input size: bool[n]
    output y: int64[n, 4, 6]
    map i in 0:n grid {
      map t in 0:4 thread {
        y[i, t, 0] = index(1000000000*t + i)
        y[i, t, 1] = index((1000000000*t + 7) // 3 - max(i, t))
        y[i, t, 2] = index((i - t) // 2 * ((t - 2*i) % 3))
        y[i, t, 3] = shr(index(t - 2), 40)
        y[i, t, 4] = 0
        loop k in 2147483640:2147483647 step 5 {
          y[i, t, 4] add= index(k)
        }
        y[i, t, 5] = index(i*i*n*1000000000)
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_THAT(SourceOf(sdfg), HasSubstr("y[24 * (int64_t)i + 6 * (int64_t)t]"));
  EXPECT_THAT(SourceOf(Parse(R"(
    output y: bool[1000, 1000]
    map i in 0:1000 grid {
      map t in 0:1000 thread {
        y[i, t] = true
      }
    })")),
              HasSubstr("y[1000 * i + t]"));
}

TEST(KernelTest, StrictProductsAreNotContracted) {
  const Sdfg sdfg = Parse(R"(
    inout exp: float32[2]
    inout errno: float64[]
    exp[0] add= exp[1] * exp(exp[0])
    errno[] = errno[] / 2.0:float64 + 1.0:float64)");
  EXPECT_TRUE(MatchesInterpreter(sdfg, 0, {.strict = true}));
  EXPECT_THAT(SourceOf(sdfg, {.strict = true}), HasSubstr("+= __fmul_rn("));
  EXPECT_THAT(SourceOf(sdfg), Not(HasSubstr("_rn(")));
}

TEST(KernelTest, RefusesWhatIsBeyondTheGpu) {
  EXPECT_THAT(Print(Parse(R"(
    output y: bool[1025]
    map b in 0:1 grid @("net.py", 3, "fc") {
      map t in 0:1025 thread {
        y[t] = true
      }
    })")),
              FailsWith("net.py:3 (fc): a kernel needs 1025 threads a block"));
  EXPECT_THAT(Print(Parse(R"(
    local tile: float32[50000] shared
    map b in 0:1 grid local(tile) {
    })")),
              FailsWith("200000 bytes of shared memory on sm_80"));
}

TEST(HostTest, GoesThroughControlFlow) {
  const Sdfg sdfg = Parse(R"(
    inout x: int32[2, 100]
    output count: int32[]
    count[] = 0:int32
    while count[] < 5:int32 {
      count[] add= 1:int32
      let steps in 1:4 = int64(count[])
      loop t in 0:steps {
        map i in 0:100 grid {
          x[(t + 1) % 2, i] = x[t % 2, 99 - i] + x[t % 2, i] * count[]
        }
      }
      if x[0, 0] < x[0, 50] {
        map i in 0:100 grid {
          x[0, i] = -x[1, i]
        }
      } else {
        loop i in 1:100 {
          x[0, i] add= x[0, i - 1]
        }
      }
    })");
  EXPECT_TRUE(MatchesInterpreter(sdfg));
  EXPECT_EQ(CountOf("__global__", SourceOf(sdfg)), 5);
}

// y = 2*x + state, and state += 1.
class RuntimeTest : public testing::Test {
 protected:
  static const TestLibrary& Library() {
    static const TestLibrary library(Parse(R"(
      symbol n in [1, 999] typical 8
      input x: float32[n, 4]
      input unused: float32[100]
      inout state: float32[1]
      constant two: float32[] = {2.0}
      temporary t: float32[n, 4] offset(0)
      output y: float32[n, 4]
      map i in 0:n grid, j in 0:4 vector {
        t[i, j] = x[i, j] * two[]
      }
      map i in 0:n grid, j in 0:4 vector {
        y[i, j] = t[i, j] + state[0]
      }
      state[0] add= 1.0)"));
    return library;
  }

  template <typename... Arguments>
  static void Driver(const char* name, Arguments... arguments) {
    void* function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
    ASSERT_EQ(reinterpret_cast<int (*)(Arguments...)>(function)(arguments...),
              0)
        << name;
  }

  void SetUp() override {
    Library();
    const std::ofstream emptied(trace_path_);
    setenv("POLYLOOM_EMULATOR_TRACE", trace_path_.c_str(), /*replace=*/1);
  }
  void TearDown() override {
    unsetenv("POLYLOOM_EMULATOR_TRACE");
    unsetenv("POLYLOOM_EMULATOR_FAIL");
  }

  int Calls(std::string_view line) const {
    std::ifstream file(trace_path_);
    return CountOf(line, std::string(std::istreambuf_iterator<char>(file), {}));
  }

  polyloom_status Run(const TestLibrary& library, int64_t n, float x) {
    Array xs = Array::Of<float>({n, 4}, std::vector<float>(4 * n, x));
    y_ = Array(DType::kFloat32, {n, 4});
    const polyloom_tensor inputs[] = {TensorOf(xs), TensorOf(unused_),
                                      TensorOf(state_)};
    const polyloom_tensor output = TensorOf(y_);
    return library->run(library.model(), inputs, &output, &error_);
  }

  const std::string trace_path_ = testing::TempDir() + "trace";
  Array unused_{DType::kFloat32, {100}};
  Array state_{DType::kFloat32, {1}};
  Array y_;
  polyloom_error error_ = {};
};

TEST_F(RuntimeTest, ReplaysOneGraphAndCopiesOnlyWhatIsUsed) {
  for (int i = 0; i < 4; ++i) {
    ASSERT_EQ(Run(Library(), 9, 10), POLYLOOM_OK) << error_.message;
    EXPECT_THAT(y_.elements<float>(), Each(20 + i));
  }
  EXPECT_EQ(Calls("cuLaunchKernelEx"), 3);
  EXPECT_EQ(Calls("cuGraphAddKernelNode"), 3);
  // It would fail, and so would another thread's wait for the device.
  EXPECT_EQ(Calls("cuStreamBeginCapture"), 0);
  EXPECT_EQ(Calls("cuGraphLaunch"), 3);
  EXPECT_EQ(Calls("cuMemAlloc"), 1);
  EXPECT_EQ(Calls("cuMemcpyHtoD"), 4 * 2);
  EXPECT_EQ(Calls("cuMemcpyDtoH"), 4 * 2);
}

TEST_F(RuntimeTest, KeepsGraphsOfOtherSizesApart) {
  for (int i = 0; i < 150; ++i) {
    ASSERT_EQ(Run(Library(), 1 + (i / 2 % 36), -1), POLYLOOM_OK);
    EXPECT_THAT(y_.elements<float>(), Each(i - 2));
  }
}

TEST_F(RuntimeTest, TakesDevicePointersOfAnyAlignment) {
  void* context = nullptr;
  void* streams[2] = {};
  float* memory = nullptr;
  Driver("cuDevicePrimaryCtxRetain", &context, 0);
  Driver("cuCtxPushCurrent_v2", context);
  Driver("cuStreamCreate", &streams[1], 1U);
  Driver("cuMemAlloc_v2", &memory, 256 * sizeof(float));
  const int64_t shape[] = {2, 4, 100, 1};
  for (int call = 0; call < 8; ++call) {
    const int shift = call / 4;
    void* stream = streams[call % 2];
    std::vector<float> host(256, 3);
    Driver("cuMemcpyHtoDAsync_v2", memory, host.data(), 256 * sizeof(float),
           stream);
    const polyloom_tensor inputs[] = {
        {memory + shift, POLYLOOM_FLOAT32, 2, shape},
        {memory + 100, POLYLOOM_FLOAT32, 1, shape + 2},
        {memory + 16 + shift, POLYLOOM_FLOAT32, 1, shape + 3}};
    const polyloom_tensor output = {memory + 32 + shift, POLYLOOM_FLOAT32, 2,
                                    shape};
    ASSERT_EQ(Library()->run_on_device(Library().model(), inputs, &output,
                                       stream, &error_),
              POLYLOOM_OK)
        << error_.message;
    Driver("cuMemcpyDtoHAsync_v2", host.data(), memory, 256 * sizeof(float),
           stream);
    Driver("cuStreamSynchronize", stream);
    EXPECT_EQ(host[16 + shift], 4);
    EXPECT_THAT(absl::MakeSpan(host).subspan(32 + shift, 8), Each(9));
    EXPECT_EQ(Calls("cuMemcpyDtoD"), 4 * shift * (call - 3));
    EXPECT_EQ(Calls("cuStreamSynchronize"), call + 1);
  }
  Driver("cuCtxPopCurrent_v2", &context);
}

TEST_F(RuntimeTest, LaunchesKernelByKernelIfRecordingFails) {
  for (int64_t n = 40;
       const char* function : {"cuGraphCreate", "cuGraphAddKernelNode_v2",
                               "cuGraphInstantiateWithFlags"}) {
    setenv("POLYLOOM_EMULATOR_FAIL", function, /*replace=*/1);
    state_ = Array(DType::kFloat32, {1});
    ++n;
    for (int i = 0; i < 6; ++i) {
      ASSERT_EQ(Run(Library(), n, 1), POLYLOOM_OK) << error_.message;
      EXPECT_THAT(y_.elements<float>(), Each(2 + i));
    }
  }
  EXPECT_EQ(Calls("cuGraphCreate"), 3);
  EXPECT_EQ(Calls("cuGraphDestroy"), 2);
  EXPECT_EQ(Calls("cuGraphLaunch"), 0);
}

// x[1] = 2*x[0], where x[0] must not be negative.
class DeviceCallTest : public RuntimeTest {
 protected:
  void SetUp() override {
    RuntimeTest::SetUp();
    Driver("cuDevicePrimaryCtxRetain", &context_, 0);
    Driver("cuCtxPushCurrent_v2", context_);
    Driver("cuStreamCreate", &stream_, 1U);
    Driver("cuMemAlloc_v2", &x_, sizeof host_);
  }
  void TearDown() override {
    Driver("cuCtxPopCurrent_v2", &context_);
    RuntimeTest::TearDown();
  }

  void Upload(float value) {
    host_[0] = value;
    Driver("cuMemcpyHtoDAsync_v2", x_, host_, sizeof(float), stream_);
  }
  float Download() {
    Driver("cuMemcpyDtoHAsync_v2", host_, x_, sizeof host_, stream_);
    Driver("cuStreamSynchronize", stream_);
    return host_[1];
  }
  polyloom_status Call(const TestLibrary& library) {
    const int64_t shape[] = {2};
    const polyloom_tensor input = {x_, POLYLOOM_FLOAT32, 1, shape};
    return library->run_on_device(library.model(), &input, nullptr, stream_,
                                  &error_);
  }
  // Captures a call in a graph of the caller's.
  void* Capture(const TestLibrary& library, polyloom_status expected) {
    void* graph = nullptr;
    void* executable = nullptr;
    Driver("cuStreamBeginCapture_v2", stream_, 0);
    EXPECT_EQ(Call(library), expected) << error_.message;
    Driver("cuStreamEndCapture", stream_, &graph);
    Driver("cuGraphInstantiateWithFlags", &executable, graph, uint64_t{0});
    return executable;
  }

  const TestLibrary checked_{Parse(R"(
    inout x: float32[2]
    fault negative: bool[] offset(0)
    temporary t: float32[] offset(256)
    negative[] max= x[0] < 0.0
    t[] = x[0] * 2.0
    x[1] = t[])")};
  void* context_ = nullptr;
  void* stream_ = nullptr;
  float* x_ = nullptr;
  float host_[2] = {};
};

TEST_F(DeviceCallTest, WaitsForTheChecksButNotForTheStream) {
  for (const float value : {1, 2, -3, 4, -5, -6, 7}) {
    const int waits = Calls("cuStreamSynchronize");
    Upload(value);
    EXPECT_EQ(Call(checked_), value < 0 ? POLYLOOM_FAULT : POLYLOOM_OK);
    EXPECT_EQ(Calls("cuStreamSynchronize"), waits);
    EXPECT_EQ(Download(), 2 * value);
  }
  // One graph ends with the check, and another follows it.
  EXPECT_EQ(Calls("cuGraphLaunch"), 6 * 2);
}

TEST_F(DeviceCallTest, GoesIntoTheCallersGraph) {
  void* graph = Capture(checked_, POLYLOOM_OK);
  for (const float value : {1, 2, 3}) {
    Upload(value);
    Driver("cuGraphLaunch", graph, stream_);
    EXPECT_EQ(Download(), 2 * value);
  }
  const auto replay_with_a_fault = [&] {
    Upload(-1);
    Driver("cuGraphLaunch", graph, stream_);
    Download();
    std::_Exit(HasFailure() ? 1 : 0);
  };
  EXPECT_EXIT(replay_with_a_fault(), testing::ExitedWithCode(1), "negative");
}

TEST_F(DeviceCallTest, RefusesACaptureOfWhatTheHostDecides) {
  const TestLibrary deciding(Parse(R"(
    inout x: float32[2]
    if x[0] < 0.0 {
      map i in 0:2 grid { x[i] = 0.0 }
    })"));
  Capture(deciding, POLYLOOM_DEVICE_ERROR);
  EXPECT_THAT(error_.message, HasSubstr("cannot be captured"));
}

TEST_F(RuntimeTest, ReportsEachCallThatFailsAndRecovers) {
  for (int64_t n = 100;
       const char* function :
       {"cuCtxPushCurrent", "cuMemFree", "cuMemAlloc", "cuMemcpyHtoDAsync",
        "cuLaunchKernelEx", "cuGraphLaunch", "cuMemcpyDtoHAsync"}) {
    const bool is_v2 = !std::string_view(function).starts_with("cuGraph") &&
                       std::string_view(function) != "cuLaunchKernelEx";
    setenv("POLYLOOM_EMULATOR_FAIL",
           absl::StrCat(function, is_v2 ? "_v2" : "").c_str(), /*replace=*/1);
    n += 50;
    EXPECT_TRUE(Run(Library(), n, 1) != POLYLOOM_OK ||
                Run(Library(), n, 1) != POLYLOOM_OK)
        << function;
    EXPECT_THAT(error_.message, HasSubstr("(CUDA_ERROR_"));
    unsetenv("POLYLOOM_EMULATOR_FAIL");
    state_ = Array(DType::kFloat32, {1});
    ASSERT_EQ(Run(Library(), n, 1), POLYLOOM_OK) << function << error_.message;
    EXPECT_THAT(y_.elements<float>(), Each(2));
  }
}

}  // namespace
}  // namespace polyloom
