// The tensor cores' instructions, from sm_80 on.

#ifdef __CUDACC__

// A lane's two halves of each of four 8x8 squares.
struct pl_squares {
  uint32_t words[4];
};

#define PL_LOAD_SQUARES(modifier)                                              \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier                        \
               ".shared.b16 {%0, %1, %2, %3}, [%4];"                           \
               : "=r"(squares.words[0]), "=r"(squares.words[1]),               \
                 "=r"(squares.words[2]), "=r"(squares.words[3])                \
               : "r"((uint32_t)__cvta_generic_to_shared(line))                 \
               : "memory")

template <bool kTransposed>
static __device__ __forceinline__ pl_squares
pl_load_squares(const uint16_t* line) {
  pl_squares squares;
  if (kTransposed) {
    PL_LOAD_SQUARES(".trans");
  } else {
    PL_LOAD_SQUARES("");
  }
  return squares;
}

#define PL_DEFINE_MMA(type)                                                  \
  static __device__ __forceinline__ void pl_mma_##type(                      \
      float& c0, float& c1, float& c2, float& c3, const pl_squares& a,       \
      const uint32_t* b) {                                                   \
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32." #type "." #type    \
                 ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "       \
                 "{%0, %1, %2, %3};"                                         \
                 : "+f"(c0), "+f"(c1), "+f"(c2), "+f"(c3)                    \
                 : "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]),        \
                   "r"(a.words[3]), "r"(b[0]), "r"(b[1]));                   \
  }

PL_DEFINE_MMA(f16)
PL_DEFINE_MMA(bf16)

#endif
