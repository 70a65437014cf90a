// Times the kinds of nest that constant folding sends through the interpreter.

#include <vector>

#include "benchmark/benchmark.h"
#include "sdfg/interpreter/interpreter.h"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/io/text_parser.h"

namespace polyloom {
namespace {

void Fold(benchmark::State& state, const char* text) {
  const Sdfg sdfg = ParseText(text).value();
  std::vector<Array> inputs = RandomInputs(sdfg, 0);
  while (state.KeepRunningBatch(inputs.front().size())) {
    benchmark::DoNotOptimize(Interpret(sdfg, absl::MakeSpan(inputs)).value());
  }
}

BENCHMARK_CAPTURE(Fold, Scale, R"(
  input w: float32[512, 512, 3, 3]
  input s: float32[512]
  output y: float32[512, 512, 3, 3]
  map o in 0:512, i in 0:512, h in 0:3, v in 0:3 {
    y[o, i, h, v] = w[o, i, h, v] * s[o]
  })");

BENCHMARK_CAPTURE(Fold, ScaleAndPack, R"(
  input w: float32[512, 512, 3, 3]
  input s: float32[512]
  output y: float32[32, 64, 3, 3, 8, 16]
  map a in 0:32, b in 0:64, h in 0:3, v in 0:3, i in 0:8, o in 0:16 {
    y[a, b, h, v, i, o] = w[16*a + o, 8*b + i, h, v] * s[16*a + o]
  })");

BENCHMARK_CAPTURE(Fold, Reshape, R"(
  input w: float32[512, 512, 3, 3]
  output y: float32[512, 4608]
  map o in 0:512, k in 0:4608 { y[o, k] = w[o, k // 9, k // 3 % 3, k % 3] })");

}  // namespace
}  // namespace polyloom
