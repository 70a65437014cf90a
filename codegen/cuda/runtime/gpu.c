// Devices, memory and launches, on top of driver.c.

// Of every buffer in a workspace, as cuMemAlloc aligns its own.
enum { PL_ALIGNMENT = 256 };

static pl_call pl_new_call(pl_gpu* gpu, pl_workspace* workspace) {
  pl_call call;
  __builtin_memset(&call, 0, sizeof call);
  call.gpu = gpu;
  call.workspace = workspace;
  return call;
}

// Makes the GPU's context this thread's, until pl_leave. Meanwhile, allocating
// and waiting spoil nobody's capture.
static void pl_enter(pl_call* call) {
  PL_CUDA(call, cuCtxPushCurrent_v2, call->gpu->context);
  call->has_context = !pl_failed(call);
  call->capture_mode = PL_CAPTURE_MODE_RELAXED;
  PL_CUDA(call, cuThreadExchangeStreamCaptureMode, &call->capture_mode);
}

static void pl_leave(pl_call* call) {
  void* context;
  if (!call->has_context) return;
  PL_ALWAYS(call, cuThreadExchangeStreamCaptureMode, &call->capture_mode);
  PL_ALWAYS(call, cuCtxPopCurrent_v2, &context);
  call->has_context = false;
}

// Kernels

#ifdef __CUDACC__

static void pl_load_module(pl_call*, const pl_module*) {}

static void pl_find_kernel(pl_call* call, int kernel) {
  const pl_gpu* gpu = call->gpu;
  const cudaError_t result =
      cudaGetFuncBySymbol((cudaFunction_t*)&gpu->functions[kernel].handle,
                          gpu->kernels[kernel].symbol);
  if (result == cudaSuccess) return;
  pl_report(call, "cannot load %s: %s", gpu->kernels[kernel].name,
            cudaGetErrorString(result));
}

#else

// The machine code suits one generation of GPUs. For later ones, the driver
// compiles the PTX.
static void pl_load_module(pl_call* call, const pl_module* module) {
  pl_gpu* gpu = call->gpu;
  int major = 0;
  int minor = 0;
  PL_CUDA(call, cuDeviceGetAttribute, &major, PL_COMPUTE_CAPABILITY_MAJOR,
          gpu->device);
  PL_CUDA(call, cuDeviceGetAttribute, &minor, PL_COMPUTE_CAPABILITY_MINOR,
          gpu->device);
  if (pl_failed(call) || module->count == 0) return;
  void* loaded = 0;
  int result = gpu->driver.cuModuleLoadData(&loaded, pl_cubin);
  if (result == PL_ERROR_NO_BINARY_FOR_GPU) {
    result = gpu->driver.cuModuleLoadData(&loaded, pl_ptx);
  }
  if (result == 0) gpu->module = loaded;
  char what[96];
  __builtin_snprintf(what, sizeof what,
                     "cannot load kernels for %s on a GPU of sm_%d%d",
                     module->architecture, major, minor);
  pl_check(call, what, result);
}

static void pl_find_kernel(pl_call* call, int kernel) {
  const pl_gpu* gpu = call->gpu;
  PL_CUDA(call, cuModuleGetFunction, &gpu->functions[kernel].handle,
          gpu->module, gpu->kernels[kernel].name);
}

#endif

static void pl_fit_kernel(pl_call* call, const pl_kernel* kernel,
                          pl_function* function) {
  // A kernel has to ask for more than this.
  if (kernel->shared_bytes > 48 * 1024) {
    PL_CUDA(call, cuFuncSetAttribute, function->handle,
            PL_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel->shared_bytes);
  }
  if (!kernel->is_persistent) return;
  PL_CUDA(call, cuOccupancyMaxActiveBlocksPerMultiprocessor,
          &function->resident_blocks, function->handle, kernel->threads,
          (uint64_t)kernel->shared_bytes);
}

// Takes the device that is current in this thread, or else the first, and loads
// `module` there. Its primary context is also that of CUDA's runtime, so
// callers' pointers and streams are valid in it.
static void pl_open_gpu(pl_call* call, const pl_module* module) {
  pl_gpu* gpu = call->gpu;
  pl_load_driver(call);
  void* context = 0;
  PL_CUDA(call, cuCtxGetCurrent, &context);
  if (context) {
    PL_CUDA(call, cuCtxGetDevice, &gpu->device);
  } else {
    PL_CUDA(call, cuDeviceGet, &gpu->device, 0);
  }
  PL_CUDA(call, cuDeviceGetAttribute, &gpu->multiprocessors,
          PL_MULTIPROCESSOR_COUNT, gpu->device);
  PL_CUDA(call, cuDevicePrimaryCtxRetain, &context, gpu->device);
  if (pl_failed(call)) return;
  gpu->context = context;
  gpu->kernels = module->kernels;
  gpu->functions = (pl_function*)__builtin_calloc((uint64_t)module->count + 1,
                                                  sizeof(pl_function));
  if (!gpu->functions) pl_check(call, "calloc", PL_ERROR_OUT_OF_MEMORY);
  pl_enter(call);
  pl_load_module(call, module);
  for (int i = 0; i < module->count && !pl_failed(call); ++i) {
    pl_find_kernel(call, i);
    pl_fit_kernel(call, &gpu->kernels[i], &gpu->functions[i]);
  }
  int version = 0;
  if (module->count > 0 && module->may_start_early) {
    PL_CUDA(call, cuFuncGetAttribute, &version, PL_PTX_VERSION,
            gpu->functions[0].handle);
  }
  gpu->starts_early = version >= 90;
  pl_leave(call);
}

// Puts a kernel behind the last one of the graph that is being recorded.
static void pl_add_kernel(pl_call* call, const pl_kernel_node* kernel) {
  pl_recording* recording = call->recording;
  if (!recording->graph) PL_CUDA(call, cuGraphCreate, &recording->graph, 0);
  void* before = recording->last_kernel;
  const bool is_early = before && call->gpu->starts_early &&
                        call->gpu->driver.cuGraphAddDependencies_v2;
  const bool waits = before && !is_early;
  PL_CUDA(call, cuGraphAddKernelNode_v2, &recording->last_kernel,
          recording->graph, waits ? &before : 0, waits, kernel);
  if (!is_early) return;
  const pl_edge edge = {PL_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                        0,
                        PL_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC,
                        {0}};
  PL_CUDA(call, cuGraphAddDependencies_v2, recording->graph, &before,
          &recording->last_kernel, &edge, 1);
}

// `values` points to each of the kernel's arguments. A kernel that may have
// more blocks than a grid holds goes through them in a loop.
__attribute__((unused)) static void pl_launch(pl_call* call, int kernel,
                                              int64_t blocks,
                                              const void** values) {
  if (blocks <= 0 || pl_failed(call)) return;
  const pl_kernel* entry = &call->gpu->kernels[kernel];
  const pl_function* function = &call->gpu->functions[kernel];
  const int resident = function->resident_blocks * call->gpu->multiprocessors;
  if (resident > 0 && blocks > resident) blocks = resident;
  ++call->launches;
  if (call->recording) {
    const pl_kernel_node node = {function->handle,
                                 {(unsigned)blocks, 1, 1},
                                 {(unsigned)entry->threads, 1, 1},
                                 (unsigned)entry->shared_bytes,
                                 values,
                                 {0}};
    pl_add_kernel(call, &node);
    return;
  }
  const pl_launch_attribute early = {PL_PROGRAMMATIC_STREAM_SERIALIZATION, {1}};
  const pl_launch_form form = {{(unsigned)blocks, 1, 1},
                               {(unsigned)entry->threads, 1, 1},
                               (unsigned)entry->shared_bytes,
                               call->stream,
                               &early,
                               call->gpu->starts_early};
  pl_check(
      call, entry->name,
      call->gpu->driver.cuLaunchKernelEx(&form, function->handle, values, 0));
}

#define PL_LAUNCH(kernel, blocks, ...)             \
  do {                                             \
    const void* pl_values[] = {__VA_ARGS__, 0};    \
    pl_launch(pl_this, kernel, blocks, pl_values); \
  } while (0)

// Tensor maps

// CUtensorMap.
typedef struct __attribute__((aligned(128))) pl_host_map {
  uint64_t opaque[16];
} pl_host_map;

typedef struct pl_map_axis {
  int64_t size;
  uint32_t box;
} pl_map_axis;

// Describes a dense tensor of halves, innermost axis first. A line of its box
// is one of swizzled memory. No kernel copies from an empty one.
__attribute__((unused)) static void pl_map_tensor(pl_call* call,
                                                  pl_host_map* map,
                                                  const uint16_t* data,
                                                  const pl_map_axis* axes,
                                                  uint32_t rank) {
  enum { PL_MOST_AXES = 5 };
  uint64_t sizes[PL_MOST_AXES];
  uint64_t strides[PL_MOST_AXES];  // Each of the next axis.
  uint32_t box[PL_MOST_AXES];
  const uint32_t steps[PL_MOST_AXES] = {1, 1, 1, 1, 1};
  __builtin_memset(map, 0, sizeof *map);
  for (uint32_t i = 0; i < rank; ++i) {
    if (axes[i].size <= 0) return;
    if (axes[i].size > 0x7fff0000) {
      pl_report(call, "an axis of %ld elements is too long for the copy engine",
                axes[i].size);
    }
    sizes[i] = (uint64_t)axes[i].size;
    strides[i] = (i == 0 ? sizeof *data : strides[i - 1]) * sizes[i];
    box[i] = axes[i].box;
  }
  const uint64_t line = axes[0].box * sizeof *data;
  PL_CUDA(call, cuTensorMapEncodeTiled, map, PL_TENSOR_MAP_DATA_TYPE_UINT16,
          rank, (void*)data, sizes, strides, box, steps, 0,
          line == 128  ? PL_TENSOR_MAP_SWIZZLE_128B
          : line == 64 ? PL_TENSOR_MAP_SWIZZLE_64B
                       : PL_TENSOR_MAP_SWIZZLE_32B,
          PL_TENSOR_MAP_L2_PROMOTION_L2_128B, 0);
}

#define PL_MAP_TENSOR(name, data, ...)             \
  pl_host_map name;                                \
  const pl_map_axis name##_axes[] = {__VA_ARGS__}; \
  pl_map_tensor(pl_this, &name, data, name##_axes, \
                sizeof name##_axes / sizeof(pl_map_axis))

// Memory

static void pl_copy_in(pl_call* call, void* to, const void* from,
                       int64_t bytes) {
  if (bytes == 0) return;
  PL_CUDA(call, cuMemcpyHtoDAsync_v2, to, from, (uint64_t)bytes, call->stream);
}

static void pl_copy_back(pl_call* call, void* to, const void* from,
                         int64_t bytes) {
  if (bytes == 0) return;
  PL_CUDA(call, cuMemcpyDtoHAsync_v2, to, from, (uint64_t)bytes, call->stream);
}

// Waits even after an error: copies may still be using the host's memory.
static void pl_wait(pl_call* call) {
  if (call->has_context) PL_ALWAYS(call, cuStreamSynchronize, call->stream);
}

// An element of the device's memory, for the host to decide on.
#define PL_FETCH(type, address)                                \
  __extension__({                                              \
    type pl_element = 0;                                       \
    pl_copy_back(pl_this, &pl_element, address, sizeof(type)); \
    if (!pl_failed(pl_this)) pl_wait(pl_this);                 \
    pl_element;                                                \
  })

static char* pl_allocate(pl_call* call, int64_t bytes) {
  if (pl_failed(call)) return 0;
  char what[80];
  __builtin_snprintf(what, sizeof what, "cannot allocate %ld bytes on the GPU",
                     bytes);
  char* memory;
  pl_check(call, what,
           call->gpu->driver.cuMemAlloc_v2(&memory, (uint64_t)bytes));
  return pl_failed(call) ? 0 : memory;
}

// Puts `bytes` behind `*end`, and returns their offset.
static int64_t pl_append(pl_call* call, int64_t* end, int64_t bytes) {
  bool ok = true;
  const int64_t offset =
      pl_plus(*end, PL_ALIGNMENT - 1, &ok) / PL_ALIGNMENT * PL_ALIGNMENT;
  *end = pl_plus(offset, bytes, &ok);
  if (!ok) pl_check(call, "the sizes overflow", PL_ERROR_OUT_OF_MEMORY);
  return offset;
}

// Readies the workspace, with at least `bytes` of undefined memory, for work on
// `*stream`, or on its own stream if that is null.
static void pl_prepare(pl_call* call, int64_t bytes, void* const* stream) {
  pl_workspace* workspace = call->workspace;
  if (!workspace->stream) {
    PL_CUDA(call, cuStreamCreate, &workspace->stream, PL_STREAM_NON_BLOCKING);
  }
  if (!workspace->event) {
    PL_CUDA(call, cuEventCreate, &workspace->event, PL_EVENT_DISABLE_TIMING);
  }
  call->stream = stream ? *stream : workspace->stream;
  if (workspace->is_pending && workspace->memory) {
    PL_CUDA(call, cuStreamWaitEvent, call->stream, workspace->event, 0);
  }
  if (bytes <= workspace->size) return;
  if (workspace->is_pending) {
    PL_CUDA(call, cuEventSynchronize, workspace->event);
  }
  if (workspace->memory) PL_CUDA(call, cuMemFree_v2, workspace->memory);
  if (pl_failed(call)) return;
  workspace->memory = pl_allocate(call, bytes);
  workspace->size = workspace->memory ? bytes : 0;
}
