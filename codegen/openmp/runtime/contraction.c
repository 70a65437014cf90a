// Whether a multiply-add is contracted here. Under -ffp-contract=fast, Clang
// ignores the pragmas that forbid it, and no macro says so.
static inline bool pl_contracts(void) {
  static const volatile float factor = 1 + 0x1p-13f, square = 1 + 0x1p-12f;
  return factor * factor - square != 0;
}
