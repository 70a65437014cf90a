// Calls one compiled model from two threads at once, with two batch sizes, and
// prints each thread's scores on a line. docs/c-interface.md builds it.

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "classifier.h"

enum { PIXELS = 3 * 32 * 32, CLASSES = 10, LARGEST_BATCH = 3, CALLS = 100 };

typedef struct {
  polyloom_model* model;
  int64_t batch;
  float images[LARGEST_BATCH * PIXELS];
  float scores[LARGEST_BATCH * CLASSES];
} job;

static void fail(const char* message) {
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void classify(job* job, float* scores) {
  const int64_t input_shape[] = {job->batch, 3, 32, 32};
  const int64_t output_shape[] = {job->batch, CLASSES};
  const polyloom_tensor input = {job->images, POLYLOOM_FLOAT32, 4, input_shape,
                                 NULL};
  const polyloom_tensor output = {scores, POLYLOOM_FLOAT32, 2, output_shape,
                                  NULL};
  polyloom_error error;
  if (classifier_run(job->model, &input, &output, &error) != POLYLOOM_OK) {
    fail(error.message);
  }
}

static void* work(void* argument) {
  job* job = argument;
  for (int i = 0; i < job->batch * PIXELS; ++i) {
    job->images[i] = (float)(i % 17) * (float)job->batch;
  }
  classify(job, job->scores);
  for (int call = 1; call < CALLS; ++call) {
    float again[LARGEST_BATCH * CLASSES] = {0};
    classify(job, again);
    if (memcmp(again, job->scores, sizeof again) != 0) fail("scores changed");
  }
  return NULL;
}

int main(int argc, char** argv) {
  if (argc != 2) fail("usage: two_threads classifier.weights.safetensors");
  polyloom_model* model;
  polyloom_error error;
  if (classifier_create(argv[1], &model, &error) != POLYLOOM_OK) {
    fail(error.message);
  }

  job jobs[2] = {{.model = model, .batch = 2}, {.model = model, .batch = 3}};
  pthread_t threads[2];
  for (int i = 0; i < 2; ++i) {
    if (pthread_create(&threads[i], NULL, work, &jobs[i]) != 0) {
      fail("cannot start a thread");
    }
  }
  for (int i = 0; i < 2; ++i) {
    pthread_join(threads[i], NULL);
    for (int j = 0; j < jobs[i].batch * CLASSES; ++j) {
      printf("%.9g ", jobs[i].scores[j]);
    }
    printf("\n");
  }
  classifier_destroy(model);
  return 0;
}
