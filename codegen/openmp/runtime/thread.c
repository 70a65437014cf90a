// What a team needs from Linux and the CPU.
//
// It may stand in front of a user's own headers, so it includes none, and
// declares libc's functions under names of its own. System calls are direct:
// they leave errno alone, and are no cancellation points.

typedef struct pl_signals {
  uint64_t bits[16];
} pl_signals;

int* pl_errno(void) __asm__("__errno_location");
char* pl_getenv(const char* name) __asm__("getenv");
int pl_create_thread(uint64_t* handle, const void* attributes,
                     void* (*start)(void*),
                     void* argument) __asm__("pthread_create");
int pl_join_thread(uint64_t handle, void** result) __asm__("pthread_join");
int pl_set_cancel_state(int state, int* old) __asm__("pthread_setcancelstate");
int pl_mask_signals(int how, const pl_signals* set,
                    pl_signals* old) __asm__("pthread_sigmask");

// These are null unless the program has an OpenMP runtime.
#define PL_WEAK(name) __attribute__((weakref(name))) static
PL_WEAK("omp_get_max_threads") int pl_omp_max_threads(void);
PL_WEAK("omp_get_num_threads") int pl_omp_threads(void);
PL_WEAK("omp_get_thread_num") int pl_omp_thread(void);
PL_WEAK("omp_in_parallel") int pl_omp_in_parallel(void);
PL_WEAK("omp_get_num_places") int pl_omp_places(void);
PL_WEAK("omp_get_place_num_procs") int pl_omp_place_size(int place);
PL_WEAK("omp_get_place_proc_ids") void pl_omp_place(int place, int* cpus);
PL_WEAK("GOMP_parallel")
void pl_omp_parallel(void (*body)(void*), void* data, unsigned threads,
                     unsigned flags);

// glibc runs such a routine when longjmp or a cancellation leaves its frame.
typedef struct pl_cleanup {
  void* words[4];
} pl_cleanup;
PL_WEAK("_pthread_cleanup_push")
void pl_push_cleanup(pl_cleanup* cleanup, void (*routine)(void*), void* data);
PL_WEAK("_pthread_cleanup_pop")
void pl_pop_cleanup(pl_cleanup* cleanup, int runs);

#ifdef __aarch64__
enum {
  PL_SYS_FUTEX = 98,
  PL_SYS_SET_AFFINITY = 122,
  PL_SYS_GET_AFFINITY = 123,
  PL_SYS_YIELD = 124,
  PL_SYS_GETPID = 172,
  PL_SYS_MUNMAP = 215,
  PL_SYS_MMAP = 222
};

PL_ANY_CPU static int64_t pl_system(int64_t number, int64_t a, int64_t b,
                                    int64_t c, int64_t d) {
  register int64_t x8 __asm__("x8") = number, x0 __asm__("x0") = a,
                      x1 __asm__("x1") = b, x2 __asm__("x2") = c,
                      x3 __asm__("x3") = d, x4 __asm__("x4") = -1,
                      x5 __asm__("x5") = 0;
  __asm__ volatile("svc 0"
                   : "+r"(x0)
                   : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
                   : "memory");
  return x0;
}

static inline void pl_pause(void) { __asm__ volatile("isb"); }

// Only C regions report exceptions, and there are none for this CPU.
enum { PL_EXCEPTIONS = 0 };

// The floating-point mode: rounding, flushing, traps and exceptions.
static inline uint32_t pl_mode(void) {
  uint64_t mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
  return (uint32_t)mode;
}

static inline void pl_load_mode(uint32_t mode) {
  __asm__ volatile("msr fpcr, %0" : : "r"((uint64_t)mode) : "memory");
}

static inline uint32_t pl_without_traps(uint32_t mode) {
  return mode & ~0x9f00u;
}
#else
enum {
  PL_SYS_MMAP = 9,
  PL_SYS_MUNMAP = 11,
  PL_SYS_YIELD = 24,
  PL_SYS_GETPID = 39,
  PL_SYS_FUTEX = 202,
  PL_SYS_SET_AFFINITY = 203,
  PL_SYS_GET_AFFINITY = 204
};

PL_ANY_CPU static int64_t pl_system(int64_t number, int64_t a, int64_t b,
                                    int64_t c, int64_t d) {
  register int64_t r10 __asm__("r10") = d, r8 __asm__("r8") = -1,
                       r9 __asm__("r9") = 0;
  __asm__ volatile("syscall"
                   : "+a"(number)
                   : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9)
                   : "rcx", "r11", "memory");
  return number;
}

static inline void pl_pause(void) { __asm__ volatile("pause"); }

enum { PL_INVALID = 0x01, PL_OUT_OF_RANGE = 0x1c, PL_EXCEPTIONS = 0x3f };

// The floating-point mode: rounding, flushing, traps and exceptions.
static inline uint32_t pl_mode(void) {
  uint32_t mode;
  __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory");
  return mode;
}

static inline void pl_load_mode(uint32_t mode) {
  __asm__ volatile("ldmxcsr %0" : : "m"(mode) : "memory");
}

static inline uint32_t pl_without_traps(uint32_t mode) { return mode | 0x1f80; }
#endif

// Loading a mode stalls the CPU, even the one that it has.
static inline void pl_set_mode(uint32_t mode) {
  if (pl_mode() != mode) pl_load_mode(mode);
}

// Zeros, or null.
static void* pl_map(int64_t bytes) {
  enum { kReadWrite = 3, kPrivateAnonymous = 0x22 };
  const int64_t address =
      pl_system(PL_SYS_MMAP, 0, bytes, kReadWrite, kPrivateAnonymous);
  return address < 0 ? 0 : (void*)address;
}

PL_ANY_CPU static void pl_unmap(void* memory, int64_t bytes) {
  if (memory) pl_system(PL_SYS_MUNMAP, (int64_t)memory, bytes, 0, 0);
}

// Sleeps while `*word` is `value`. False if a limit of seconds has run out.
static bool pl_sleep(int32_t* word, int32_t value, int64_t seconds) {
  enum { kWait = 128, kTimedOut = -110 };
  const int64_t limit[2] = {seconds, 0};
  return pl_system(PL_SYS_FUTEX, (int64_t)word, kWait, value,
                   seconds > 0 ? (int64_t)limit : 0) != kTimedOut;
}

PL_ANY_CPU static void pl_end_sleep(int32_t* word) {
  enum { kWake = 129 };
  pl_system(PL_SYS_FUTEX, (int64_t)word, kWake, 1, 0);
}

// Blocks all but those that a thread raises by its own bad accesses. Returns
// the mask from before.
static pl_signals pl_block_signals(void) {
  enum { kBlock = 0, kBus = 1 << 6, kSegv = 1 << 10 };
  const pl_signals blocked = {{~(uint64_t)(kBus | kSegv)}};
  pl_signals before;
  pl_mask_signals(kBlock, &blocked, &before);
  return before;
}

static void pl_restore_signals(const pl_signals* mask) {
  enum { kSet = 2 };
  pl_mask_signals(kSet, mask, 0);
}

PL_ANY_CPU static void pl_await_thread(uint64_t handle) {
  enum { kDisable = 1 };
  int state;
  pl_set_cancel_state(kDisable, &state);
  pl_join_thread(handle, 0);
  pl_set_cancel_state(state, &state);
}

enum { PL_MOST_CPUS = 2048 };

// OpenMP's number: its runtime's, or OMP_NUM_THREADS, or else that of the CPUs
// that this thread may use.
static int32_t pl_default_threads(void) {
  if (pl_omp_max_threads) return pl_omp_max_threads();
  const char* text = pl_getenv("OMP_NUM_THREADS");
  int32_t count = 0;
  while (text && *text == ' ') ++text;
  for (; text && *text >= '0' && *text <= '9' && count < PL_MOST_CPUS; ++text) {
    count = 10 * count + (*text - '0');
  }
  if (count > 0) return count;
  uint8_t cpus[PL_MOST_CPUS / 8] = {0};
  pl_system(PL_SYS_GET_AFFINITY, 0, sizeof cpus, (int64_t)cpus, 0);
  for (int i = 0; i < PL_MOST_CPUS; ++i) count += cpus[i / 8] >> i % 8 & 1;
  return count > 0 ? count : 1;
}

// An OpenMP runtime that binds threads has tied this one's creator to one
// place. It moves to the place that the runtime's own `thread` would have.
static void pl_move_to_place(int32_t thread) {
  const int places = pl_omp_places ? pl_omp_places() : 0;
  const int size = places > 0 ? pl_omp_place_size(thread % places) : 0;
  if (size == 0 || size > PL_MOST_CPUS) return;
  int members[PL_MOST_CPUS];
  uint8_t cpus[PL_MOST_CPUS / 8] = {0};
  pl_omp_place(thread % places, members);
  for (int i = 0; i < size; ++i) {
    if (members[i] < PL_MOST_CPUS) cpus[members[i] / 8] |= 1 << members[i] % 8;
  }
  pl_system(PL_SYS_SET_AFFINITY, 0, sizeof cpus, (int64_t)cpus, 0);
}
