// Continues a text, given as token ids, with the likeliest tokens, and prints
// their ids. docs/language-models.md builds it.

#include <stdio.h>
#include <stdlib.h>

#include "chat.h"

static polyloom_error error;

static void check(polyloom_status status) {
  if (status == POLYLOOM_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

static int64_t likeliest(const float* logits, int64_t count) {
  int64_t best = 0;
  for (int64_t i = 1; i < count; ++i) {
    if (logits[i] > logits[best]) best = i;
  }
  return best;
}

int main(int argc, char** argv) {
  if (argc < 4 || atoi(argv[2]) < 0) {
    fprintf(stderr, "usage: generate chat.weights.safetensors COUNT ID...\n");
    return 2;
  }
  polyloom_model* model;
  polyloom_state* cache;
  check(chat_create(argv[1], &model, &error));
  check(chat_create_state(model, &cache, &error));

  const int64_t prompt = argc - 3;
  const int64_t total = prompt + atoi(argv[2]);
  int64_t* tokens = malloc(total * sizeof *tokens);
  bool* mask = malloc(total * sizeof *mask);
  for (int64_t i = 0; i < total; ++i) mask[i] = true;
  for (int64_t i = 0; i < prompt; ++i) tokens[i] = atoll(argv[3 + i]);

  // The first call takes the whole prompt, and each later one a token.
  int64_t new_ones[] = {1, prompt};
  int64_t so_far[] = {1, prompt};
  polyloom_tensor inputs[] = {{tokens, POLYLOOM_INT64, 2, new_ones, NULL},
                              {mask, POLYLOOM_BOOL, 2, so_far, NULL}};
  int64_t shape[2];
  check(chat_output_shapes_with_state(cache, inputs, (int64_t*[]){shape},
                                      &error));
  float* logits = malloc(shape[1] * sizeof *logits);
  const polyloom_tensor output = {logits, POLYLOOM_FLOAT32, 2, shape, NULL};

  for (int64_t next = prompt; next < total; ++next) {
    check(chat_run_with_state(cache, inputs, &output, &error));
    tokens[next] = likeliest(logits, shape[1]);
    printf("%ld\n", (long)tokens[next]);
    inputs[0].data = &tokens[next];
    new_ones[1] = 1;
    so_far[1] = next + 1;
  }

  free(logits);
  free(mask);
  free(tokens);
  chat_destroy_state(cache);
  chat_destroy(model);
  return 0;
}
