// What the routines in a user's file share. See routine.h.

// The memory of one argument.
typedef struct pl_span {
  char* data;
  int64_t bytes;
  bool written;
} pl_span;

// Without arithmetic on pointers, which may be null where a loop is empty.
static inline char* pl_at(const void* address, int64_t offset) {
  return (char*)((uint64_t)address + (uint64_t)offset);
}

static inline bool pl_overlap(const pl_span* a, const pl_span* b) {
  const uint64_t distance = (uint64_t)b->data - (uint64_t)a->data;
  return a->bytes > 0 && b->bytes > 0 &&
         (distance < (uint64_t)a->bytes || -distance < (uint64_t)b->bytes);
}

// Whether no span that is written overlaps another.
static inline bool pl_are_apart(const pl_span* spans, int count) {
  for (int i = 0; i < count; ++i) {
    for (int j = 0; spans[i].written && j < count; ++j) {
      if (i != j && pl_overlap(&spans[i], &spans[j])) return false;
    }
  }
  return true;
}
