// What tensor_cores.cuh and copies.cuh in codegen/cuda/runtime have in PTX,
// after the figures of its manual. It follows device.inc.

#define __cvta_generic_to_shared polyloom::emulator::SharedAddress

// ldmatrix and mma.sync

struct pl_squares {
  unsigned words[4];
};

template <bool kTransposed>
pl_squares pl_load_squares(const void* line) {
  struct alignas(16) Line {
    unsigned long quarters[2];
  };
  const Line own = *static_cast<const Line*>(line);
  const int lane = polyloom::emulator::Lane();
  const auto element = [&](int source, int index) {
    const unsigned long low = __shfl_sync(~0u, own.quarters[0], source);
    const unsigned long high = __shfl_sync(~0u, own.quarters[1], source);
    return unsigned((index < 4 ? low : high) >> index % 4 * 16 & 0xffff);
  };
  pl_squares squares = {};
  for (int square = 0; square < 4; ++square) {
    for (int half = 0; half < 2; ++half) {
      const int row = lane / 4, column = lane % 4 * 2 + half;
      squares.words[square] |= (kTransposed ? element(8 * square + column, row)
                                            : element(8 * square + row, column))
                               << 16 * half;
    }
  }
  return squares;
}

// To the nearest, and ties away from zero. Infinities and NaNs stay.
inline pl_squares pl_round_to_tf32(pl_squares x) {
  for (unsigned& word : x.words) {
    if ((word & 0x7f800000) != 0x7f800000) word += 0x1000;
  }
  return x;
}

struct pl_tf32 {
  unsigned bits;
  UNCHECKED operator float() const {
    return __builtin_bit_cast(float, bits & ~0x1fffu);
  }
};

// The terms of one row or column that a lane holds in two of its words.
template <typename Part>
struct pl_terms {
  static constexpr int kCount = 8 / sizeof(Part);
  Part values[kCount];

  UNCHECKED static pl_terms Of(unsigned early, unsigned late, int lane) {
    return __builtin_bit_cast(
        pl_terms, __shfl_sync(~0u, early | (unsigned long)late << 32, lane));
  }
};

template <typename Part, typename Sum>
UNCHECKED void pl_mma(Sum* upper, Sum* lower, const pl_squares& a,
                      const unsigned* b) {
  using Terms = pl_terms<Part>;
  const int lane = polyloom::emulator::Lane();
  for (int part = 0; part < 4; ++part) {
    const Terms high = Terms::Of(a.words[0], a.words[2], lane / 4 * 4 + part);
    const Terms low = Terms::Of(a.words[1], a.words[3], lane / 4 * 4 + part);
    for (int j = 0; j < 2; ++j) {
      const Terms column = Terms::Of(b[0], b[1], lane % 4 * 8 + 4 * j + part);
      for (int k = 0; k < Terms::kCount; ++k) {
        upper[j] += Sum(high.values[k]) * Sum(column.values[k]);
        lower[j] += Sum(low.values[k]) * Sum(column.values[k]);
      }
    }
  }
}

#define pl_mma_f16 pl_mma<_Float16>
#define pl_mma_bf16 pl_mma<__bf16>
#define pl_mma_tf32 pl_mma<pl_tf32>
#define pl_mma_s8 pl_mma<signed char>

// wgmma

inline void pl_take_rows(polyloom::emulator::GroupProduct& product,
                         unsigned long descriptor) {
  product.descriptors[0] = descriptor;
}

UNCHECKED inline void pl_take_rows(polyloom::emulator::GroupProduct& product,
                                   const pl_squares& a) {
  product.has_rows = true;
  for (int row = 0; row < 2; ++row) {
    for (int part = 0; part < 4; ++part) {
      const auto terms = pl_terms<unsigned short>::Of(
          a.words[row], a.words[row + 2],
          polyloom::emulator::Lane() / 4 * 4 + part);
      for (int k = 0; k < 4; ++k) {
        product.rows[row][k / 2 * 8 + part * 2 + k % 2] = terms.values[k];
      }
    }
  }
}

#define DEFINE_WGMMA(type, is_bfloat16)                                       \
  template <int kWidth, int kRowsTransposed, int kColumnsTransposed,          \
            typename Rows>                                                    \
  UNCHECKED void pl_wgmma_##type(float* upper, float* lower, Rows a,          \
                                 unsigned long b) {                           \
    polyloom::emulator::GroupProduct product = {                              \
        {upper, lower}, kWidth, is_bfloat16,                                  \
        {kRowsTransposed, kColumnsTransposed}, {0, b}};                       \
    pl_take_rows(product, a);                                                 \
    polyloom::emulator::StartProduct(product);                                \
  }
DEFINE_WGMMA(f16, false)
DEFINE_WGMMA(bf16, true)
#undef DEFINE_WGMMA

#define pl_pin(registers)
#define pl_begin_products polyloom::emulator::BeginProducts
#define pl_end_products polyloom::emulator::EndProducts

template <int kRunning>
void pl_wait_for_products() {
  polyloom::emulator::WaitForProducts(kRunning);
}

// cp.async, mbarrier and the copy engine

template <typename T>
void pl_copy_chunk(T* to, const T* from, long index, bool exists) {
  polyloom::emulator::StartCopy(to, exists ? from + index : nullptr);
}

template <int kGroupsLeft>
void pl_wait_for_copies() {
  polyloom::emulator::WaitForCopies(kGroupsLeft);
}

#define pl_fence_shared polyloom::emulator::FenceShared
#define pl_init_barrier polyloom::emulator::InitBarrier
#define pl_arrive polyloom::emulator::Arrive
#define pl_expect_bytes polyloom::emulator::ExpectBytes
#define pl_wait_for_phase polyloom::emulator::WaitForPhase

template <typename... Coordinates>
void pl_copy_box(void* to, const void* map, const void* barrier,
                 Coordinates... corner) {
  const int at[] = {int(corner)...};
  polyloom::emulator::StartBoxCopy(to, map, barrier, at, sizeof...(corner));
}

#undef UNCHECKED
