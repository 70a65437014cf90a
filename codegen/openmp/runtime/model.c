// The OpenMP target's part of a library: see library/runtime/entry_points.c.
// What is generated defines pl_graph.

typedef struct pl_call {
  const polyloom_tensor* inputs;
  const polyloom_tensor* outputs;
  int64_t* symbols;
  const char* weights;
  char* arena;
} pl_call;

static const pl_program pl_graph;

// See Program::BorrowThreads. Weak, as polyloom_describe is.
static bool pl_borrows;
PL_PUBLIC void polyloom_borrow_threads(bool borrows);
PL_PUBLIC PL_ANY_CPU __attribute__((weak)) void polyloom_borrow_threads(
    bool borrows) {
  __atomic_store_n(&pl_borrows, borrows, __ATOMIC_RELAXED);
}

typedef pl_block pl_state;    // The weights.
typedef pl_block pl_scratch;  // The arena.

static polyloom_status pl_open(pl_state* state, pl_block* weights,
                               polyloom_error* error) {
  if (pl_breaks_strictness()) {
    PL_REFUSE("strict code cannot be compiled with -ffp-contract=fast");
  }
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
  const pl_call call = {job->inputs, job->outputs, job->plan.symbols,
                        weights->data, arena->data};
  // Kernels compute values that they then drop, which must not trap.
  const uint32_t mode = pl_mode();
  pl_set_mode(pl_without_traps(mode));
  const bool has_run = pl_lead(&pl_graph, &call, job->threads,
                               __atomic_load_n(&pl_borrows, __ATOMIC_RELAXED));
  if (mode != pl_without_traps(mode)) pl_load_mode(mode);
  if (!has_run) {
    return pl_fail(error, POLYLOOM_OUT_OF_MEMORY,
                   "cannot allocate the memory of a thread");
  }
  pl_settle(job->plan.symbols, job->plan.sizes);
  return pl_check_faults(arena->data, error);
}
