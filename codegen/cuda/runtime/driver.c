// The CUDA driver, which is loaded at run time. This is both C and C++, and
// uses no header: it also stands at the top of users' files.

void* pl_dlopen(const char* name, int flags) __asm__("dlopen");
void* pl_dlsym(void* library, const char* name) __asm__("dlsym");
char* pl_dlerror(void) __asm__("dlerror");

// CUlaunchAttribute and CUlaunchConfig.
typedef struct pl_launch_attribute {
  int id;
  uint64_t value[8];
} pl_launch_attribute;

typedef struct pl_launch_form {
  unsigned grid[3], block[3], shared_bytes;
  void* stream;
  const pl_launch_attribute* attributes;
  unsigned attribute_count;
} pl_launch_form;

// CUDA_KERNEL_NODE_PARAMS and CUgraphEdgeData.
typedef struct pl_kernel_node {
  void* function;
  unsigned grid[3], block[3], shared_bytes;
  const void** values;
  void* unused[3];
} pl_kernel_node;

typedef struct pl_edge {
  unsigned char from_port, to_port, type, reserved[5];
} pl_edge;

// Handles and device addresses are plain pointers here. Each function returns a
// CUresult.
#define PL_DRIVER(F)                                                           \
  F(cuCtxGetCurrent, void** context)                                           \
  F(cuCtxGetDevice, int* device)                                               \
  F(cuCtxPopCurrent_v2, void** context)                                        \
  F(cuCtxPushCurrent_v2, void* context)                                        \
  F(cuDeviceGet, int* device, int ordinal)                                     \
  F(cuDeviceGetAttribute, int* value, int attribute, int device)               \
  F(cuDevicePrimaryCtxRelease_v2, int device)                                  \
  F(cuDevicePrimaryCtxRetain, void** context, int device)                      \
  F(cuEventCreate, void** event, unsigned flags)                               \
  F(cuEventDestroy_v2, void* event)                                            \
  F(cuEventRecord, void* event, void* stream)                                  \
  F(cuEventSynchronize, void* event)                                           \
  F(cuFuncGetAttribute, int* value, int attribute, void* function)             \
  F(cuFuncSetAttribute, void* function, int attribute, int value)              \
  F(cuGetErrorName, int result, const char** name)                             \
  F(cuGetErrorString, int result, const char** text)                           \
  F(cuGraphAddKernelNode_v2, void** node, void* graph, void* const* after,     \
    uint64_t count, const pl_kernel_node* kernel)                              \
  F(cuGraphCreate, void** graph, unsigned flags)                               \
  F(cuGraphDestroy, void* graph)                                               \
  F(cuGraphExecDestroy, void* executable)                                      \
  F(cuGraphInstantiateWithFlags, void** executable, void* graph,               \
    uint64_t flags)                                                            \
  F(cuGraphLaunch, void* executable, void* stream)                             \
  F(cuInit, unsigned flags)                                                    \
  F(cuLaunchKernelEx, const pl_launch_form* form, void* function,              \
    const void** values, void** extra)                                         \
  F(cuMemAllocAsync, char** memory, uint64_t bytes, void* stream)              \
  F(cuMemAllocHost_v2, char** memory, uint64_t bytes)                          \
  F(cuMemAlloc_v2, char** memory, uint64_t bytes)                              \
  F(cuMemFreeAsync, char* memory, void* stream)                                \
  F(cuMemFreeHost, char* memory)                                               \
  F(cuMemFree_v2, char* memory)                                                \
  F(cuMemcpyDtoDAsync_v2, void* to, const void* from, uint64_t bytes,          \
    void* stream)                                                              \
  F(cuMemcpyDtoHAsync_v2, void* to, const void* from, uint64_t bytes,          \
    void* stream)                                                              \
  F(cuMemcpyHtoDAsync_v2, void* to, const void* from, uint64_t bytes,          \
    void* stream)                                                              \
  F(cuMemsetD8Async, void* to, unsigned char value, uint64_t bytes,            \
    void* stream)                                                              \
  F(cuModuleGetFunction, void** function, void* module, const char* name)      \
  F(cuModuleLoadData, void** module, const void* image)                        \
  F(cuModuleUnload, void* module)                                              \
  F(cuOccupancyMaxActiveBlocksPerMultiprocessor, int* blocks, void* function,  \
    int threads, uint64_t shared_bytes)                                        \
  F(cuStreamCreate, void** stream, unsigned flags)                             \
  F(cuStreamDestroy_v2, void* stream)                                          \
  F(cuStreamIsCapturing, void* stream, int* status)                            \
  F(cuStreamSynchronize, void* stream)                                         \
  F(cuStreamWaitEvent, void* stream, void* event, unsigned flags)              \
  F(cuTensorMapEncodeTiled, void* map, int type, uint32_t rank, void* address, \
    const uint64_t* sizes, const uint64_t* strides, const uint32_t* box,       \
    const uint32_t* steps, int interleave, int swizzle, int promotion,         \
    int fill)                                                                  \
  F(cuThreadExchangeStreamCaptureMode, int* mode)

// Null in drivers before 12.3.
#define PL_NEWER_DRIVER(F)                                     \
  F(cuGraphAddDependencies_v2, void* graph, void* const* from, \
    void* const* to, const pl_edge* edges, uint64_t count)

#define PL_DECLARE(name, ...) int (*name)(__VA_ARGS__);
typedef struct pl_driver {
  PL_DRIVER(PL_DECLARE)
  PL_NEWER_DRIVER(PL_DECLARE)
} pl_driver;

// From <cuda.h> and <dlfcn.h>.
enum {
  PL_ERROR_OUT_OF_MEMORY = 2,
  PL_ERROR_NO_BINARY_FOR_GPU = 209,
  PL_ERROR_UNKNOWN = 999,
  PL_CAPTURE_MODE_RELAXED = 2,
  PL_COMPUTE_CAPABILITY_MAJOR = 75,
  PL_COMPUTE_CAPABILITY_MINOR = 76,
  PL_EVENT_DISABLE_TIMING = 2,
  PL_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC = 1,
  PL_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC = 1,
  PL_MAX_DYNAMIC_SHARED_SIZE_BYTES = 8,
  PL_MULTIPROCESSOR_COUNT = 16,
  PL_PROGRAMMATIC_STREAM_SERIALIZATION = 6,
  PL_PTX_VERSION = 5,
  PL_STREAM_NON_BLOCKING = 1,
  PL_TENSOR_MAP_DATA_TYPE_UINT16 = 1,
  PL_TENSOR_MAP_L2_PROMOTION_L2_128B = 2,
  PL_TENSOR_MAP_SWIZZLE_32B = 1,
  PL_TENSOR_MAP_SWIZZLE_64B = 2,
  PL_TENSOR_MAP_SWIZZLE_128B = 3,
  PL_RTLD_NOW = 2
};

typedef struct pl_kernel {
  const char* name;
  const void* symbol;  // Only where nvcc has linked the kernel in.
  int threads;
  int shared_bytes;
  bool is_persistent;  // Whether the blocks that fit the device do all.
} pl_kernel;

// The kernels of one file.
typedef struct pl_module {
  const pl_kernel* kernels;
  int count;
  const char* architecture;
  bool may_start_early;
} pl_module;

#ifdef __CUDACC__
#define PL_KERNEL(name, ...) {#name, (const void*)name, __VA_ARGS__}
#else
#define PL_KERNEL(name, ...) {#name, 0, __VA_ARGS__}
#endif

typedef struct pl_function {
  void* handle;
  int resident_blocks;  // Of a persistent kernel, on one multiprocessor.
} pl_function;

// A device with a module loaded. Calls share it, and do not change it.
typedef struct pl_gpu {
  pl_driver driver;
  int device;
  int multiprocessors;
  void* context;
  const pl_kernel* kernels;
  void* module;
  pl_function* functions;  // One for each kernel.
  bool starts_early;       // Whether they wait for the kernel before them.
} pl_gpu;

// What one call at a time works in.
typedef struct pl_workspace {
  void* stream;
  void* event;
  bool is_pending;  // The last call ends at `event`, on a caller's stream.
  char* memory;
  int64_t size;
  char* faults;   // Pinned, on the host.
  void* checked;  // The event at which they are there.
  void* vendor;   // The handles and plans of NVIDIA's libraries.
  void (*release_vendor)(void* vendor);
} pl_workspace;

typedef struct pl_buffer {
  char* data;  // On the device.
} pl_buffer;

// See recording.c.
typedef struct pl_step pl_step;
typedef struct pl_recording {
  void* graph;  // Of the kernels since the last step.
  void* last_kernel;
  pl_step** end;
} pl_recording;

// The first error of a call sticks, and turns its further work into nothing.
typedef struct pl_call {
  pl_gpu* gpu;
  pl_workspace* workspace;
  void* stream;
  bool is_captured;         // Whether the caller is capturing that stream.
  pl_recording* recording;  // If there is one, the work goes there instead.
  bool has_context;
  int capture_mode;  // The thread's own, while it has the context.
  const pl_buffer* inputs;
  const pl_buffer* outputs;
  int64_t* symbols;
  const char* weights;
  char* arena;
  char* vendor_scratch;
  int64_t launches;
  int result;  // A CUresult.
  char message[448];
} pl_call;

static inline bool pl_failed(const pl_call* call) { return call->result != 0; }

__attribute__((format(printf, 2, 3))) static void pl_report(pl_call* call,
                                                            const char* format,
                                                            ...) {
  if (pl_failed(call)) return;
  call->result = PL_ERROR_UNKNOWN;
  __builtin_va_list values;
  __builtin_va_start(values, format);
  __builtin_vsnprintf(call->message, sizeof call->message, format, values);
  __builtin_va_end(values);
}

// Reports `result`, unless it is success, as the cause of `what`.
static void pl_check(pl_call* call, const char* what, int result) {
  if (result == 0 || pl_failed(call)) return;
  const pl_driver* driver = &call->gpu->driver;
  const char* name;
  const char* text;
  if (driver->cuGetErrorName(result, &name) != 0 ||
      driver->cuGetErrorString(result, &text) != 0) {
    pl_report(call, "%s: CUDA error %d", what, result);
  } else {
    pl_report(call, "%s: %s (%s)", what, text, name);
  }
  call->result = result;
}

// Calls the driver, even after an error.
#define PL_ALWAYS(call, function, ...) \
  pl_check(call, #function, (call)->gpu->driver.function(__VA_ARGS__))

// Calls the driver, unless there has been an error.
#define PL_CUDA(call, function, ...) \
  (pl_failed(call) ? (void)0 : PL_ALWAYS(call, function, __VA_ARGS__))

static void pl_load_driver(pl_call* call) {
  // It stays loaded: the driver has threads of its own.
  void* library = pl_dlopen("libcuda.so.1", PL_RTLD_NOW);
  if (!library) {
    pl_report(call, "no CUDA driver: %s", pl_dlerror());
    return;
  }
  pl_driver* driver = &call->gpu->driver;
#define PL_LOOK_UP(name, ...) \
  driver->name = (int (*)(__VA_ARGS__))pl_dlsym(library, #name);
#define PL_FIND(name, ...)      \
  PL_LOOK_UP(name, __VA_ARGS__) \
  if (!driver->name) pl_report(call, "the CUDA driver lacks %s", #name);
  PL_DRIVER(PL_FIND)
  PL_NEWER_DRIVER(PL_LOOK_UP)
  if (!pl_failed(call)) pl_check(call, "no CUDA device", driver->cuInit(0));
}
