// What the routines in a user's file share. See splice.h.

// The memory of one argument.
typedef struct pl_span {
  char* data;
  int64_t bytes;
  bool written;
} pl_span;

typedef struct pl_call {
  const pl_span* inputs;
  const int64_t* symbols;
  char* arena;
  bool parallel;
} pl_call;

// Arithmetic on sizes, which clears `ok` if it overflows.
static inline int64_t pl_plus(int64_t a, int64_t b, bool* ok) {
  if (__builtin_add_overflow(a, b, &a)) *ok = false;
  return a;
}

static inline int64_t pl_times(int64_t a, int64_t b, bool* ok) {
  if (__builtin_mul_overflow(a, b, &a)) *ok = false;
  return a;
}

// Without arithmetic on pointers, which may be null where a loop is empty.
static inline char* pl_at(const void* address, int64_t offset) {
  return (char*)((uint64_t)address + (uint64_t)offset);
}

static inline bool pl_overlap(const pl_span* a, const pl_span* b) {
  const uint64_t distance = (uint64_t)b->data - (uint64_t)a->data;
  return a->bytes > 0 && b->bytes > 0 &&
         (distance < (uint64_t)a->bytes || -distance < (uint64_t)b->bytes);
}

// Runs `execute`, unless a written span overlaps another or memory is short.
static inline bool pl_launch(void (*execute)(const pl_call*), pl_call call,
                             int spans, int64_t arena_bytes) {
  for (int i = 0; i < spans; ++i) {
    for (int j = 0; call.inputs[i].written && j < spans; ++j) {
      if (i != j && pl_overlap(&call.inputs[i], &call.inputs[j])) return false;
    }
  }
  const bool is_small = arena_bytes <= 4096;
  void* memory = is_small ? __builtin_alloca(4096 + 64)
                          : __builtin_malloc((uint64_t)arena_bytes + 64);
  if (!memory) return false;
  call.arena = pl_at(memory, (int64_t)(-(uint64_t)memory % 64));
  // The caller may know the same memory by other types, such as long long.
  __asm__ volatile("" : : "r"(call.inputs) : "memory");
  execute(&call);
  __asm__ volatile("" : : "r"(call.inputs) : "memory");
  if (!is_small) __builtin_free(memory);
  return true;
}
