// Runs the regions of a user's file. See splice.h.

typedef struct pl_call {
  const pl_span* inputs;
  const int64_t* symbols;
  char* arena;
} pl_call;

// Runs `program`, unless the source's own loops have to. They do if memory is
// short, and if a floating-point exception would trap, since only they stop at
// the right place. For `may_rerun`, see CallContract::may_mix_errors.
static inline bool pl_launch(const pl_program* program, pl_call call,
                             int64_t arena_bytes, int32_t threads, bool borrows,
                             bool may_rerun) {
  const uint32_t mode = pl_mode();
  if (mode != pl_without_traps(mode) || pl_breaks_strictness()) return false;
  const bool is_small = arena_bytes <= 4096;
  const bool watches_errno = may_rerun || !is_small;
  const int error = watches_errno ? *pl_errno() : 0;
  char small[4096 + 64];
  void* memory =
      is_small ? small : __builtin_malloc((uint64_t)arena_bytes + 64);
  call.arena = pl_at(memory, (int64_t)(-(uint64_t)memory % 64));
  // Compilers take it that malloc leaves errno alone. And the caller may know
  // the same memory by other types, such as long long.
  __asm__ volatile("" : : "r"(call.inputs) : "memory");
  if (watches_errno) *pl_errno() = 0;
  if (may_rerun) pl_set_mode(mode & ~(uint32_t)(PL_INVALID | PL_OUT_OF_RANGE));
  bool is_done = memory && pl_lead(program, &call, threads, borrows);
  __asm__ volatile("" : : "r"(call.inputs) : "memory");
  if (may_rerun) {
    const uint32_t raised = pl_mode();
    pl_set_mode(raised | mode);
    if (*pl_errno() && raised & PL_INVALID && raised & PL_OUT_OF_RANGE) {
      is_done = false;
    }
  }
  if (watches_errno && *pl_errno() == 0) *pl_errno() = error;
  if (memory != small) __builtin_free(memory);
  return is_done;
}

// Stores a scalar only if the region has changed it.
static inline void pl_write_back(void* to, const void* before,
                                 const void* after, int bytes) {
  if (__builtin_memcmp(before, after, bytes))
    __builtin_memcpy(to, after, bytes);
}
