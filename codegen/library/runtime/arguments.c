// Checks the arguments of a call against the signature, which is generated:
//
//   PL_INPUTS, PL_OUTPUTS, PL_SYMBOLS   how many there are of each
//   PL_MEASURED                         the symbols that a call adds to those
//   PL_SIZES                            the sum of all arguments' ranks
//   PL_FAULTS, PL_FAULT_BYTES           their number, and where they end
//   pl_arguments, pl_symbols, pl_faults their descriptions
//   pl_measure, pl_settle               the sizes before a call, and after it

#define PL_TRY(call)                          \
  do {                                        \
    const polyloom_status status = (call);    \
    if (status != POLYLOOM_OK) return status; \
  } while (0)

#define PL_REFUSE(...) \
  return pl_fail(error, POLYLOOM_INVALID_ARGUMENT, __VA_ARGS__)

enum { PL_ARGUMENTS = PL_INPUTS + PL_OUTPUTS };

static const struct {
  const char* name;
  int64_t size;
} pl_dtypes[] = {{"bool", 1},    {"int8", 1},    {"int16", 2},   {"int32", 4},
                 {"int64", 8},   {"uint8", 1},   {"uint16", 2},  {"uint32", 4},
                 {"uint64", 8},  {"float32", 4}, {"float64", 8}, {"float16", 2},
                 {"bfloat16", 2}};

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
  const bool is_known = dtype >= POLYLOOM_BOOL && dtype <= POLYLOOM_BFLOAT16;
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
  int64_t symbols[PL_SYMBOLS + PL_MEASURED + 1];
  int64_t sizes[PL_SIZES + 1];
  const int64_t* shapes[PL_ARGUMENTS + 1];
  int64_t arena_size;
} pl_plan;

static int64_t pl_bytes(const pl_plan* plan, int argument) {
  // Unsigned, because an empty tensor's other sizes may be anything.
  uint64_t bytes = (uint64_t)pl_dtypes[pl_arguments[argument].dtype].size;
  for (int axis = 0; axis < pl_arguments[argument].rank; ++axis) {
    bytes *= (uint64_t)plan->shapes[argument][axis];
  }
  return (int64_t)bytes;
}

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

// The arguments whose data is in the target's own memory.
typedef enum pl_residents { PL_NONE, PL_STATE, PL_ALL } pl_residents;

// One call, as its target gets it.
typedef struct pl_job {
  const polyloom_tensor* inputs;
  const polyloom_tensor* outputs;
  pl_residents residents;
  void* stream;  // Where the work goes if all are.
  char* lent;    // Memory there that the work on that stream may use.
  int64_t lent_bytes;
  int32_t threads;
  pl_plan plan;
} pl_job;

static const polyloom_tensor* pl_tensor(const pl_job* job, int argument) {
  return argument < PL_INPUTS ? job->inputs + argument
                              : job->outputs + (argument - PL_INPUTS);
}

// Kernels take restrict pointers, so what one of them writes must be apart from
// every other argument.
static polyloom_status pl_check_memory(const pl_job* job,
                                       polyloom_error* error) {
  uintptr_t begins[PL_ARGUMENTS + 1];
  uintptr_t ends[PL_ARGUMENTS + 1];
  for (int i = 0; i < PL_ARGUMENTS; ++i) {
    const polyloom_tensor* tensor = pl_tensor(job, i);
    const uintptr_t element = (uintptr_t)pl_dtypes[tensor->dtype].size;
    uintptr_t size = (uintptr_t)pl_bytes(&job->plan, i);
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

// Checks all of `job`, and makes its plan.
static polyloom_status pl_check_job(pl_job* job, polyloom_error* error) {
  PL_TRY(pl_make_plan(job->inputs, &job->plan, error));
  if (PL_OUTPUTS > 0 && job->outputs == NULL) PL_REFUSE("the outputs are NULL");
  for (int i = PL_INPUTS; i < PL_ARGUMENTS; ++i) {
    const polyloom_tensor* output = pl_tensor(job, i);
    PL_TRY(pl_check_type(i, output, error));
    PL_TRY(pl_check_shape(i, output, job->plan.shapes[i], error));
    if (pl_arguments[i].measured && output->actual_shape == NULL) {
      PL_REFUSE(
          "the shape of %s depends on values, so it needs an actual_shape",
          pl_name(i).text);
    }
  }
  return pl_check_memory(job, error);
}

// `arena` holds at least the first PL_FAULT_BYTES of a finished call's.
static polyloom_status pl_check_faults(const char* arena,
                                       polyloom_error* error) {
  for (int i = 0; i < PL_FAULTS; ++i) {
    if (arena[pl_faults[i].offset] == 0) continue;
    return pl_fail(error, POLYLOOM_FAULT, "%s", pl_faults[i].message);
  }
  return POLYLOOM_OK;
}
