// The work of a call, kept so that it can be replayed: a CUDA graph for each
// run of kernels, and between them the actions that are no kernels of ours.
//
// The graphs are built from nodes. Capturing a stream is not safe in a library,
// since no thread of the process may wait for the device in the meantime.

typedef void (*pl_action)(pl_call* call, const void* argument);

struct pl_step {
  pl_step* next;
  void* executable;  // A graph, or else an action and a copy of its argument.
  pl_action action;
  uint64_t argument[];
};

static pl_step* pl_add_step(pl_call* call, uint64_t argument_bytes) {
  if (pl_failed(call)) return NULL;
  pl_step* step =
      (pl_step*)__builtin_calloc(1, sizeof(pl_step) + argument_bytes);
  if (!step) {
    pl_check(call, "calloc", PL_ERROR_OUT_OF_MEMORY);
    return NULL;
  }
  *call->recording->end = step;
  call->recording->end = &step->next;
  return step;
}

static void pl_end_graph(pl_call* call) {
  pl_recording* recording = call->recording;
  if (!recording->graph) return;
  pl_step* step = pl_add_step(call, 0);
  void* executable = NULL;
  PL_CUDA(call, cuGraphInstantiateWithFlags, &executable, recording->graph, 0);
  if (!pl_failed(call)) step->executable = executable;
  PL_ALWAYS(call, cuGraphDestroy, recording->graph);
  recording->graph = recording->last_kernel = NULL;
}

// Does it now, or in each replay of what is being recorded.
static void pl_act(pl_call* call, pl_action action, const void* argument,
                   uint64_t bytes) {
  if (!call->recording) {
    action(call, argument);
    return;
  }
  pl_end_graph(call);
  pl_step* step = pl_add_step(call, bytes);
  if (!step) return;
  step->action = action;
  if (bytes > 0) __builtin_memcpy(step->argument, argument, bytes);
}

static void pl_forget(pl_call* call, pl_step* step) {
  while (step) {
    pl_step* next = step->next;
    if (step->executable) PL_ALWAYS(call, cuGraphExecDestroy, step->executable);
    __builtin_free(step);
    step = next;
  }
}

// Runs nothing. Null if it fails, which is no error of the call.
static pl_step* pl_record(pl_call copy, void (*work)(pl_call* call)) {
  pl_step* steps = NULL;
  pl_recording recording = {NULL, NULL, &steps};
  copy.recording = &recording;
  work(&copy);
  pl_end_graph(&copy);
  if (!pl_failed(&copy)) return steps;
  pl_forget(&copy, steps);
  return NULL;
}

static void pl_play(pl_call* call, const pl_step* step) {
  for (; step && !pl_failed(call); step = step->next) {
    if (step->executable) {
      PL_CUDA(call, cuGraphLaunch, step->executable, call->stream);
    } else {
      step->action(call, step->argument);
    }
  }
}
