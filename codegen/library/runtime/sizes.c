// Arithmetic on sizes, which clears `ok` if it overflows.

__attribute__((unused)) static inline int64_t pl_plus(int64_t a, int64_t b,
                                                      bool* ok) {
  *ok &= !__builtin_add_overflow(a, b, &a);
  return a;
}

__attribute__((unused)) static inline int64_t pl_times(int64_t a, int64_t b,
                                                       bool* ok) {
  *ok &= !__builtin_mul_overflow(a, b, &a);
  return a;
}
