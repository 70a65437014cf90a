// The library's functions. What is generated for a model defines:
//
//   PL_THREADS, PL_METADATA             as the compiler was given them
//   PL_WEIGHTS_FILE, _START, _SIZE      its name, first bytes and length
//   PL_WEIGHTS_CHECKSUM                 of all its bytes
//   pl_states, PL_STATES_END            where in it inputs' initial values are
//   PL_STATE_COUNT                      the number of inputs that have one
//
// The target defines these types, which start out as zeros, and functions:
//
//   pl_check_cpu                        whether the library can run here
//   pl_loaded, pl_open, pl_close        a model; pl_open may take the weights
//   pl_scratch, pl_release_scratch      what one call at a time works in
//   pl_perform                          does a job, and settles its sizes
//   PL_HAS_DEVICE, pl_workspace_bytes   if jobs may be on a device

enum {
  PL_MOST_THREADS = 1024,
  // A smaller file is read, which is sure to give it huge pages.
  PL_FEWEST_MAPPED_BYTES = 32 << 20
};

// The list of a model's slots only grows, so calls walk it without a lock.
typedef struct pl_slot {
  struct pl_slot* next;
  bool busy;
  pl_scratch scratch;
} pl_slot;

struct polyloom_model {
  const polyloom_argument* owner;  // Tells this library's models from others'.
  pl_loaded loaded;
  const char* weights;      // On the host, if `loaded` has kept them there.
  pl_block initial_states;  // The start of the weights file.
  pl_slot* slots;
  int32_t threads;
};

// Models

// The file starts with a digest of its contents.
static bool pl_are_ours(const char* weights, int64_t size) {
  const int64_t length = (int64_t)sizeof PL_WEIGHTS_START - 1;
  return __builtin_memcmp(weights, PL_WEIGHTS_START,
                          (size_t)(size < length ? size : length)) == 0;
}

static polyloom_status pl_check_model(const polyloom_model* model,
                                      polyloom_error* error) {
  if (model == NULL) PL_REFUSE("the model is NULL");
  if (model->owner != pl_arguments) PL_REFUSE("the model is another library's");
  if (model->weights != NULL && !pl_are_ours(model->weights, PL_WEIGHTS_SIZE)) {
    return pl_fail(error, POLYLOOM_BAD_WEIGHTS,
                   "the weights file has been overwritten while it was in use");
  }
  return POLYLOOM_OK;
}

static polyloom_status pl_load_weights(const char* path, pl_block* weights,
                                       polyloom_error* error) {
  const int file = open(path, PL_O_RDONLY_CLOEXEC);
  int64_t size = -1;
  polyloom_status status = POLYLOOM_OK;
  if (file >= 0 && PL_WEIGHTS_SIZE >= PL_FEWEST_MAPPED_BYTES &&
      pl_map_file(file, weights)) {
    size = weights->size;
  } else if (file >= 0) {
    // One byte more shows a file that is too long.
    status = pl_reserve(weights, PL_WEIGHTS_SIZE + 1, error);
    if (status == POLYLOOM_OK) {
      size = pl_read(file, weights->data, PL_WEIGHTS_SIZE + 1);
    }
  }
  const char* problem = size < 0 ? strerror(*__errno_location()) : NULL;
  if (file >= 0) close(file);
  if (status != POLYLOOM_OK) return status;
  if (problem == NULL && !pl_are_ours(weights->data, size)) {
    problem = "not the weights that this library was compiled with";
  }
  if (problem == NULL && size != PL_WEIGHTS_SIZE) {
    problem = size < PL_WEIGHTS_SIZE ? "the file is truncated"
                                     : "the file is longer than it was written";
  }
  if (problem == NULL &&
      pl_checksum(weights->data, size, 0) != PL_WEIGHTS_CHECKSUM) {
    problem = "the file is damaged";
  }
  if (problem == NULL) return POLYLOOM_OK;
  return pl_fail(error, POLYLOOM_BAD_WEIGHTS, "%.400s: %s", path, problem);
}

static polyloom_status pl_load(const char* path, polyloom_model* model,
                               polyloom_error* error) {
  pl_block weights = {NULL, 0, NULL, 0};
  polyloom_status status = pl_load_weights(path, &weights, error);
  if (status == POLYLOOM_OK && PL_STATES_END > 0) {
    status = pl_reserve(&model->initial_states, PL_STATES_END, error);
    if (status == POLYLOOM_OK) {
      __builtin_memcpy(model->initial_states.data, weights.data, PL_STATES_END);
    }
  }
  const char* data = weights.data;
  if (status == POLYLOOM_OK) status = pl_open(&model->loaded, &weights, error);
  if (weights.data == NULL) model->weights = data;
  pl_release(&weights);
  return status;
}

// NULL stands for zeros, which the file does not hold.
static const char* pl_initial_value(const polyloom_model* model, int input) {
  const int64_t offset = pl_states[input].offset;
  return offset == 0 ? NULL : model->initial_states.data + offset;
}

static pl_slot* pl_take_slot(polyloom_model* model) {
  pl_slot* slot = __atomic_load_n(&model->slots, __ATOMIC_ACQUIRE);
  for (; slot != NULL; slot = slot->next) {
    if (!__atomic_test_and_set(&slot->busy, __ATOMIC_ACQUIRE)) return slot;
  }
  slot = (pl_slot*)calloc(1, sizeof *slot);
  if (slot == NULL) return NULL;
  slot->busy = true;
  while (!__atomic_compare_exchange_n(&model->slots, &slot->next, slot, true,
                                      __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
  }
  return slot;
}

static polyloom_status pl_call_model(polyloom_model* model,
                                     const polyloom_tensor* inputs,
                                     const polyloom_tensor* outputs,
                                     pl_residents residents, void* stream,
                                     void* lent, int64_t lent_bytes,
                                     polyloom_error* error) {
  PL_TRY(pl_check_model(model, error));
  pl_job job;
  job.inputs = inputs;
  job.outputs = outputs;
  job.residents = residents;
  job.stream = stream;
  job.lent = (char*)lent;
  job.lent_bytes = lent_bytes;
  job.threads = __atomic_load_n(&model->threads, __ATOMIC_RELAXED);
  PL_TRY(pl_check_job(&job, error));

  pl_slot* slot = pl_take_slot(model);
  if (slot == NULL) {
    return pl_fail(error, POLYLOOM_OUT_OF_MEMORY, "cannot allocate an arena");
  }
  const polyloom_status outcome =
      pl_perform(&model->loaded, &slot->scratch, &job, error);
  __atomic_clear(&slot->busy, __ATOMIC_RELEASE);
  PL_TRY(outcome);
  for (int i = PL_INPUTS; i < PL_ARGUMENTS; ++i) {
    int64_t* actual = pl_tensor(&job, i)->actual_shape;
    for (int axis = 0; actual != NULL && axis < pl_arguments[i].rank; ++axis) {
      actual[axis] = job.plan.shapes[i][axis];
    }
  }
  return POLYLOOM_OK;
}

// Entry points

// Or C++ would decorate the symbols that PL_EXPORT refers to.
#ifdef __cplusplus
extern "C" {
#endif

PL_ANY_CPU static void pl_destroy(polyloom_model* model) {
  if (model == NULL) return;
  while (model->slots != NULL) {
    pl_slot* slot = model->slots;
    model->slots = slot->next;
    pl_release_scratch(&model->loaded, &slot->scratch);
    free(slot);
  }
  pl_close(&model->loaded);
  pl_release(&model->initial_states);
  free(model);
}

PL_ANY_CPU static polyloom_status pl_create(const char* weights_path,
                                            polyloom_model** model,
                                            polyloom_error* error) {
  if (model == NULL) PL_REFUSE("the place for the model is NULL");
  *model = NULL;
  PL_TRY(pl_check_cpu(error));
  if (weights_path == NULL) PL_REFUSE("the path of the weights is NULL");
  polyloom_model* created = (polyloom_model*)calloc(1, sizeof *created);
  if (created == NULL) {
    return pl_fail(error, POLYLOOM_OUT_OF_MEMORY, "cannot allocate a model");
  }
  created->owner = pl_arguments;
  created->threads = PL_THREADS;
  const polyloom_status status = pl_load(weights_path, created, error);
  if (status == POLYLOOM_OK) {
    *model = created;
  } else {
    pl_destroy(created);
  }
  return status;
}

static polyloom_status pl_set_threads(polyloom_model* model, int32_t threads,
                                      polyloom_error* error) {
  PL_TRY(pl_check_model(model, error));
  if (threads < 0 || threads > PL_MOST_THREADS) {
    PL_REFUSE("the number of threads is %d, not from 0 to %d", threads,
              PL_MOST_THREADS);
  }
  __atomic_store_n(&model->threads, threads, __ATOMIC_RELAXED);
  return POLYLOOM_OK;
}

static polyloom_status pl_output_shapes(polyloom_model* model,
                                        const polyloom_tensor* inputs,
                                        int64_t* const* shapes,
                                        polyloom_error* error) {
  pl_plan plan;
  PL_TRY(pl_check_model(model, error));
  PL_TRY(pl_make_plan(inputs, &plan, error));
  for (int i = PL_INPUTS; i < PL_ARGUMENTS; ++i) {
    for (int axis = 0; axis < pl_arguments[i].rank; ++axis) {
      if (shapes == NULL || shapes[i - PL_INPUTS] == NULL) {
        PL_REFUSE("the place for the shape of %s is NULL", pl_name(i).text);
      }
      shapes[i - PL_INPUTS][axis] = plan.shapes[i][axis];
    }
  }
  return POLYLOOM_OK;
}

static polyloom_status pl_run(polyloom_model* model,
                              const polyloom_tensor* inputs,
                              const polyloom_tensor* outputs,
                              polyloom_error* error) {
  return pl_call_model(model, inputs, outputs, PL_NONE, NULL, NULL, 0, error);
}

#ifdef PL_HAS_DEVICE
static polyloom_status pl_run_on_device(polyloom_model* model,
                                        const polyloom_tensor* inputs,
                                        const polyloom_tensor* outputs,
                                        void* stream, polyloom_error* error) {
  return pl_call_model(model, inputs, outputs, PL_ALL, stream, NULL, 0, error);
}

// See Program::RunOnDevice. Both are weak, as polyloom_describe is.

PL_PUBLIC polyloom_status polyloom_workspace_bytes(const polyloom_tensor*,
                                                   int64_t*, polyloom_error*);
PL_PUBLIC __attribute__((weak)) polyloom_status polyloom_workspace_bytes(
    const polyloom_tensor* inputs, int64_t* bytes, polyloom_error* error) {
  pl_plan plan;
  PL_TRY(pl_make_plan(inputs, &plan, error));
  *bytes = pl_workspace_bytes(&plan);
  return POLYLOOM_OK;
}

PL_PUBLIC polyloom_status polyloom_run_in_workspace(polyloom_model*,
                                                    const polyloom_tensor*,
                                                    const polyloom_tensor*,
                                                    void*, void*, int64_t,
                                                    polyloom_error*);
PL_PUBLIC __attribute__((weak)) polyloom_status
polyloom_run_in_workspace(polyloom_model* model, const polyloom_tensor* inputs,
                          const polyloom_tensor* outputs, void* stream,
                          void* memory, int64_t bytes, polyloom_error* error) {
  return pl_call_model(model, inputs, outputs, PL_ALL, stream, memory, bytes,
                       error);
}
#else
#define pl_run_on_device NULL
#endif

static polyloom_status pl_initial_state(polyloom_model* model, int32_t input,
                                        void* data, polyloom_error* error) {
  PL_TRY(pl_check_model(model, error));
  if (input < 0 || input >= PL_INPUTS || !pl_arguments[input].is_state) {
    PL_REFUSE("input %d has no initial value", input);
  }
  const pl_range range = pl_states[input];
  if (range.bytes == 0) return POLYLOOM_OK;
  if (data == NULL) PL_REFUSE("the place for %s is NULL", pl_name(input).text);
  pl_copy_or_clear((char*)data, pl_initial_value(model, input), range.bytes);
  return POLYLOOM_OK;
}

// Weak, so that a program can be built from the sources of several models.
PL_PUBLIC const polyloom_description* polyloom_describe(void);
PL_PUBLIC PL_ANY_CPU __attribute__((weak)) const polyloom_description*
polyloom_describe(void) {
  static const polyloom_description description = {POLYLOOM_ABI_VERSION,
                                                   PL_INPUTS,
                                                   PL_OUTPUTS,
                                                   pl_arguments,
                                                   PL_WEIGHTS_FILE,
                                                   PL_METADATA,
                                                   pl_create,
                                                   pl_set_threads,
                                                   pl_output_shapes,
                                                   pl_run,
                                                   pl_run_on_device,
                                                   pl_initial_state,
                                                   pl_destroy};
  return &description;
}

#ifdef __cplusplus
}
#endif

#define PL_EXPORT(name, function) \
  PL_PUBLIC __typeof__(function) name __attribute__((alias(#function)))
