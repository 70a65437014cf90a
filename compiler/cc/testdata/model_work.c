// Work(), by a library that was compiled from the graph of work.c.

#include <stdlib.h>

#include "model.h"
#include "work.h"

static polyloom_model* model;

__attribute__((constructor)) static void Open(void) {
  if (model_create("model.weights.safetensors", &model, NULL)) abort();
}

__attribute__((destructor)) static void Close(void) { model_destroy(model); }

void Work(float* a, float* c, float* x) {
  const int64_t square[] = {N, N}, line[] = {LENGTH};
  const polyloom_tensor inputs[] = {{c, POLYLOOM_FLOAT32, 2, square},
                                    {a, POLYLOOM_FLOAT32, 2, square},
                                    {x, POLYLOOM_FLOAT32, 1, line}};
  const polyloom_status status = model_run(model, inputs, NULL, NULL);
  if (status != POLYLOOM_OK) exit(status);
}
