// Calls a model that was compiled at build time. Nothing of Polyloom is linked.

#include "scorer.h"

#include <math.h>
#include <stdio.h>

int main(void) {
  float x[2][3] = {{1, 2, 3}, {-1, 4, 0}};
  const double products[2][2] = {{-4, 3.75}, {1, 9}};
  float scores[2][2];
  const polyloom_tensor input = {x, POLYLOOM_FLOAT32, 2, (int64_t[]){2, 3}};
  const polyloom_tensor output = {scores, POLYLOOM_FLOAT32, 2,
                                  (int64_t[]){2, 2}};

  // The weights are a runfile, in the package of their target.
  polyloom_model* model;
  polyloom_error error;
  if (scorer_create("scorer.weights.safetensors", &model, &error) ||
      scorer_run(model, &input, &output, &error)) {
    puts(error.message);
    return 1;
  }
  scorer_destroy(model);

  for (int i = 0; i < 2; i++) {
    for (int j = 0; j < 2; j++) {
      const double expected = products[i][j] / (1 + exp(-products[i][j]));
      printf("%g (expected %g)\n", scores[i][j], expected);
      if (!(fabs(scores[i][j] - expected) < 1e-5)) return 1;
    }
  }
  return 0;
}
