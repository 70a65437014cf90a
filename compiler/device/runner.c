// The process in which candidates run. It follows abi.h, protocol.h and the
// CUDA target's driver.c, and is built when it is needed. After a failure it is
// killed, so it tidies up only after success.

int memfd_create(const char* name, unsigned flags);
long read(int file, void* bytes, unsigned long count);
long write(int file, const void* bytes, unsigned long count);
int close(int file);
int dlclose(void* library);
int prctl(int option, ...);
int setrlimit(int resource, const uint64_t* limits);
_Noreturn void _exit(int status);

enum { PR_SET_PDEATHSIG = 1, RLIMIT_CORE = 4, SIGKILL = 9, L2_CACHE_SIZE = 38 };

typedef struct model {
  int file;  // The loader knows a library by its path, so this stays taken.
  void* library;
  const polyloom_description* description;
  polyloom_model* instance;
  int count;
  polyloom_tensor* inputs;
  int64_t* bytes;
} model;

static pl_gpu gpu;
static pl_call call = {.gpu = &gpu};
static model models[RUNNER_SLOTS];
static void* events[2];
static int (*elapsed_time)(float* milliseconds, void* start, void* end);
static char* ballast;
static int64_t ballast_bytes;

static void receive(void* to, int64_t bytes) {
  for (long count = 0; bytes > 0; bytes -= count, to = (char*)to + count) {
    count = read(RUNNER_SOCKET, to, bytes);
    if (count <= 0) _exit(0);
  }
}

static void put(int file, const void* from, int64_t bytes) {
  for (long count = 0; bytes > 0; bytes -= count, from = (char*)from + count) {
    count = write(file, from, bytes);
    if (count <= 0) _exit(1);
  }
}

static void* allocate(int64_t bytes) {
  void* memory = __builtin_calloc(bytes + 1, 1);
  if (!memory) _exit(1);
  return memory;
}

static void* receive_blob(int64_t* bytes) {
  receive(bytes, sizeof *bytes);
  void* blob = allocate(*bytes);
  receive(blob, *bytes);
  return blob;
}

static int receive_file(char path[32]) {
  int64_t bytes;
  void* blob = receive_blob(&bytes);
  const int file = memfd_create("polyloom", 0);
  put(file, blob, bytes);
  __builtin_free(blob);
  __builtin_snprintf(path, 32, "/proc/self/fd/%d", file);
  return file;
}

static void note(polyloom_status status, const polyloom_error* error) {
  if (status == POLYLOOM_OK || pl_failed(&call)) return;
  pl_report(&call, "%s", error->message);
  if (status == POLYLOOM_OUT_OF_MEMORY) call.result = PL_ERROR_OUT_OF_MEMORY;
}

static void start(int device) {
  for (int64_t bytes = 1; bytes > 0;) {
    char* path = receive_blob(&bytes);
    if (bytes > 0) pl_dlopen(path, PL_RTLD_NOW);
    __builtin_free(path);
  }
  pl_load_driver(&call);
  if (pl_failed(&call)) return;
  elapsed_time =
      pl_dlsym(pl_dlopen("libcuda.so.1", PL_RTLD_NOW), "cuEventElapsedTime");
  if (!elapsed_time) pl_report(&call, "the CUDA driver cannot take times");
  PL_CUDA(&call, cuDevicePrimaryCtxRetain, &gpu.context, device);
  PL_CUDA(&call, cuCtxPushCurrent_v2, gpu.context);
  PL_CUDA(&call, cuStreamCreate, &call.stream, PL_STREAM_NON_BLOCKING);
  PL_CUDA(&call, cuEventCreate, &events[0], 0);
  PL_CUDA(&call, cuEventCreate, &events[1], 0);
  int cache_bytes = 0;
  PL_CUDA(&call, cuDeviceGetAttribute, &cache_bytes, L2_CACHE_SIZE, device);
  ballast_bytes = INT64_C(4) * cache_bytes;
  PL_CUDA(&call, cuMemAlloc_v2, &ballast, ballast_bytes);
}

static void close_model(model* m) {
  if (!m->library) return;
  m->description->destroy(m->instance);
  dlclose(m->library);
  close(m->file);
  for (int i = 0; i < m->count; ++i) {
    PL_CUDA(&call, cuMemFree_v2, m->inputs[i].data);
    __builtin_free((void*)m->inputs[i].shape);
  }
  __builtin_free(m->inputs);
  __builtin_free(m->bytes);
}

static void receive_input(polyloom_tensor* input, int64_t* bytes) {
  input->shape = receive_blob(bytes);
  input->rank = *bytes / sizeof(int64_t);
  void* elements = receive_blob(bytes);
  char* memory = 0;
  PL_CUDA(&call, cuMemAlloc_v2, &memory, *bytes > 0 ? *bytes : 1);
  if (*bytes > 0) {
    PL_CUDA(&call, cuMemcpyHtoDAsync_v2, memory, elements, *bytes, call.stream);
  }
  PL_CUDA(&call, cuStreamSynchronize, call.stream);
  __builtin_free(elements);
  input->data = memory;
}

static void open_model(model* m, int count) {
  close_model(m);
  char library[32];
  char weights[32];
  m->file = receive_file(library);
  const int weights_file = receive_file(weights);
  m->count = count;
  m->inputs = allocate(count * sizeof *m->inputs);
  m->bytes = allocate(count * sizeof *m->bytes);
  for (int i = 0; i < count; ++i) receive_input(&m->inputs[i], &m->bytes[i]);
  m->library = pl_dlopen(library, PL_RTLD_NOW);
  if (!m->library) pl_report(&call, "%s", pl_dlerror());
  if (pl_failed(&call)) return;
  const polyloom_description* (*describe)(void) =
      pl_dlsym(m->library, "polyloom_describe");
  m->description = describe();
  for (int i = 0; i < count; ++i) {
    m->inputs[i].dtype = m->description->arguments[i].dtype;
  }
  polyloom_error error;
  note(m->description->create(weights, &m->instance, &error), &error);
  close(weights_file);
}

static void launch(const model* m) {
  polyloom_error error;
  note(m->description->run_on_device(m->instance, m->inputs, 0, call.stream,
                                     &error),
       &error);
}

// Filling the ballast empties the cache, as the layers between two calls would.
// It also keeps the device busy while the host launches.
static float take_time(const model* m) {
  PL_CUDA(&call, cuMemsetD8Async, ballast, 0, ballast_bytes, call.stream);
  PL_CUDA(&call, cuEventRecord, events[0], call.stream);
  launch(m);
  PL_CUDA(&call, cuEventRecord, events[1], call.stream);
  PL_CUDA(&call, cuEventSynchronize, events[1]);
  float milliseconds = 0;
  if (pl_failed(&call)) return 0;
  pl_check(&call, "cuEventElapsedTime",
           elapsed_time(&milliseconds, events[0], events[1]));
  return milliseconds;
}

static void serve(runner_request request) {
  model* m = &models[request.slot];
  runner_reply reply = {0};
  char* fetched = 0;
  switch (request.verb) {
    case RUNNER_START:
      start(request.number);
      break;
    case RUNNER_OPEN:
      open_model(m, request.number);
      break;
    case RUNNER_RUN:
      launch(m);
      break;
    case RUNNER_FETCH:
      fetched = allocate(m->bytes[request.number]);
      PL_CUDA(&call, cuMemcpyDtoHAsync_v2, fetched,
              m->inputs[request.number].data, m->bytes[request.number],
              call.stream);
      break;
    case RUNNER_TIME:
      reply.milliseconds = take_time(m);
      break;
  }
  PL_CUDA(&call, cuStreamSynchronize, call.stream);
  reply.is_out_of_memory = call.result == PL_ERROR_OUT_OF_MEMORY;
  __builtin_snprintf(reply.error, sizeof reply.error, "%s", call.message);
  put(RUNNER_SOCKET, &reply, sizeof reply);
  if (fetched) put(RUNNER_SOCKET, fetched, m->bytes[request.number]);
  __builtin_free(fetched);
}

// The loader starts a shared library here, with the C library ready.
__attribute__((force_align_arg_pointer)) void _start(void) {
  prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL);
  setrlimit(RLIMIT_CORE, (const uint64_t[]){0, 0});
  for (runner_request request;;) {
    receive(&request, sizeof request);
    serve(request);
  }
}
