// The library's functions. The part that is generated for a model defines:
//
//   PL_INPUTS, PL_OUTPUTS, PL_SYMBOLS   how many there are of each
//   PL_SIZES                            the sum of all arguments' ranks
//   PL_THREADS                          the default number of threads
//   PL_WEIGHTS_FILE, _START, _SIZE      its name, first bytes and length
//   pl_arguments, pl_symbols            their descriptions
//   pl_measure, pl_execute              the sizes of a call, and its work

#define PL_TRY(call)                          \
  do {                                        \
    const polyloom_status status = (call);    \
    if (status != POLYLOOM_OK) return status; \
  } while (0)

#define PL_REFUSE(...) \
  return pl_fail(error, POLYLOOM_INVALID_ARGUMENT, __VA_ARGS__)

enum { PL_ARGUMENTS = PL_INPUTS + PL_OUTPUTS, PL_MOST_THREADS = 1024 };

// The list of a model's arenas only grows, so calls walk it without a lock.
typedef struct pl_arena {
  struct pl_arena* next;
  bool busy;
  pl_block block;
} pl_arena;

struct polyloom_model {
  const polyloom_argument* owner;  // Tells this library's models from others'.
  pl_block weights;
  pl_arena* arenas;
  int32_t threads;
};

// Arguments

static const struct {
  const char* name;
  int64_t size;
} pl_dtypes[] = {{"bool", 1},   {"int8", 1},    {"int16", 2},  {"int32", 4},
                 {"int64", 8},  {"uint8", 1},   {"uint16", 2}, {"uint32", 4},
                 {"uint64", 8}, {"float32", 4}, {"float64", 8}};

typedef struct pl_text {
  char text[160];
} pl_text;

// As in "input 'x'".
static pl_text pl_name(int argument) {
  pl_text name;
  snprintf(name.text, sizeof name.text, "%s '%.140s'",
           argument < PL_INPUTS ? "input" : "output",
           pl_arguments[argument].name);
  return name;
}

// As in "float32[1, 3]".
static pl_text pl_type(int32_t dtype, int32_t rank, const int64_t* shape) {
  const bool is_known = dtype >= POLYLOOM_BOOL && dtype <= POLYLOOM_FLOAT64;
  pl_text type;
  char* end = type.text;
  end += snprintf(end, 16, "%s[", is_known ? pl_dtypes[dtype].name : "unknown");
  for (int axis = 0; axis < rank && end < type.text + 128; ++axis) {
    end += snprintf(end, 24, axis == 0 ? "%ld" : ", %ld", shape[axis]);
  }
  snprintf(end, 2, "]");
  return type;
}

static polyloom_status pl_mismatch(int argument, const polyloom_tensor* tensor,
                                   const char* wanted, polyloom_error* error) {
  const pl_text name = pl_name(argument);
  const pl_text type = pl_type(tensor->dtype, tensor->rank, tensor->shape);
  PL_REFUSE("%s must be %s, not %s", name.text, wanted, type.text);
}

static polyloom_status pl_check_type(int argument,
                                     const polyloom_tensor* tensor,
                                     polyloom_error* error) {
  const polyloom_argument* wanted = &pl_arguments[argument];
  if (tensor->rank < 0 || (tensor->rank > 0 && tensor->shape == NULL)) {
    PL_REFUSE("%s has no shape", pl_name(argument).text);
  }
  bool suits = tensor->dtype == wanted->dtype && tensor->rank == wanted->rank;
  for (int axis = 0; suits && axis < tensor->rank; ++axis) {
    suits = tensor->shape[axis] >= 0;
  }
  return suits ? POLYLOOM_OK
               : pl_mismatch(argument, tensor, wanted->type, error);
}

static polyloom_status pl_check_shape(int argument,
                                      const polyloom_tensor* tensor,
                                      const int64_t* shape,
                                      polyloom_error* error) {
  for (int axis = 0; axis < tensor->rank; ++axis) {
    if (tensor->shape[axis] == shape[axis]) continue;
    return pl_mismatch(argument, tensor,
                       pl_type(tensor->dtype, tensor->rank, shape).text, error);
  }
  return POLYLOOM_OK;
}

static polyloom_status pl_bind(const pl_symbol* symbol,
                               const polyloom_tensor* inputs, int64_t* value,
                               polyloom_error* error) {
  *value = symbol->min;
  if (symbol->input < 0) return POLYLOOM_OK;
  const polyloom_tensor* input = &inputs[symbol->input];
  if (!__builtin_sub_overflow(input->shape[symbol->axis], symbol->offset,
                              value) &&
      *value % symbol->scale == 0) {
    *value /= symbol->scale;
    if (*value >= symbol->min && *value <= symbol->max &&
        *value % symbol->divisor == 0) {
      return POLYLOOM_OK;
    }
  }
  char wanted[256];
  char most[32] = "";
  char multiple[48] = "";
  if (symbol->max != INT64_MAX) {
    snprintf(most, sizeof most, ", at most %ld", symbol->max);
  }
  if (symbol->divisor != 1) {
    snprintf(multiple, sizeof multiple, ", a multiple of %ld", symbol->divisor);
  }
  snprintf(wanted, sizeof wanted, "%.100s where %.32s is at least %ld%s%s",
           pl_arguments[symbol->input].type, symbol->name, symbol->min, most,
           multiple);
  return pl_mismatch(symbol->input, input, wanted, error);
}

// What follows from the shapes of the inputs. C has no empty arrays.
typedef struct pl_plan {
  int64_t symbols[PL_SYMBOLS + 1];
  int64_t sizes[PL_SIZES + 1];
  const int64_t* shapes[PL_ARGUMENTS + 1];
  int64_t arena_size;
} pl_plan;

static polyloom_status pl_make_plan(const polyloom_tensor* inputs,
                                    pl_plan* plan, polyloom_error* error) {
  if (PL_INPUTS > 0 && inputs == NULL) PL_REFUSE("the inputs are NULL");
  for (int i = 0; i < PL_INPUTS; ++i) {
    PL_TRY(pl_check_type(i, &inputs[i], error));
  }
  for (int i = 0; i < PL_SYMBOLS; ++i) {
    PL_TRY(pl_bind(&pl_symbols[i], inputs, &plan->symbols[i], error));
  }
  if (!pl_measure(plan->symbols, plan->sizes, &plan->arena_size)) {
    PL_REFUSE("the shapes of the inputs make a size negative or overflow");
  }
  const int64_t* shape = plan->sizes;
  for (int i = 0; i < PL_ARGUMENTS; shape += pl_arguments[i++].rank) {
    plan->shapes[i] = shape;
    if (i < PL_INPUTS) PL_TRY(pl_check_shape(i, &inputs[i], shape, error));
  }
  return POLYLOOM_OK;
}

// Kernels take restrict pointers, so what one of them writes must be apart from
// every other argument.
static polyloom_status pl_check_memory(const polyloom_tensor* inputs,
                                       const polyloom_tensor* outputs,
                                       polyloom_error* error) {
  uintptr_t begins[PL_ARGUMENTS + 1];
  uintptr_t ends[PL_ARGUMENTS + 1];
  for (int i = 0; i < PL_ARGUMENTS; ++i) {
    const polyloom_tensor* tensor =
        i < PL_INPUTS ? inputs + i : outputs + (i - PL_INPUTS);
    const uintptr_t element = (uintptr_t)pl_dtypes[tensor->dtype].size;
    uintptr_t size = element;
    for (int axis = 0; axis < tensor->rank; ++axis) {
      size *= (uintptr_t)tensor->shape[axis];
    }
    begins[i] = (uintptr_t)tensor->data;
    ends[i] = begins[i] + size;
    if (size == 0) continue;
    if (begins[i] == 0) PL_REFUSE("%s has no data", pl_name(i).text);
    if (begins[i] % element != 0) {
      PL_REFUSE("%s is not aligned to %lu bytes", pl_name(i).text, element);
    }
    for (int j = 0; j < i; ++j) {
      if ((pl_arguments[i].written || pl_arguments[j].written) &&
          begins[j] < ends[j] && begins[i] < ends[j] && begins[j] < ends[i]) {
        PL_REFUSE("%s overlaps %s", pl_name(i).text, pl_name(j).text);
      }
    }
  }
  return POLYLOOM_OK;
}

// Models

static polyloom_status pl_check_model(const polyloom_model* model,
                                      polyloom_error* error) {
  if (model == NULL) PL_REFUSE("the model is NULL");
  if (model->owner != pl_arguments) PL_REFUSE("the model is another library's");
  return POLYLOOM_OK;
}

// The file starts with a digest of its contents, which has to be ours.
static polyloom_status pl_load_weights(const char* path, pl_block* weights,
                                       polyloom_error* error) {
  // One byte more shows a file that is too long.
  PL_TRY(pl_reserve(weights, PL_WEIGHTS_SIZE + 1, error));
  const int file = open(path, PL_O_RDONLY_CLOEXEC);
  const int64_t size =
      file < 0 ? -1 : pl_read(file, weights->data, PL_WEIGHTS_SIZE + 1);
  const char* problem = size < 0 ? strerror(*__errno_location()) : NULL;
  if (file >= 0) close(file);
  for (int64_t i = 0; i < size && i < (int64_t)sizeof PL_WEIGHTS_START - 1;
       ++i) {
    if (weights->data[i] != PL_WEIGHTS_START[i]) {
      problem = "not the weights that this library was compiled with";
    }
  }
  if (problem == NULL && size != PL_WEIGHTS_SIZE) {
    problem = size < PL_WEIGHTS_SIZE ? "the file is truncated"
                                     : "the file is longer than it was written";
  }
  if (problem == NULL) return POLYLOOM_OK;
  return pl_fail(error, POLYLOOM_BAD_WEIGHTS, "%.400s: %s", path, problem);
}

static pl_arena* pl_take_arena(polyloom_model* model) {
  pl_arena* arena = __atomic_load_n(&model->arenas, __ATOMIC_ACQUIRE);
  for (; arena != NULL; arena = arena->next) {
    if (!__atomic_test_and_set(&arena->busy, __ATOMIC_ACQUIRE)) return arena;
  }
  arena = calloc(1, sizeof *arena);
  if (arena == NULL) return NULL;
  arena->busy = true;
  while (!__atomic_compare_exchange_n(&model->arenas, &arena->next, arena, true,
                                      __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
  }
  return arena;
}

// Entry points

PL_ANY_CPU static void pl_destroy(polyloom_model* model) {
  if (model == NULL) return;
  while (model->arenas != NULL) {
    pl_arena* arena = model->arenas;
    model->arenas = arena->next;
    pl_release(&arena->block);
    free(arena);
  }
  pl_release(&model->weights);
  free(model);
}

PL_ANY_CPU static polyloom_status pl_create(const char* weights_path,
                                            polyloom_model** model,
                                            polyloom_error* error) {
  if (model == NULL) PL_REFUSE("the place for the model is NULL");
  *model = NULL;
  PL_TRY(pl_check_cpu(error));
  if (weights_path == NULL) PL_REFUSE("the path of the weights is NULL");
  polyloom_model* created = calloc(1, sizeof *created);
  if (created == NULL) {
    return pl_fail(error, POLYLOOM_OUT_OF_MEMORY, "cannot allocate a model");
  }
  created->owner = pl_arguments;
  created->threads = PL_THREADS;
  const polyloom_status status =
      pl_load_weights(weights_path, &created->weights, error);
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
  pl_plan plan;
  PL_TRY(pl_check_model(model, error));
  PL_TRY(pl_make_plan(inputs, &plan, error));
  if (PL_OUTPUTS > 0 && outputs == NULL) PL_REFUSE("the outputs are NULL");
  for (int i = PL_INPUTS; i < PL_ARGUMENTS; ++i) {
    PL_TRY(pl_check_type(i, &outputs[i - PL_INPUTS], error));
    PL_TRY(pl_check_shape(i, &outputs[i - PL_INPUTS], plan.shapes[i], error));
  }
  PL_TRY(pl_check_memory(inputs, outputs, error));

  pl_arena* arena = pl_take_arena(model);
  if (arena == NULL) {
    return pl_fail(error, POLYLOOM_OUT_OF_MEMORY, "cannot allocate an arena");
  }
  const polyloom_status status =
      pl_reserve(&arena->block, plan.arena_size, error);
  if (status == POLYLOOM_OK) {
    const pl_call call = {inputs,
                          outputs,
                          plan.symbols,
                          model->weights.data,
                          arena->block.data,
                          __atomic_load_n(&model->threads, __ATOMIC_RELAXED)};
    pl_execute(&call);
  }
  __atomic_clear(&arena->busy, __ATOMIC_RELEASE);
  return status;
}

// Weak, so that a program can be built from the sources of several models.
const polyloom_description* polyloom_describe(void);
PL_ANY_CPU __attribute__((weak, visibility("default")))
const polyloom_description*
polyloom_describe(void) {
  static const polyloom_description description = {POLYLOOM_ABI_VERSION,
                                                   PL_INPUTS,
                                                   PL_OUTPUTS,
                                                   pl_arguments,
                                                   PL_WEIGHTS_FILE,
                                                   pl_create,
                                                   pl_set_threads,
                                                   pl_output_shapes,
                                                   pl_run,
                                                   pl_destroy};
  return &description;
}

#define PL_EXPORT(name, function) \
  __typeof__(function) name       \
      __attribute__((alias(#function), visibility("default")))
