// All of a model's state as one object. It follows entry_points.c, and the
// target defines these for the memory that its kernels work on:
//
//   pl_hold, pl_drop   allocate and free
//   pl_put             copies from the host, or zeros for NULL

enum { PL_PART_ALIGNMENT = 256 };

typedef struct polyloom_state {
  polyloom_model* model;
  pl_block memory;
  polyloom_tensor parts[PL_INPUTS];  // Empty for inputs that are not state.
} polyloom_state;

static polyloom_status pl_check_state(const polyloom_state* state,
                                      polyloom_error* error) {
  if (state == NULL) PL_REFUSE("the state is NULL");
  return pl_check_model(state->model, error);
}

static int64_t pl_room_of_part(int input) {
  return (pl_states[input].bytes + PL_PART_ALIGNMENT - 1) & -PL_PART_ALIGNMENT;
}

// Fills `all` with the state's parts, and between them the `others`.
static polyloom_status pl_join(const polyloom_state* state,
                               const polyloom_tensor* others,
                               polyloom_tensor* all, polyloom_error* error) {
  PL_TRY(pl_check_state(state, error));
  if (PL_INPUTS > PL_STATE_COUNT && others == NULL) {
    PL_REFUSE("the inputs are NULL");
  }
  for (int i = 0; i < PL_INPUTS; ++i) {
    all[i] = pl_arguments[i].is_state ? state->parts[i] : *others++;
  }
  return POLYLOOM_OK;
}

#ifdef __cplusplus
extern "C" {
#endif

static polyloom_status pl_reset_state(polyloom_state* state,
                                      polyloom_error* error) {
  PL_TRY(pl_check_state(state, error));
  for (int i = 0; i < PL_INPUTS; ++i) {
    if (pl_states[i].bytes == 0) continue;
    PL_TRY(pl_put(&state->model->loaded, (char*)state->parts[i].data,
                  pl_initial_value(state->model, i), pl_states[i].bytes,
                  error));
  }
  return POLYLOOM_OK;
}

static void pl_destroy_state(polyloom_state* state) {
  if (state == NULL) return;
  pl_drop(&state->model->loaded, &state->memory);
  free(state);
}

static polyloom_status pl_create_state(polyloom_model* model,
                                       polyloom_state** state,
                                       polyloom_error* error) {
  if (state == NULL) PL_REFUSE("the place for the state is NULL");
  *state = NULL;
  PL_TRY(pl_check_model(model, error));
  polyloom_state* created = (polyloom_state*)calloc(1, sizeof *created);
  if (created == NULL) {
    return pl_fail(error, POLYLOOM_OUT_OF_MEMORY, "cannot allocate a state");
  }
  created->model = model;
  int64_t bytes = 1;
  for (int i = 0; i < PL_INPUTS; ++i) bytes += pl_room_of_part(i);
  polyloom_status outcome =
      pl_hold(&model->loaded, &created->memory, bytes, error);
  char* next = created->memory.data;
  for (int i = 0; i < PL_INPUTS && outcome == POLYLOOM_OK; ++i) {
    const polyloom_argument* input = &pl_arguments[i];
    if (!input->is_state) continue;
    const polyloom_tensor part = {next, input->dtype, input->rank,
                                  input->typical_shape, NULL};
    created->parts[i] = part;
    next += pl_room_of_part(i);
  }
  if (outcome == POLYLOOM_OK) outcome = pl_reset_state(created, error);
  if (outcome == POLYLOOM_OK) {
    *state = created;
  } else {
    pl_destroy_state(created);
  }
  return outcome;
}

static const polyloom_tensor* pl_state_part(const polyloom_state* state,
                                            const char* name) {
  for (int i = 0; i < PL_INPUTS && state != NULL && name != NULL; ++i) {
    if (pl_arguments[i].is_state &&
        __builtin_strcmp(pl_arguments[i].name, name) == 0) {
      return &state->parts[i];
    }
  }
  return NULL;
}

static polyloom_status pl_output_shapes_with_state(
    polyloom_state* state, const polyloom_tensor* inputs,
    int64_t* const* shapes, polyloom_error* error) {
  polyloom_tensor all[PL_INPUTS];
  PL_TRY(pl_join(state, inputs, all, error));
  return pl_output_shapes(state->model, all, shapes, error);
}

static polyloom_status pl_run_with_state(polyloom_state* state,
                                         const polyloom_tensor* inputs,
                                         const polyloom_tensor* outputs,
                                         polyloom_error* error) {
  polyloom_tensor all[PL_INPUTS];
  PL_TRY(pl_join(state, inputs, all, error));
  return pl_call_model(state->model, all, outputs, PL_STATE, NULL, NULL, 0,
                       error);
}

#ifdef __cplusplus
}
#endif
