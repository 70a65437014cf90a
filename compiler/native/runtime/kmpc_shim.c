// Clang's OpenMP entry points (__kmpc_*) on top of GNU's (GOMP_*).
//
// Clang only emits calls to LLVM's runtime, but libgomp.so.1 is the one to
// depend on: every Linux has it, PyPI's PyTorch ships it, and conda-forge
// installs LLVM's runtime under that name too. So a library shares its host's
// thread pool, instead of starting a second one that spins against it.
//
// Covers `parallel` with `num_threads` and `if`; `for` with static and dynamic
// schedules; `barrier`, `single`, `masked` and `master`.

#include <stdbool.h>
#include <stdint.h>

// The leading parameters of most entry points: a source location, and an id for
// the calling thread. GNU's runtime has no use for either.
#define CALLER void *location, int32_t caller

int omp_get_max_threads(void);
int omp_get_num_threads(void);
int omp_get_thread_num(void);
void GOMP_barrier(void);
void GOMP_parallel(void (*body)(void*), void* data, unsigned threads,
                   unsigned flags);
void GOMP_parallel_start(void (*body)(void*), void* data, unsigned threads);
void GOMP_parallel_end(void);
bool GOMP_single_start(void);

int32_t __kmpc_global_thread_num(void* location) { return 0; }

// Parallel regions.

// How far the iterations that one thread owns have been handed out. It counts
// on from each dynamic loop of a region to the next, so it is never reset.
typedef struct {
  _Alignas(64) long position;
} Cursor;

// A thread's view of its team's dynamic loops.
typedef struct {
  Cursor* cursors;
  long origin;  // The iterations of all earlier loops.
  long count;
  long chunk;
  long emptied;  // How many threads' shares it has found used up.
  // How many of the loop's last iterations it has taken and not yet run.
  long held;
} Worker;

static _Thread_local Worker* worker;

// Clang outlines a region as a function of two pointers to thread ids, and one
// word for each variable that it captures.
typedef struct {
  void* function;
  void** arguments;
  long count;
  Cursor* cursors;
} Region;

enum { kIdArguments = 2 };

// Calls `function` with `count` words, which C cannot express. The count is
// even, to keep the stack aligned, and at least kRegisterArguments.
static void Apply(void* function, void** arguments, long count);

#ifdef __aarch64__
enum { kRegisterArguments = 8 };

__attribute__((naked)) static void Apply(void* function, void** arguments,
                                         long count) {
  __asm__(
      "    stp x29, x30, [sp, -16]!\n"
      "    .cfi_def_cfa_offset 16\n"
      "    .cfi_offset x29, -16\n"
      "    .cfi_offset x30, -8\n"
      "    mov x29, sp\n"
      "    .cfi_def_cfa_register x29\n"
      "    mov x9, x0\n"
      "    add x1, x1, x2, lsl 3\n"
      "1:  ldp x10, x11, [x1, -16]!\n"
      "    stp x10, x11, [sp, -16]!\n"
      "    subs x2, x2, 2\n"
      "    b.ne 1b\n"
      "    ldp x0, x1, [sp], 16\n"
      "    ldp x2, x3, [sp], 16\n"
      "    ldp x4, x5, [sp], 16\n"
      "    ldp x6, x7, [sp], 16\n"
      "    blr x9\n"
      "    mov sp, x29\n"
      "    ldp x29, x30, [sp], 16\n"
      "    .cfi_def_cfa sp, 0\n"
      "    .cfi_same_value x29\n"
      "    .cfi_same_value x30\n"
      "    ret\n");
}
#else
enum { kRegisterArguments = 6 };

__attribute__((naked)) static void Apply(void* function, void** arguments,
                                         long count) {
  __asm__(
      "    push %rbp\n"
      "    .cfi_def_cfa_offset 16\n"
      "    .cfi_offset %rbp, -16\n"
      "    mov %rsp, %rbp\n"
      "    .cfi_def_cfa_register %rbp\n"
      "    mov %rdi, %rax\n"
      "1:  push -8(%rsi,%rdx,8)\n"
      "    dec %rdx\n"
      "    jnz 1b\n"
      "    pop %rdi; pop %rsi; pop %rdx; pop %rcx; pop %r8; pop %r9\n"
      "    call *%rax\n"
      "    leave\n"
      "    .cfi_def_cfa %rsp, 8\n"
      "    ret\n");
}
#endif

static void RunRegion(void* data) {
  const Region* region = data;
  Worker* outer = worker;
  worker = &(Worker){region->cursors};
  Apply(region->function, region->arguments, region->count);
  worker = outer;
}

// The `num_threads` of this thread's next region, or 0 for the default.
static _Thread_local int32_t next_team_size;

void __kmpc_push_num_threads(CALLER, int32_t threads) {
  next_team_size = threads;
}

void __kmpc_fork_call(void* location, int32_t captures, void* function, ...) {
  long count = kIdArguments + captures + captures % 2;
  if (count < kRegisterArguments) count = kRegisterArguments;
  void* arguments[count];
  int32_t unused_id = 0;
  arguments[0] = arguments[1] = &unused_id;
  __builtin_va_list list;
  __builtin_va_start(list, function);
  for (long i = kIdArguments; i < count; ++i) {
    arguments[i] =
        i < kIdArguments + captures ? __builtin_va_arg(list, void*) : 0;
  }
  __builtin_va_end(list);

  const int32_t threads = next_team_size;
  next_team_size = 0;
  const int32_t most = threads > 0 ? threads : omp_get_max_threads();
  Cursor cursors[most];
  for (int32_t i = 0; i < most; ++i) cursors[i].position = 0;
  GOMP_parallel(RunRegion, &(Region){function, arguments, count, cursors},
                threads, 0);
}

// Where the `if` clause is false, Clang calls the region itself between these
// two. It needs a team of one, or its loops would bind to the caller's team.
void __kmpc_serialized_parallel(CALLER) {
  next_team_size = 0;
  GOMP_parallel_start(RunRegion, 0, 1);
}

void __kmpc_end_serialized_parallel(CALLER) { GOMP_parallel_end(); }

// Loops. Clang normalizes each to count from 0 in steps of 1, and skips it if
// it is empty. Bounds are inclusive.

typedef struct {
  long lower;
  long upper;
  long stride;  // From one of a thread's chunks to its next.
  bool last;    // Whether the thread gets the loop's last iteration.
} Share;

static long Min(long a, long b) { return a < b ? a : b; }

// The first iteration of a thread's even share of `count`.
static long ShareBegin(long count, long thread, long threads) {
  return thread * (count / threads) + Min(thread, count % threads);
}

// This thread's first chunk of a static loop of `count` iterations.
static Share StaticShare(int32_t schedule, long count, long chunk) {
  enum { kUnchunked = 34, kModifiers = 3 << 29 };
  const long threads = omp_get_num_threads();
  const long thread = omp_get_thread_num();
  if ((schedule & ~kModifiers) == kUnchunked) {
    const long size = count / threads + (thread < count % threads);
    const long begin = ShareBegin(count, thread, threads);
    return (Share){begin, begin + size - 1, count,
                   size > 0 && begin + size == count};
  }
  // Clamped, so that a large chunk does not overflow the loop's counter.
  chunk = Min(chunk, count);
  const long chunks = (count - 1) / chunk + 1;
  const long begin = Min(thread * chunk, count);
  return (Share){begin, Min(begin + chunk, count) - 1,
                 Min(threads, chunks) * chunk,
                 thread == (chunks - 1) % threads};
}

// A dynamic loop starts as a static one, so that a thread's iterations are
// neighbours and share its caches. A thread that runs out then helps a few
// others. Each takes a fraction of what is left, which keeps chunks few.
enum { kMostHelped = 7, kChunksAhead = 16 };

// Takes a chunk from the share of `owner`, if any is left.
static bool Take(Share* share, long owner, long threads) {
  const long begin = ShareBegin(worker->count, owner, threads);
  const long end = ShareBegin(worker->count, owner + 1, threads);
  long* position = &worker->cursors[owner].position;
  long seen = __atomic_load_n(position, __ATOMIC_RELAXED);
  long next;
  do {
    share->lower =
        seen - worker->origin > begin ? seen - worker->origin : begin;
    const long left = end - share->lower;
    if (left <= 0) return false;
    const long size = left / kChunksAhead;
    next =
        share->lower + Min(left, size > worker->chunk ? size : worker->chunk);
  } while (!__atomic_compare_exchange_n(position, &seen, worker->origin + next,
                                        true, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
  share->upper = next - 1;
  share->last = next == worker->count;
  return true;
}

// A team of one, which may have no Worker, gets its whole loop in the call that
// comes right after the start. This is that loop's count.
static _Thread_local long unshared_count;

static void StartDynamicLoop(long count, long chunk) {
  if (omp_get_num_threads() == 1) {
    unshared_count = count;
  } else {
    *worker =
        (Worker){worker->cursors, worker->origin + worker->count, count, chunk};
  }
}

// Gives this thread its next chunk of a dynamic loop, if any is left.
static bool DynamicShare(Share* share) {
  const long threads = omp_get_num_threads();
  if (threads == 1) {
    *share = (Share){0, unshared_count - 1, 1, true};
    unshared_count = 0;
    return share->upper >= 0;
  }
  while (worker->emptied < Min(threads, 1 + kMostHelped)) {
    const long owner = (omp_get_thread_num() + worker->emptied) % threads;
    if (!Take(share, owner, threads)) {
      ++worker->emptied;
    } else if (share->last) {
      // `lastprivate` takes its value from that thread's last chunk.
      worker->held = worker->count - share->lower;
    } else {
      return true;
    }
  }
  *share = (Share){worker->count - worker->held, worker->count - 1, 1, true};
  worker->held = 0;
  return share->lower <= share->upper;
}

#define STORE(share)      \
  *last = (share).last;   \
  *lower = (share).lower; \
  *upper = (share).upper; \
  *stride = (share).stride

// The entry points for loops whose counter has type T.
#define LOOP_ENTRY_POINTS(suffix, T)                                      \
  void __kmpc_for_static_init_##suffix(CALLER, int32_t schedule,          \
                                       int32_t* last, T* lower, T* upper, \
                                       T* stride, T step, T chunk) {      \
    const Share share = StaticShare(schedule, (long)*upper + 1, chunk);   \
    STORE(share);                                                         \
  }                                                                       \
                                                                          \
  void __kmpc_dispatch_init_##suffix(CALLER, int32_t schedule, T lower,   \
                                     T upper, T step, T chunk) {          \
    StartDynamicLoop((long)upper + 1, chunk);                             \
  }                                                                       \
                                                                          \
  int32_t __kmpc_dispatch_next_##suffix(CALLER, int32_t* last, T* lower,  \
                                        T* upper, T* stride) {            \
    Share share = {.stride = 1};                                          \
    if (!DynamicShare(&share)) return 0;                                  \
    STORE(share);                                                         \
    return 1;                                                             \
  }

LOOP_ENTRY_POINTS(4, int32_t)
LOOP_ENTRY_POINTS(4u, uint32_t)
LOOP_ENTRY_POINTS(8, int64_t)
LOOP_ENTRY_POINTS(8u, uint64_t)

void __kmpc_for_static_fini(CALLER) {}
void __kmpc_dispatch_deinit(CALLER) {}

// Synchronization. Clang emits each implicit barrier as a call of its own.

void __kmpc_barrier(CALLER) { GOMP_barrier(); }

int32_t __kmpc_single(CALLER) { return GOMP_single_start(); }
void __kmpc_end_single(CALLER) {}

int32_t __kmpc_masked(CALLER, int32_t filter) {
  return omp_get_thread_num() == filter;
}
void __kmpc_end_masked(CALLER) {}

int32_t __kmpc_master(CALLER) { return omp_get_thread_num() == 0; }
void __kmpc_end_master(CALLER) {}
