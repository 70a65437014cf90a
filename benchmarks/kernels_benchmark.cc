// Single operators at the sizes at which models use them.

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "benchmark/benchmark.h"
#include "benchmarks/time_program.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/interpreter/random_inputs.h"
#include "sdfg/ops/call.h"

namespace polyloom {
namespace {

using Ints = std::vector<int64_t>;

Tensor Input(Builder& builder, Shape shape) {
  return builder.Input("x", DType::kFloat32, std::move(shape));
}

Tensor Weight(Builder& builder, Ints shape) {
  return builder.Constant("w",
                          RandomArray(DType::kFloat32, std::move(shape), 1));
}

void Time(benchmark::State& state,
          const std::function<Tensor(Builder&)>& define) {
  Sdfg sdfg;
  Builder builder(sdfg);
  CHECK_OK(builder.Output("y", define(builder)));
  TimeProgram(state, Program::Compile(std::move(sdfg)));
}

void CountFlops(benchmark::State& state, int64_t multiply_adds) {
  state.counters["FLOP/s"] = {2 * static_cast<double>(multiply_adds),
                              benchmark::Counter::kIsIterationInvariantRate};
}

// Each element is read once and written once.
void CountBytes(benchmark::State& state, int64_t elements) {
  state.SetBytesProcessed(state.iterations() * 2 * elements *
                          ByteSize(DType::kFloat32));
}

void Matmul(benchmark::State& state) {
  const int64_t m = state.range(0);
  const int64_t k = state.range(1);
  const int64_t n = state.range(2);
  Time(state, [&](Builder& b) {
    return CallOne("matmul", {Input(b, {m, k}), Input(b, {k, n})});
  });
  CountFlops(state, m * k * n);
}
BENCHMARK(Matmul)
    ->Apply(InMilliseconds)
    ->ArgNames({"m", "k", "n"})
    ->Args({1024, 1024, 1024})
    ->Args({1000, 1100, 1200})
    ->Args({128, 768, 3072})
    ->Args({256, 16384, 256});

// Two layers, so that the second reads the layout that the first one chose.
void Convolutions(benchmark::State& state) {
  const int64_t channels = state.range(0);
  const int64_t size = state.range(1);
  const int64_t window = state.range(2);
  const int64_t groups = state.range(3);
  Time(state, [&](Builder& b) {
    Tensor x = Input(b, {1, channels, size, size});
    for (int layer = 0; layer < 2; ++layer) {
      x = CallOne("convolution",
                  {x, Weight(b, {channels, channels / groups, window, window})},
                  {{"padding", Ints(4, window / 2)}, {"groups", groups}});
      x = Maximum(x, ScalarLike(x, 0));
    }
    return x;
  });
  CountFlops(state, 2 * channels * (channels / groups) * size * size * window *
                        window);
}
BENCHMARK(Convolutions)
    ->Apply(InMilliseconds)
    ->ArgNames({"channels", "size", "window", "groups"})
    ->Args({64, 56, 3, 1})
    ->Args({256, 14, 3, 1})
    ->Args({512, 7, 3, 1})
    ->Args({512, 28, 1, 1})
    ->Args({144, 56, 3, 144});

void BatchNormRelu(benchmark::State& state) {
  const Shape shape = {8, 64, 112, 112};
  Time(state, [&](Builder& b) {
    const Tensor w = Weight(b, {64});
    const Tensor y = CallOne("batch_norm", {Input(b, shape), w, w * w, w, w},
                             {{"epsilon", 1e-5}, {"axis", 1}});
    return Maximum(y, ScalarLike(y, 0));
  });
  CountBytes(state, Typical(Product(shape)));
}
BENCHMARK(BatchNormRelu)->Apply(InMilliseconds);

void LayerNorm(benchmark::State& state) {
  Time(state, [&](Builder& b) {
    const Tensor w = Weight(b, {state.range(1)});
    return CallOne("layer_norm",
                   {Input(b, {state.range(0), state.range(1)}), w, w},
                   {{"epsilon", 1e-5}, {"axis", -1}});
  });
  CountBytes(state, state.range(0) * state.range(1));
}
BENCHMARK(LayerNorm)->Apply(InMilliseconds)->Args({4096, 1024});

void Softmax(benchmark::State& state) {
  Time(state, [&](Builder& b) {
    return CallOne("softmax", {Input(b, {state.range(0), state.range(1)})},
                   {{"axis", -1}});
  });
  CountBytes(state, state.range(0) * state.range(1));
}
BENCHMARK(Softmax)->Apply(InMilliseconds)->Args({4096, 1024});

}  // namespace
}  // namespace polyloom
