// The tensor cores' instructions: mma.sync from sm_80 on, and wgmma on sm_90a.

static __device__ __forceinline__ uint32_t pl_word(const uint16_t* halves) {
  return halves[0] | (uint32_t)halves[1] << 16;
}

// A descriptor of wgmma. Groups of 8 lines follow each other. Where the lines
// run along the rows or columns, they go on after `next_lines` bytes.
template <int kLineBytes>
static __device__ __forceinline__ uint64_t pl_describe(const void* start,
                                                       int next_lines) {
  const uint64_t swizzle = kLineBytes == 128 ? 1 : kLineBytes == 64 ? 2 : 3;
  return ((uint32_t)__cvta_generic_to_shared(start) & 0x3ffff) >> 4 |
         (uint32_t)next_lines >> 4 << 16 |
         (uint64_t)(8 * kLineBytes >> 4) << 32 | swizzle << 62;
}

#ifdef __CUDACC__

// A lane's word of each of four squares, which have 8 lines of 16 bytes.
struct pl_squares {
  uint32_t words[4];
};

#define PL_WORDS(a) \
  "r"(a.words[0]), "r"(a.words[1]), "r"(a.words[2]), "r"(a.words[3])

#define PL_LOAD_SQUARES(modifier)                               \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4" modifier         \
               ".shared.b16 {%0, %1, %2, %3}, [%4];"            \
               : "=r"(squares.words[0]), "=r"(squares.words[1]), \
                 "=r"(squares.words[2]), "=r"(squares.words[3]) \
               : "r"((uint32_t)__cvta_generic_to_shared(line))  \
               : "memory")

template <bool kTransposed>
static __device__ __forceinline__ pl_squares pl_load_squares(const void* line) {
  pl_squares squares;
  if (kTransposed) {
    PL_LOAD_SQUARES(".trans");
  } else {
    PL_LOAD_SQUARES("");
  }
  return squares;
}

// The instruction itself would truncate, which biases every sum.
static __device__ __forceinline__ pl_squares pl_round_to_tf32(pl_squares x) {
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm("cvt.rna.tf32.f32 %0, %1;"
        : "=r"(x.words[i])
        : "f"(__uint_as_float(x.words[i])));
  }
  return x;
}

#define PL_DEFINE_MMA(type, shape, Sum, sum, constraint)                      \
  static __device__ __forceinline__ void pl_mma_##type(                       \
      Sum* upper, Sum* lower, const pl_squares& a, const uint32_t* b) {       \
    asm volatile("mma.sync.aligned." shape ".row.col." sum "." #type "." #type \
                 "." sum " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "    \
                 "{%0, %1, %2, %3};"                                          \
                 : constraint(upper[0]), constraint(upper[1]),                \
                   constraint(lower[0]), constraint(lower[1])                 \
                 : PL_WORDS(a), "r"(b[0]), "r"(b[1]));                        \
  }

PL_DEFINE_MMA(f16, "m16n8k16", float, "f32", "+f")
PL_DEFINE_MMA(bf16, "m16n8k16", float, "f32", "+f")
PL_DEFINE_MMA(tf32, "m16n8k8", float, "f32", "+f")
PL_DEFINE_MMA(s8, "m16n8k32", int32_t, "s32", "+r")

// Those that a kernel uses are defined before it.
#define PL_DECLARE_WGMMA(type)                                              \
  template <int kColumns, int kRowsTransposed, int kColumnsTransposed,      \
            typename Rows>                                                  \
  __device__ __forceinline__ void pl_wgmma_##type(float* upper, float* lower, \
                                                  Rows a, uint64_t b);

PL_DECLARE_WGMMA(f16)
PL_DECLARE_WGMMA(bf16)

// Keeps the compiler from moving a use of these registers across this point.
template <int kCount>
static __device__ __forceinline__ void pl_pin(float (&values)[kCount]) {
#pragma unroll
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(values[i])::"memory");
}

// ptxas 13.0 takes an operand's registers for dead after wgmma, even where the
// next turn of a loop needs them. So wgmma gets copies, which are made with a
// zero that ptxas can neither know nor read before the loop.
static __device__ __forceinline__ void pl_pin(uint32_t (&words)[4]) {
  uint32_t zero;
  asm volatile("{.reg .u32 r; mov.u32 r, %%smid; shr.u32 %0, r, 24;}"
               : "=r"(zero));
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    asm volatile("xor.b32 %0, %0, %1;" : "+r"(words[i]) : "r"(zero) : "memory");
  }
}

#define pl_begin_products() asm volatile("wgmma.fence.sync.aligned;" ::: "memory")
#define pl_end_products() \
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory")

template <int kRunning>
static __device__ __forceinline__ void pl_wait_for_products() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kRunning) : "memory");
}

#endif
