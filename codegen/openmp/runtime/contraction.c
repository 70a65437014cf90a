// Whether strict code is contracted here all the same. Under
// -ffp-contract=fast, Clang ignores the pragmas that forbid it, and no macro
// says so.
static inline bool pl_breaks_strictness(void) {
#if defined(PL_STRICT) && defined(__clang__)
  static const volatile float factor = 1 + 0x1p-13f;
  const uint32_t mode = pl_mode();
  pl_set_mode(pl_without_traps(mode));
  const volatile float square = factor * factor;
  const volatile float error = factor * factor - square;
  pl_set_mode(mode);
  return error != 0;
#else
  return false;
#endif
}
