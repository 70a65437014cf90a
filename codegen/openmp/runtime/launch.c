// Runs the regions of a user's file. See splice.h.

typedef struct pl_call {
  const pl_span* inputs;
  const int64_t* symbols;
  char* arena;
  bool parallel;
} pl_call;

// Runs `execute`, unless memory is short.
static inline bool pl_launch(void (*execute)(const pl_call*), pl_call call,
                             int64_t arena_bytes) {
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
