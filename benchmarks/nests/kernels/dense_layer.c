// Y = max(X W' + bias, 0), in single precision.

#include "../harness.h"

void DenseLayer(size_t batch, size_t outputs, size_t inputs, const float* x,
                const float* w, const float* bias, float* y) {
  for (size_t s = 0; s < batch; s++)
    for (size_t o = 0; o < outputs; o++) {
      float sum = bias[o];
      for (size_t i = 0; i < inputs; i++)
        sum += x[s * inputs + i] * w[o * inputs + i];
      y[s * outputs + o] = sum > 0 ? sum : 0;
    }
}

void Benchmark(void) {
  int batch = RUNTIME_SIZE(900), outputs = RUNTIME_SIZE(1500),
      inputs = RUNTIME_SIZE(1100);
  float *x = NewFloats(batch * inputs), *w = NewFloats(outputs * inputs);
  float *bias = NewFloats(outputs), *y = NewFloats(batch * outputs);
  Start();
  DenseLayer(batch, outputs, inputs, x, w, bias, y);
  Stop();
}
