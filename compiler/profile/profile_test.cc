#include "compiler/profile/profile.h"

#include <atomic>
#include <chrono>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_split.h"
#include "codegen/openmp/generate.h"
#include "compiler/profile/cut_out.h"
#include "compiler/profile/report.h"
#include "nlohmann/json.hpp"
#include "passes/testing.h"

namespace polyloom {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Le;
using testing::Not;

CountedWork WorkOf(std::string_view text,
                   absl::Span<const Bindings> calls = {}) {
  const Sdfg sdfg = Parse(text);
  return CountWork(sdfg, sdfg.body.back(), calls);
}

TEST(CountWorkTest, Product) {
  const CountedWork work = WorkOf(R"(
    input a: float32[10, 20]
    constant b: float32[20, 30] = random(1)
    output c: float32[10, 30]
    map i in 0:10, j in 0:30 {
      c[i, j] = 0.0
      map k in 0:20 {
        c[i, j] add= a[i, k] * b[k, j]
      }
    })");
  EXPECT_EQ(work.flops, 2 * 10 * 20 * 30);
  EXPECT_EQ(work.float64_flops, 0);
  EXPECT_EQ(work.bytes, 4 * (200 + 600 + 300));
  EXPECT_EQ(work.weight_bytes, 4 * 600);
}

TEST(CountWorkTest, PartialTilesBranchesAndSlices) {
  const CountedWork work = WorkOf(R"(
    input a: float64[1000]
    inout b: float64[100]
    map tile in 0:13, i in 8*tile:min(8*tile + 8, 100) range [0, 99] {
      if holds(i >= 90) {
        b[i] mul= a[i]
      }
      b[i] add= sqrt(a[i + 100])
    })");
  EXPECT_EQ(work.flops, 10 + 2 * 100);
  EXPECT_EQ(work.float64_flops, work.flops);
  EXPECT_EQ(work.bytes, 8 * (110 + 100 + 100));
}

TEST(CountWorkTest, BranchOnDataCountsItsCheaperArm) {
  const CountedWork work = WorkOf(R"(
    inout a: float32[10]
    map i in 0:10 {
      if and(holds(i >= 4), a[i] < 0.0) {
        map j in 0:1000 {
          a[i] add= 1.0
        }
      } else {
        a[i] mul= 2.0
      }
    })");
  EXPECT_EQ(work.flops, 10);
}

TEST(CountWorkTest, SamplesLargeTriangles) {
  constexpr std::string_view kTriangle = R"(
    symbol n in [1, 100000] typical 4
    inout a: float32[n]
    map i in 0:n, j in 0:i, k in 0:j, l in 0:k {
      a[i] add= 1.0
    })";
  EXPECT_EQ(WorkOf(kTriangle).flops, 1);
  EXPECT_EQ(WorkOf(kTriangle, {{{"n", 5}}, {{"n", 6}}}).flops, 5 + 15);
  const double exact = 5000.0 * 4999 * 4998 * 4997 / 24;
  EXPECT_NEAR(WorkOf(kTriangle, {Bindings{{"n", 5000}}}).flops, exact,
              0.01 * exact);
}

// Each reading is a millisecond after the last.
Clock TickingClock() {
  return [ticks = std::make_shared<std::atomic<int>>()] {
    return 1e-3 * ++*ticks;
  };
}

TEST(MachineTest, MeasuresEachLimit) {
  double now = 0;
  ASSERT_OK_AND_ASSIGN(
      const Machine machine,
      MeasureMachine({.cpu = "x86-64", .threads = 1}, [&] { return ++now; }));
  EXPECT_EQ(machine.cpu, "x86-64");
  // In one tick, 12 chains of 65,536 multiply-adds on 4 or 2 lanes.
  EXPECT_EQ(machine.float32_flops_per_second, 12 * 65536 * 2 * 4);
  EXPECT_EQ(machine.float64_flops_per_second, 12 * 65536 * 2 * 2);
  EXPECT_EQ(machine.bandwidths.front().bytes, 16 << 10);
  EXPECT_EQ(machine.bandwidths.back().bytes_per_second, 256 << 20);
}

TEST(MachineTest, InterpolatesBandwidths) {
  const Machine machine{.bandwidths = {{100, 50}, {10000, 10}}};
  EXPECT_EQ(machine.BytesPerSecond(0), 50);
  EXPECT_DOUBLE_EQ(machine.BytesPerSecond(1000), 30);
  EXPECT_EQ(machine.BytesPerSecond(1e9), 10);
}

// A kernel, then one that is called for each of the shrinking rest.
constexpr std::string_view kSteps = R"(
  symbol n in [1, 5000] typical 50
  input x: float32[n]
  output y: float32[n]
  map i in 0:n parallel @("dir/steps.py", 1, "start\x1b") {
    y[i] = x[i]
  }
  loop t in 0:4 step 1 {
    map i in t:n parallel @("dir/steps.py", 2, "step") {
      y[i] = y[i] * y[i] + 1.0
    }
  })";

absl::StatusOr<Profile> ProfileOfSteps(int threads, int64_t n = 10,
                                       Clock clock = TickingClock()) {
  const Machine machine{"cpu", threads, 1e3, 1e3, {{1, 1e5}}};
  return ProfileGraph(
      Parse(kSteps), {.threads = threads}, machine,
      [n](const Program&) { return std::vector{Array(DType::kFloat32, {n})}; },
      {.name = "steps", .seconds = 0, .clock = std::move(clock)});
}

TEST(ProfileTest, TimesAndCountsEachKernel) {
  ASSERT_OK_AND_ASSIGN(const Profile profile, ProfileOfSteps(1));
  ASSERT_EQ(profile.kernels.size(), 2);
  const KernelProfile& start = profile.kernels[0];
  EXPECT_NEAR(start.seconds, 3e-3, 1e-9);
  EXPECT_TRUE(start.limit.IsMemory());
  EXPECT_NEAR(start.Fraction(), (80 / 1e5) / 3e-3, 1e-6);
  const KernelProfile& step = profile.kernels[1];
  EXPECT_EQ(step.position, 1);
  EXPECT_EQ(step.calls, 4);
  EXPECT_NEAR(step.seconds, 12e-3, 1e-9);
  EXPECT_NEAR(step.busy, 1.0 / 3, 1e-6);
  EXPECT_EQ(step.work.flops, 2 * (10 + 9 + 8 + 7));
  EXPECT_DOUBLE_EQ(step.limit.seconds(), 68 / 1e3);

  EXPECT_THAT(ToText(profile), HasSubstr("step (steps.py:2), 4 calls\n"));
  EXPECT_THAT(ToText(profile), Not(HasSubstr("\x1b")));
  const auto json = nlohmann::json::parse(ToJson(profile));
  EXPECT_EQ(json["kernels"][0]["tasks"], 10);
  EXPECT_EQ(json["kernels"][1]["flops"], 68);
  EXPECT_EQ(json["kernels"][1]["sources"][0]["file"], "dir/steps.py");
}

TEST(ProfileTest, GivesIdenticalLayersOneRow) {
  Profile profile{.machine = {"cpu", 1, 1e3, 1e3, {{1, 1e5}}}, .seconds = {1}};
  for (const size_t layer : {0, 1, 2, 3}) {
    profile.kernels.push_back(
        {.number = layer,
         .function = layer == 2 ? "wide" : "narrow",
         .sources = {{"m.py", 7, "fc." + std::to_string(layer)}},
         .calls = 1,
         .seconds = 1e-3});
  }
  const std::string text = ToText(profile);
  EXPECT_THAT(text, HasSubstr("0    3.0000  75.0%"));
  EXPECT_THAT(text, HasSubstr("fc.{0-1,3} (m.py:7), 3 alike\n"));
  EXPECT_THAT(text, HasSubstr("fc.2 (m.py:7)\n"));
  EXPECT_EQ(nlohmann::json::parse(ToJson(profile))["kernels"].size(), 4);
}

TEST(ProfileTest, TracesEachThread) {
  // The caller sleeps at each reading, so that the workers get to their shares.
  const auto slow = [ticking = TickingClock(),
                     caller = std::this_thread::get_id()] {
    if (std::this_thread::get_id() == caller) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
    }
    return ticking();
  };
  ASSERT_OK_AND_ASSIGN(const Profile profile, ProfileOfSteps(3, 5000, slow));
  std::vector<int> visits(3);
  const auto trace = nlohmann::json::parse(ToTrace({profile}));
  for (const auto& event : trace["traceEvents"]) {
    if (event["ph"] != "X") continue;
    ++visits.at(event["tid"]);
    EXPECT_GT(event["dur"], 0);
  }
  EXPECT_THAT(visits, ElementsAre(Le(5), Le(5), Le(5)));
  EXPECT_GT(visits[1] + visits[2], 0);
}

TEST(ProfileTest, ProbesOnlyAddLines) {
  const Sdfg sdfg = Parse(kSteps);
  std::vector<openmp::Probe> probes;
  const std::string plain = openmp::Generate(sdfg).value().source;
  const std::string probed =
      openmp::Generate(sdfg, {.probes = &probes}).value().source;
  EXPECT_THAT(plain, Not(HasSubstr("probe")));
  size_t position = 0;
  for (const std::string_view line : absl::StrSplit(plain, '\n')) {
    position = probed.find(line, position);
    ASSERT_NE(position, std::string::npos) << line;
  }
}

// A transposed temporary that is written in two parts, and a measured size.
constexpr std::string_view kParts = R"(
  symbol n in [1, 9] typical 3
  measured m in 0:3
  input x: float32[n, 2]
  input unused: float32[5]
  temporary t: float32[n, 2] order(1, 0)
  output y: float32[m]
  map i in 0:n @("parts.py", 1, "") {
    t[i, 0] = x[i, 0] + 1.0
  }
  let m in 0:3 = int64(x[0, 0])
  map i in 0:n @("parts.py", 2, "") {
    t[i, 1] = t[i, 0] * x[i, 1]
  }
  map j in 0:m @("parts.py", 3, "") {
    y[j] = t[n - 1, j]
  })";

TEST(CutOutTest, GivesTheInputsThatTheNodesHad) {
  const Sdfg sdfg = Parse(kParts);
  const std::vector<Array> inputs = {Array::Of<float>({2, 2}, {2, 3, 4, 5}),
                                     Array(DType::kFloat32, {5})};
  const auto cut = [&](int line) {
    const NodeRange range = RangeOf(sdfg, {{"parts.py", line}}).value();
    return CutOut(sdfg, range, inputs, {.optimize = false});
  };
  ASSERT_OK_AND_ASSIGN(Cutout middle, cut(2));
  ASSERT_OK(Interpret(middle.sdfg, absl::MakeSpan(middle.inputs)));
  EXPECT_THAT(middle.inputs,
              ElementsAre(inputs[0], Array::Of<float>({2, 2}, {3, 5, 9, 25})));

  ASSERT_OK_AND_ASSIGN(Cutout last, cut(3));
  ASSERT_OK_AND_ASSIGN(const std::vector<Array> outputs,
                       Interpret(last.sdfg, absl::MakeSpan(last.inputs)));
  EXPECT_THAT(outputs, ElementsAre(Array::Of<float>({2}, {5, 25})));
  EXPECT_EQ(RangeOf(sdfg, {{"parts.py", 4}}), std::nullopt);
}

}  // namespace
}  // namespace polyloom
