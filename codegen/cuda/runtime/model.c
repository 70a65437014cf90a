// The CUDA target's part of a library: see library/runtime/entry_points.c. What
// is generated defines pl_usages, pl_the_module, PL_REPLAYS, PL_CALLS_VENDORS
// and pl_execute.

#define PL_HAS_DEVICE

static void pl_execute(pl_call* pl_this);

enum {
  PL_RECORDINGS = 32,  // That a workspace keeps.
  // More take longer to record than replaying them saves.
  PL_MOST_LAUNCHES = 4096,
  PL_KERNEL_ALIGNMENT = 16,
  PL_VENDOR_SCRATCH_BYTES = PL_CALLS_VENDORS ? 32 << 20 : 0
};

typedef struct pl_loaded {
  pl_gpu gpu;
  char* weights;
} pl_loaded;

// All that the launches of a call depend on.
typedef struct pl_key {
  int64_t symbols[PL_SYMBOLS + 1];
  pl_buffer buffers[PL_ARGUMENTS + 1];
  char* memory;
} pl_key;

typedef struct pl_past_call {
  pl_key key;
  int64_t last_use;  // 0 if the entry is empty.
  bool is_to_record;
  pl_step* steps;
} pl_past_call;

typedef struct pl_scratch {
  pl_workspace workspace;
  pl_past_call past[PL_RECORDINGS];
  int64_t calls;
} pl_scratch;

static polyloom_status pl_status_of(const pl_call* call,
                                    polyloom_error* error) {
  if (!pl_failed(call)) return POLYLOOM_OK;
  return pl_fail(error,
                 call->result == PL_ERROR_OUT_OF_MEMORY ? POLYLOOM_OUT_OF_MEMORY
                                                        : POLYLOOM_DEVICE_ERROR,
                 "%s", call->message);
}

// Models

static polyloom_status pl_check_cpu(polyloom_error* error) {
  (void)error;
  return POLYLOOM_OK;
}

static polyloom_status pl_open(pl_loaded* loaded, pl_block* weights,
                               polyloom_error* error) {
  pl_call call = pl_new_call(&loaded->gpu, NULL);
  pl_open_gpu(&call, &pl_the_module);
  if (PL_HAS_WEIGHTS) {
    pl_enter(&call);
    loaded->weights = pl_allocate(&call, PL_WEIGHTS_SIZE);
    pl_copy_in(&call, loaded->weights, weights->data, PL_WEIGHTS_SIZE);
    pl_wait(&call);
    pl_leave(&call);
  }
  return pl_status_of(&call, error);
}

// The next two have nobody to report an error to.

static void pl_close(pl_loaded* loaded) {
  pl_gpu* gpu = &loaded->gpu;
  if (!gpu->context) return;
  pl_call call = pl_new_call(gpu, NULL);
  pl_enter(&call);
  if (loaded->weights) PL_ALWAYS(&call, cuMemFree_v2, loaded->weights);
  if (gpu->module) PL_ALWAYS(&call, cuModuleUnload, gpu->module);
  pl_leave(&call);
  PL_ALWAYS(&call, cuDevicePrimaryCtxRelease_v2, gpu->device);
  free(gpu->functions);
}

static void pl_release_scratch(pl_loaded* loaded, pl_scratch* scratch) {
  pl_workspace* workspace = &scratch->workspace;
  pl_call call = pl_new_call(&loaded->gpu, workspace);
  pl_enter(&call);
  if (workspace->is_pending) {
    PL_ALWAYS(&call, cuEventSynchronize, workspace->event);
  }
  for (int i = 0; i < PL_RECORDINGS; ++i) {
    pl_forget(&call, scratch->past[i].steps);
  }
  if (workspace->vendor) workspace->release_vendor(workspace->vendor);
  if (workspace->memory) PL_ALWAYS(&call, cuMemFree_v2, workspace->memory);
  if (workspace->faults) PL_ALWAYS(&call, cuMemFreeHost, workspace->faults);
  if (workspace->checked)
    PL_ALWAYS(&call, cuEventDestroy_v2, workspace->checked);
  if (workspace->event) PL_ALWAYS(&call, cuEventDestroy_v2, workspace->event);
  if (workspace->stream) {
    PL_ALWAYS(&call, cuStreamDestroy_v2, workspace->stream);
  }
  pl_leave(&call);
}

// States

#if PL_STATE_COUNT > 0
static polyloom_status pl_hold(pl_loaded* loaded, pl_block* block,
                               int64_t bytes, polyloom_error* error) {
  pl_call call = pl_new_call(&loaded->gpu, NULL);
  pl_enter(&call);
  block->data = pl_allocate(&call, bytes);
  pl_leave(&call);
  return pl_status_of(&call, error);
}

static polyloom_status pl_put(pl_loaded* loaded, char* to, const char* from,
                              int64_t bytes, polyloom_error* error) {
  pl_call call = pl_new_call(&loaded->gpu, NULL);
  pl_enter(&call);
  if (from == NULL) {
    PL_CUDA(&call, cuMemsetD8Async, to, 0, (uint64_t)bytes, call.stream);
  } else {
    pl_copy_in(&call, to, from, bytes);
  }
  pl_wait(&call);
  pl_leave(&call);
  return pl_status_of(&call, error);
}

static void pl_drop(pl_loaded* loaded, pl_block* block) {
  pl_call call = pl_new_call(&loaded->gpu, NULL);
  pl_enter(&call);
  if (block->data) PL_ALWAYS(&call, cuMemFree_v2, block->data);
  pl_leave(&call);
}
#endif

// Faults

static void pl_prepare_faults(pl_call* call) {
  pl_workspace* workspace = call->workspace;
  if (!workspace->faults) {
    PL_CUDA(call, cuMemAllocHost_v2, &workspace->faults, PL_FAULT_BYTES);
  }
  if (!workspace->checked) {
    PL_CUDA(call, cuEventCreate, &workspace->checked, PL_EVENT_DISABLE_TIMING);
  }
  if (!pl_failed(call)) __builtin_memset(workspace->faults, 0, PL_FAULT_BYTES);
}

static void pl_clear_faults(pl_call* call, const void* nothing) {
  (void)nothing;
  PL_CUDA(call, cuMemsetD8Async, call->arena, 0, PL_FAULT_BYTES, call->stream);
}

static void pl_copy_faults(pl_call* call, const void* nothing) {
  (void)nothing;
  const pl_workspace* workspace = call->workspace;
  pl_copy_back(call, workspace->faults, call->arena, PL_FAULT_BYTES);
  PL_CUDA(call, cuEventRecord, workspace->checked, call->stream);
}

// The caller waits for these, and not for the kernels behind them. In a graph
// of its own nobody does, so there the kernel `trap` looks at them.
__attribute__((unused)) static void pl_send_faults(pl_call* pl_this, int trap) {
  if (pl_this->is_captured) {
    PL_LAUNCH(trap, 1, &pl_this->arena);
  } else {
    pl_act(pl_this, pl_copy_faults, NULL, 0);
  }
}

static void pl_launch_all(pl_call* call) {
  if (PL_FAULT_BYTES > 0) pl_act(call, pl_clear_faults, NULL, 0);
  pl_execute(call);
}

// Replays

// Launches kernel by kernel the first time that it sees a key, and replays a
// recording from then on. So sizes and pointers that never return cost none.
static void pl_replay(pl_call* call, pl_scratch* scratch, const pl_key* key) {
  pl_past_call* oldest = scratch->past;
  for (int i = 0; i < PL_RECORDINGS; ++i) {
    pl_past_call* past = &scratch->past[i];
    if (past->last_use < oldest->last_use) oldest = past;
    if (past->last_use == 0 ||
        __builtin_memcmp(&past->key, key, sizeof *key) != 0) {
      continue;
    }
    past->last_use = ++scratch->calls;
    if (past->is_to_record) past->steps = pl_record(*call, pl_launch_all);
    past->is_to_record = false;
    if (past->steps) {
      pl_play(call, past->steps);
    } else {
      pl_launch_all(call);
    }
    return;
  }
  pl_launch_all(call);
  if (pl_failed(call)) return;
  pl_forget(call, oldest->steps);
  const pl_past_call seen = {*key, ++scratch->calls,
                             call->launches <= PL_MOST_LAUNCHES, NULL};
  *oldest = seen;
}

// Calls

static bool pl_has_stream(const pl_job* job) {
  return job->residents == PL_ALL;
}

static bool pl_is_resident(const pl_job* job, int argument) {
  return job->residents == PL_ALL ||
         (job->residents == PL_STATE && pl_arguments[argument].is_state);
}

// Whether the kernels work on a copy of an argument in the workspace.
static bool pl_is_staged(const pl_job* job, int argument) {
  const uintptr_t address = (uintptr_t)pl_tensor(job, argument)->data;
  return (pl_usages[argument].goes_in || pl_usages[argument].comes_back) &&
         (!pl_is_resident(job, argument) || address % PL_KERNEL_ALIGNMENT != 0);
}

// The vendors' scratch memory comes first.
static int64_t pl_workspace_bytes(const pl_plan* plan) {
  return plan->arena_size > INT64_MAX - PL_VENDOR_SCRATCH_BYTES
             ? INT64_MAX
             : plan->arena_size + PL_VENDOR_SCRATCH_BYTES;
}

// Returns `bytes` of memory. Inside the caller's graph, that graph owns it.
static char* pl_take_memory(pl_call* call, const pl_job* job, int64_t bytes) {
  const bool is_lent = bytes <= job->lent_bytes;
  char* memory = job->lent;
  if (call->is_captured) {
    if (!is_lent) {
      PL_CUDA(call, cuMemAllocAsync, &memory, (uint64_t)bytes, call->stream);
    }
    return memory;
  }
  pl_prepare(call, is_lent ? 0 : bytes,
             pl_has_stream(job) ? &job->stream : NULL);
  if (PL_FAULT_BYTES > 0) pl_prepare_faults(call);
  return is_lent ? memory : call->workspace->memory;
}

// Finds room for the temporaries and the staged arguments.
static void pl_place(pl_call* call, const pl_job* job, pl_key* key) {
  int64_t end = pl_workspace_bytes(&job->plan);
  int64_t offsets[PL_ARGUMENTS + 1];
  for (int i = 0; i < PL_ARGUMENTS; ++i) {
    if (!pl_is_staged(job, i)) continue;
    offsets[i] = pl_append(call, &end, pl_bytes(&job->plan, i));
  }
  char* memory = pl_take_memory(call, job, end);
  __builtin_memset(key, 0, sizeof *key);
  if (pl_failed(call)) return;
  __builtin_memcpy(key->symbols, job->plan.symbols,
                   PL_SYMBOLS * sizeof(int64_t));
  key->memory = memory;
  for (int i = 0; i < PL_ARGUMENTS; ++i) {
    if (pl_is_staged(job, i)) {
      key->buffers[i].data = memory + offsets[i];
    } else if (pl_is_resident(job, i)) {
      key->buffers[i].data = (char*)pl_tensor(job, i)->data;
    }
  }
}

static void pl_transfer(pl_call* call, const pl_job* job, const pl_key* key,
                        bool back) {
  for (int i = 0; i < PL_ARGUMENTS; ++i) {
    const int64_t bytes = pl_bytes(&job->plan, i);
    if (bytes == 0 || !pl_is_staged(job, i) ||
        !(back ? pl_usages[i].comes_back : pl_usages[i].goes_in)) {
      continue;
    }
    void* to = back ? pl_tensor(job, i)->data : key->buffers[i].data;
    void* from = back ? key->buffers[i].data : pl_tensor(job, i)->data;
    if (pl_is_resident(job, i)) {
      PL_CUDA(call, cuMemcpyDtoDAsync_v2, to, from, (uint64_t)bytes,
              call->stream);
    } else {
      (back ? pl_copy_back : pl_copy_in)(call, to, from, bytes);
    }
  }
}

static void pl_work(pl_call* call, pl_scratch* scratch, pl_job* job) {
  pl_key key;
  pl_place(call, job, &key);
  if (pl_failed(call)) return;
  call->inputs = key.buffers;
  call->outputs = key.buffers + PL_INPUTS;
  call->symbols = job->plan.symbols;
  call->vendor_scratch = key.memory;
  call->arena =
      PL_CALLS_VENDORS ? key.memory + PL_VENDOR_SCRATCH_BYTES : key.memory;
  pl_transfer(call, job, &key, false);
  if (PL_REPLAYS && !call->is_captured) {
    pl_replay(call, scratch, &key);
  } else {
    pl_launch_all(call);
  }
  if (pl_failed(call)) return;
  pl_settle(job->plan.symbols, job->plan.sizes);
  pl_transfer(call, job, &key, true);
  if (call->is_captured && key.memory != job->lent) {
    PL_CUDA(call, cuMemFreeAsync, key.memory, call->stream);
  }
}

// Waits for as little as the caller has to know.
static void pl_finish(pl_call* call, const pl_job* job) {
  pl_workspace* workspace = call->workspace;
  if (pl_has_stream(job)) {
    PL_CUDA(call, cuEventRecord, workspace->event, call->stream);
  }
  if (!pl_has_stream(job) || pl_failed(call)) pl_wait(call);
  if (!pl_failed(call)) workspace->is_pending = pl_has_stream(job);
  if (pl_has_stream(job) && PL_FAULT_BYTES > 0) {
    PL_CUDA(call, cuEventSynchronize, workspace->checked);
  }
}

static polyloom_status pl_perform(pl_loaded* loaded, pl_scratch* scratch,
                                  pl_job* job, polyloom_error* error) {
  pl_call call = pl_new_call(&loaded->gpu, &scratch->workspace);
  call.weights = loaded->weights;
  call.stream = job->stream;
  pl_enter(&call);
  int is_captured = 0;
  if (pl_has_stream(job)) {
    PL_CUDA(&call, cuStreamIsCapturing, job->stream, &is_captured);
  }
  call.is_captured = is_captured;
  if (is_captured && !PL_REPLAYS) {
    pl_report(&call,
              "the call cannot be captured in a CUDA graph, since the model "
              "has sizes or conditions that depend on values");
  }
  pl_work(&call, scratch, job);
  if (!is_captured) pl_finish(&call, job);
  pl_leave(&call);
  PL_TRY(pl_status_of(&call, error));
  if (is_captured || PL_FAULT_BYTES == 0) return POLYLOOM_OK;
  return pl_check_faults(scratch->workspace.faults, error);
}
