// Refuses the flags and the systems under which no generated code is right.

#if !defined(__linux__) || !defined(__LP64__)
#error "generated code needs 64-bit Linux"
#endif

#if __FLT_EVAL_METHOD__ != 0 && __FLT_EVAL_METHOD__ != 16
#error "generated code cannot be compiled with -mfpmath=387"
#endif

__extension__ _Static_assert(
    sizeof 1.0 == 8,
    "generated code cannot be compiled with -fsingle-precision-constant");

typedef struct pl_padded {
  char first;
  long second;
} pl_padded;
__extension__ _Static_assert(
    sizeof(pl_padded) == 16,
    "generated code cannot be compiled with -fpack-struct");
