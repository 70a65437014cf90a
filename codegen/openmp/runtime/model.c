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

typedef pl_block pl_loaded;   // The weights.
typedef pl_block pl_scratch;  // The arena.

static polyloom_status pl_open(pl_loaded* loaded, pl_block* weights,
                               polyloom_error* error) {
  if (pl_breaks_strictness()) {
    PL_REFUSE("strict code cannot be compiled with -ffp-contract=fast");
  }
  *loaded = *weights;
  *weights = (pl_block){0};
  return POLYLOOM_OK;
}

PL_ANY_CPU static void pl_close(pl_loaded* loaded) { pl_release(loaded); }

PL_ANY_CPU static void pl_release_scratch(pl_loaded* loaded,
                                          pl_scratch* arena) {
  (void)loaded;
  pl_release(arena);
}

#if PL_STATE_COUNT > 0
static polyloom_status pl_hold(pl_loaded* loaded, pl_block* block,
                               int64_t bytes, polyloom_error* error) {
  (void)loaded;
  return pl_reserve(block, bytes, error);
}

static polyloom_status pl_put(pl_loaded* loaded, char* to, const char* from,
                              int64_t bytes, polyloom_error* error) {
  (void)loaded, (void)error;
  pl_copy_or_clear(to, from, bytes);
  return POLYLOOM_OK;
}

static void pl_drop(pl_loaded* loaded, pl_block* block) {
  (void)loaded;
  pl_release(block);
}
#endif

static polyloom_status pl_perform(pl_loaded* weights, pl_scratch* arena,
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
