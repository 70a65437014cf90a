// The types that all libraries compiled by Polyloom share.
#ifndef POLYLOOM_ABI_VERSION
#define POLYLOOM_ABI_VERSION 2

#include <stdbool.h>
#include <stdint.h>

// NOLINTBEGIN: this is C.
typedef enum polyloom_status {
  POLYLOOM_OK = 0,
  POLYLOOM_INVALID_ARGUMENT = 1,
  POLYLOOM_BAD_WEIGHTS = 2,
  POLYLOOM_UNSUPPORTED_CPU = 3,
  POLYLOOM_OUT_OF_MEMORY = 4,
  POLYLOOM_FAULT = 5,  // A check in the model has failed, as of an index.
  POLYLOOM_DEVICE_ERROR = 6
} polyloom_status;

enum polyloom_dtype {
  POLYLOOM_BOOL = 0,  // One byte that holds 0 or 1.
  POLYLOOM_INT8 = 1,
  POLYLOOM_INT16 = 2,
  POLYLOOM_INT32 = 3,
  POLYLOOM_INT64 = 4,
  POLYLOOM_UINT8 = 5,
  POLYLOOM_UINT16 = 6,
  POLYLOOM_UINT32 = 7,
  POLYLOOM_UINT64 = 8,
  POLYLOOM_FLOAT32 = 9,
  POLYLOOM_FLOAT64 = 10,
  POLYLOOM_FLOAT16 = 11,
  POLYLOOM_BFLOAT16 = 12
};

// Elements in row-major order, without gaps, in the caller's memory.
typedef struct polyloom_tensor {
  void* data;
  int32_t dtype;  // A polyloom_dtype.
  int32_t rank;
  const int64_t* shape;
  // Where a call writes the sizes that an output turns out to have. It may be
  // `shape`, and may be NULL unless the output is measured.
  int64_t* actual_shape;
} polyloom_tensor;

// Says why a call failed. Wherever one is asked for, NULL will do.
typedef struct polyloom_error {
  char message[512];
} polyloom_error;

// A model's weights, and scratch memory for its calls.
typedef struct polyloom_model polyloom_model;

typedef struct polyloom_argument {
  const char* name;
  const char* type;  // For people, as in "float32[n, 3]".
  int32_t dtype;
  int32_t rank;
  const int64_t* typical_shape;
  bool written;   // An output, or an input that is changed in place.
  bool measured;  // An output whose shape depends on the values of inputs.
  bool is_state;  // An input that has an initial value.
} polyloom_argument;

// All that a program needs to call a library whose header it has not seen. It
// is the result of the library's function `polyloom_describe`.
typedef struct polyloom_description {
  int32_t abi_version;
  int32_t input_count;
  int32_t output_count;
  const polyloom_argument* arguments;  // The inputs, then the outputs.
  const char* weights_file;            // Its name when it was written.
  const char* metadata;                // Whatever the compiler was given.
  polyloom_status (*create)(const char* weights_path, polyloom_model** model,
                            polyloom_error* error);
  polyloom_status (*set_threads)(polyloom_model* model, int32_t threads,
                                 polyloom_error* error);
  polyloom_status (*output_shapes)(polyloom_model* model,
                                   const polyloom_tensor* inputs,
                                   int64_t* const* shapes,
                                   polyloom_error* error);
  polyloom_status (*run)(polyloom_model* model, const polyloom_tensor* inputs,
                         const polyloom_tensor* outputs, polyloom_error* error);
  // NULL in a library for the CPU.
  polyloom_status (*run_on_device)(polyloom_model* model,
                                   const polyloom_tensor* inputs,
                                   const polyloom_tensor* outputs, void* stream,
                                   polyloom_error* error);
  polyloom_status (*initial_state)(polyloom_model* model, int32_t input,
                                   void* data, polyloom_error* error);
  void (*destroy)(polyloom_model* model);
} polyloom_description;
// NOLINTEND

#elif POLYLOOM_ABI_VERSION != 2
#error "These libraries were compiled by incompatible versions of Polyloom."
#endif
