// Arithmetic on sizes, which clears `ok` if it overflows. It is volatile, or
// LLVM would take seconds over the one long chain of tests that it sees.

__attribute__((unused)) static inline int64_t pl_plus(int64_t a, int64_t b,
                                                      volatile bool* ok) {
  if (__builtin_expect(__builtin_add_overflow(a, b, &a), 0)) *ok = false;
  return a;
}

__attribute__((unused)) static inline int64_t pl_times(int64_t a, int64_t b,
                                                       volatile bool* ok) {
  if (__builtin_expect(__builtin_mul_overflow(a, b, &a), 0)) *ok = false;
  return a;
}
