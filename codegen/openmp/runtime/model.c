// The OpenMP target's part of a library: see library/runtime/entry_points.c.
// What is generated defines pl_execute.

int omp_get_max_threads(void);

typedef struct pl_call {
  const polyloom_tensor* inputs;
  const polyloom_tensor* outputs;
  int64_t* symbols;
  const char* weights;
  char* arena;
  int32_t threads;  // 0 leaves it to OpenMP.
} pl_call;

static void pl_execute(const pl_call* pl_this);

typedef pl_block pl_state;    // The weights.
typedef pl_block pl_scratch;  // The arena.

static polyloom_status pl_open(pl_state* state, pl_block* weights,
                               polyloom_error* error) {
  (void)error;
  *state = *weights;
  *weights = (pl_block){0};
  return POLYLOOM_OK;
}

PL_ANY_CPU static void pl_close(pl_state* state) { pl_release(state); }

PL_ANY_CPU static void pl_release_scratch(pl_state* state, pl_scratch* arena) {
  (void)state;
  pl_release(arena);
}

static polyloom_status pl_perform(pl_state* weights, pl_scratch* arena,
                                  pl_job* job, polyloom_error* error) {
  PL_TRY(pl_reserve(arena, job->plan.arena_size, error));
  for (int i = 0; i < PL_FAULTS; ++i) arena->data[pl_faults[i].offset] = 0;
  const pl_call call = {job->inputs,   job->outputs, job->plan.symbols,
                        weights->data, arena->data,  job->threads};
  pl_execute(&call);
  pl_settle(job->plan.symbols, job->plan.sizes);
  return pl_check_faults(arena->data, error);
}
