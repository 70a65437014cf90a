#ifndef POLYLOOM_COMPILER_DEVICE_PROTOCOL_H_
#define POLYLOOM_COMPILER_DEVICE_PROTOCOL_H_

// What sandbox.cc and runner.c say to each other. Each request gets one reply.
// A blob is an int64_t and that many bytes.

#include <stdint.h>

// NOLINTBEGIN: this is C.
enum { RUNNER_SOCKET = 3, RUNNER_SLOTS = 2 };

typedef enum runner_verb {
  // Takes the device `number`. Then come blobs, up to an empty one, with the
  // paths of the libraries to load.
  RUNNER_START,
  // Loads a model into `slot`. Then come blobs with its library and weights,
  // and for each of its `number` inputs one with the shape and one with the
  // elements.
  RUNNER_OPEN,
  RUNNER_RUN,
  // The reply is followed by the bytes of input `number`.
  RUNNER_FETCH,
  RUNNER_TIME
} runner_verb;

typedef struct runner_request {
  runner_verb verb;
  int32_t slot;
  int32_t number;
} runner_request;

typedef struct runner_reply {
  float milliseconds;
  int32_t is_out_of_memory;
  char error[512];  // Empty if all went well.
} runner_reply;
// NOLINTEND

#endif  // POLYLOOM_COMPILER_DEVICE_PROTOCOL_H_
