// Runs the regions of a user's file on the GPU. What is generated defines
// pl_the_module.
//
// A span is the hull of what a region may access. So parts of it may lie
// outside the user's object, or be other threads' to write.

int pl_dprintf(int file, const char* format, ...) __asm__("dprintf");
int* pl_errno(void) __asm__("__errno_location");
void pl_exit(int status) __asm__("exit");
int pl_lock(void* mutex) __asm__("pthread_mutex_lock");
int pl_unlock(void* mutex) __asm__("pthread_mutex_unlock");
long pl_syscall(long number, ...) __asm__("syscall");

enum { PL_EFAULT = 14, PL_PAGE = 4096 };
#ifdef __aarch64__
enum { PL_RT_SIGPROCMASK = 135 };
#else
enum { PL_RT_SIGPROCMASK = 14 };
#endif

// What a call is sure to do to every element of a span.
typedef struct pl_coverage {
  bool is_accessed;
  bool is_written;
  bool is_written_first;  // Before it is read.
  int element_bytes;
} pl_coverage;

// The state of one span during a call.
typedef struct pl_transfer {
  int64_t offset;
  // Of a span that is partly written: its bytes before the call, and after it.
  char* before;
  char* after;
} pl_transfer;

// The system reads a signal mask before it refuses the operation on it.
static bool pl_is_readable(uint64_t page) {
  return page != 0 && !(pl_syscall(PL_RT_SIGPROCMASK, -1L, page, 0L, 8L) != 0 &&
                        *pl_errno() == PL_EFAULT);
}

// Where the readable bytes of `span` end that start at `offset`.
static int64_t pl_readable_end(const pl_span* span, int64_t offset) {
  while (offset < span->bytes) {
    const uint64_t address = (uint64_t)pl_at(span->data, offset);
    if (!pl_is_readable(address - address % PL_PAGE)) return offset;
    offset += (int64_t)(PL_PAGE - address % PL_PAGE);
  }
  return span->bytes;
}

static void pl_send(pl_call* call, const pl_span* span,
                    const pl_coverage* coverage, pl_transfer* transfer) {
  char* device = call->arena + transfer->offset;
  if (coverage->is_written_first || span->bytes == 0) return;
  if (span->written && !coverage->is_written) {
    transfer->before = (char*)__builtin_calloc(2, (uint64_t)span->bytes);
    if (!transfer->before) {
      pl_report(call, "cannot allocate twice %ld bytes", span->bytes);
      return;
    }
    transfer->after = transfer->before + span->bytes;
  }
  for (int64_t begin = 0; begin < span->bytes;) {
    const int64_t end =
        coverage->is_accessed ? span->bytes : pl_readable_end(span, begin);
    const char* from = pl_at(span->data, begin);
    if (!transfer->before) {
      pl_copy_in(call, device + begin, from, end - begin);
    } else if (end > begin) {
      __builtin_memcpy(transfer->before + begin, from, (uint64_t)(end - begin));
    }
    begin =
        end + (int64_t)(PL_PAGE - (uint64_t)pl_at(span->data, end) % PL_PAGE);
  }
  if (transfer->before) pl_copy_in(call, device, transfer->before, span->bytes);
}

// Stores the pieces that the GPU has changed. None is larger than an element.
static inline void pl_merge(const pl_span* span, const pl_transfer* transfer,
                            uint64_t piece) {
  for (int64_t i = 0; i < span->bytes; i += (int64_t)piece) {
    if (__builtin_memcmp(transfer->before + i, transfer->after + i, piece)) {
      __builtin_memcpy(pl_at(span->data, i), transfer->after + i, piece);
    }
  }
}

static void pl_work(pl_call* call, void (*execute)(pl_call*), int count,
                    const pl_span* spans, const pl_coverage* coverages,
                    pl_transfer* transfers, int64_t arena_bytes) {
  pl_buffer* buffers =
      (pl_buffer*)__builtin_alloca((uint64_t)(count + 1) * sizeof *buffers);
  int64_t end = arena_bytes;
  for (int i = 0; i < count; ++i) {
    transfers[i].offset = pl_append(call, &end, spans[i].bytes);
  }
  pl_prepare(call, end, 0);
  if (pl_failed(call)) return;
  call->arena = call->workspace->memory;
  call->inputs = buffers;
  for (int i = 0; i < count; ++i) {
    buffers[i].data = call->arena + transfers[i].offset;
    pl_send(call, &spans[i], &coverages[i], &transfers[i]);
  }
  execute(call);
  for (int i = 0; i < count; ++i) {
    if (!spans[i].written) continue;
    pl_copy_back(call, transfers[i].after ? transfers[i].after : spans[i].data,
                 buffers[i].data, spans[i].bytes);
  }
}

// Runs `execute` on copies of the first `count` spans. A failure ends the
// program, which has nowhere to take an error.
static bool pl_offload(void (*execute)(pl_call*), int count,
                       const pl_span* spans, const pl_coverage* coverages,
                       int64_t* symbols, int64_t arena_bytes) {
  // Regions take turns, and keep the GPU's memory from one call to the next.
  static int64_t mutex[8];
  static pl_gpu gpu;
  static pl_workspace workspace;
  static bool is_open;
  const uint64_t size = (uint64_t)(count + 1) * sizeof(pl_transfer);
  pl_transfer* transfers = (pl_transfer*)__builtin_alloca(size);
  __builtin_memset(transfers, 0, size);

  pl_lock(mutex);
  pl_call call = pl_new_call(&gpu, &workspace);
  call.symbols = symbols;
  if (!is_open) pl_open_gpu(&call, &pl_the_module);
  is_open = is_open || !pl_failed(&call);
  pl_enter(&call);
  pl_work(&call, execute, count, spans, coverages, transfers, arena_bytes);
  pl_wait(&call);
  pl_leave(&call);
  pl_unlock(mutex);
  if (pl_failed(&call)) {
    pl_dprintf(2, "polyloom: %s\n", call.message);
    pl_exit(1);
  }

  for (int i = 0; i < count; ++i) {
    if (!transfers[i].before) continue;
    if (coverages[i].element_bytes % 4 == 0) {
      pl_merge(&spans[i], &transfers[i], 4);
    } else {
      pl_merge(&spans[i], &transfers[i], 1);
    }
    __builtin_free(transfers[i].before);
  }
  return true;
}
