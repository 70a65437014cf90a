// What calls of cuBLASLt and cuDNN share, on top of gpu.c. A call describes its
// operands anew each time, which a replayed graph does not repeat.

typedef enum pl_number {
  PL_FLOAT16,
  PL_BFLOAT16,
  PL_FLOAT32,
  PL_FLOAT64
} pl_number;

static int pl_size_of(pl_number type) {
  return type == PL_FLOAT64 ? 8 : type == PL_FLOAT32 ? 4 : 2;
}

typedef enum pl_activation {
  PL_ACTIVATION_NONE,
  PL_ACTIVATION_RELU,
  PL_ACTIVATION_GELU_TANH
} pl_activation;

// activation(product + bias + residual). Either pointer may be null, and the
// residual lies as the result does.
typedef struct pl_epilogue {
  const void* bias;
  const void* residual;
  pl_activation activation;
} pl_epilogue;

// A library's handle, with the functions that cublaslt.c or cudnn.c declares.
typedef struct pl_library {
  void* handle;
  int (*destroy)(void* handle);
  void* functions;
} pl_library;

typedef struct pl_vendor {
  pl_library cublaslt;
  pl_library cudnn;
} pl_vendor;

static void pl_close_library(const pl_library* library) {
  if (library->handle) library->destroy(library->handle);
  __builtin_free(library->functions);
}

static void pl_release_vendor(void* state) {
  pl_vendor* vendor = (pl_vendor*)state;
  pl_close_library(&vendor->cublaslt);
  pl_close_library(&vendor->cudnn);
  __builtin_free(vendor);
}

static void* pl_zeroed(pl_call* call, uint64_t bytes) {
  void* memory = __builtin_calloc(1, bytes);
  if (!memory) pl_check(call, "calloc", PL_ERROR_OUT_OF_MEMORY);
  return memory;
}

// Null after an error.
static pl_vendor* pl_vendor_of(pl_call* call) {
  if (pl_failed(call)) return 0;
  pl_workspace* workspace = call->workspace;
  if (!workspace->vendor)
    workspace->vendor = pl_zeroed(call, sizeof(pl_vendor));
  pl_vendor* vendor = (pl_vendor*)workspace->vendor;
  if (!vendor) return 0;
  workspace->release_vendor = pl_release_vendor;
  return vendor;
}

char* pl_getenv(const char* name) __asm__("getenv");

static void* pl_load_from(const char* folder, int length, const char* below,
                          const char* name) {
  char path[4096];
  __builtin_snprintf(path, sizeof path, "%.*s%s/%s", length, folder, below,
                     name);
  return length > 0 ? pl_dlopen(path, PL_RTLD_NOW) : 0;
}

// From where the system finds it, or from a folder of $POLYLOOM_NVIDIA_PATH or
// of a toolkit. The compiler looks in the same places.
static void* pl_find_library(const char* name) {
  void* library = pl_dlopen(name, PL_RTLD_NOW);
  const char* rest = pl_getenv("POLYLOOM_NVIDIA_PATH");
  while (!library && rest && *rest) {
    const int length = (int)__builtin_strcspn(rest, ":");
    library = pl_load_from(rest, length, "", name);
    rest += length + (rest[length] == ':');
  }
  const char* toolkits[] = {pl_getenv("CUDA_HOME"), pl_getenv("CUDA_PATH"),
                            "/usr/local/cuda"};
  for (int i = 0; i < 3 && !library; ++i) {
    const int length = toolkits[i] ? (int)__builtin_strlen(toolkits[i]) : 0;
    library = pl_load_from(toolkits[i], length, "/lib64", name);
    if (!library) library = pl_load_from(toolkits[i], length, "/lib", name);
  }
  return library;
}

static void pl_report_missing(pl_call* call, const char* library) {
  pl_report(call,
            "cannot load %s (%s) from the system's folders, "
            "$POLYLOOM_NVIDIA_PATH, $CUDA_HOME, $CUDA_PATH or /usr/local/cuda; "
            "install it, or compile with --vendor-libraries off",
            library, pl_dlerror());
}

// For the lists of functions, where `call`, `library` and `api` are in scope.
#define PL_FIND_IN_LIBRARY(result, name, ...)                    \
  api->name = (result (*)(__VA_ARGS__))pl_dlsym(library, #name); \
  if (!api->name) pl_report(call, "the library lacks %s", #name);
#define PL_DECLARE_RETURNING(result, name, ...) result (*name)(__VA_ARGS__);

// Calls a function of `api`, unless there has been an error.
#define PL_VENDOR(function, ...)                                         \
  do {                                                                   \
    const int status = pl_failed(call) ? 0 : api->function(__VA_ARGS__); \
    if (status != 0) {                                                   \
      pl_report(call, "%s: %s", #function, api->status_name(status));    \
    }                                                                    \
  } while (0)

// Both libraries take their factors in the type of the sums.
typedef union pl_factor {
  float as_float;
  double as_double;
} pl_factor;

static pl_factor pl_factor_of(pl_number type, float value) {
  pl_factor factor;
  factor.as_double = value;
  if (type != PL_FLOAT64) factor.as_float = value;
  return factor;
}
