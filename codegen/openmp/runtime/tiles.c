// Intel's AMX: eight registers of 16 x 16 words. A kernel that cannot open them
// multiplies in vectors instead.

#if defined(__AMX_BF16__) && defined(__AMX_INT8__)
// `stride` is in bytes.
#define PL_LOAD_TILE(tile, first, stride)                          \
  __asm__ volatile("tileloadd (%0,%1,1), %%tmm" #tile::"r"(first), \
                   "r"((int64_t)(stride))                          \
                   : "memory")
#define PL_STORE_TILE(tile, first, stride)                              \
  __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,1)" ::"r"(first), \
                   "r"((int64_t)(stride))                               \
                   : "memory")
#define PL_MULTIPLY_TILES(instruction, sums, rows, columns)       \
  __asm__ volatile(#instruction " %%tmm" #columns ", %%tmm" #rows \
                                ", %%tmm" #sums::)
#define PL_CLOSE_TILES() __asm__ volatile("tilerelease" ::)

long pl_ask_linux(long number, ...) __asm__("syscall");

static inline void pl_configure_tiles(void) {
  static const struct {
    uint8_t palette, unused[15];
    uint16_t bytes[16];
    uint8_t rows[16];
  } kShapes = {1,
               {0},
               {64, 64, 64, 64, 64, 64, 64, 64},
               {16, 16, 16, 16, 16, 16, 16, 16}};
  __asm__ volatile("ldtilecfg %0" ::"m"(kShapes));
}

// Compares the instructions with their meaning, on small whole numbers.
__attribute__((noinline)) static bool pl_tiles_are_right(void) {
  enum { kSide = 16, kWords = kSide * kSide, kStride = 4 * kSide };
  int8_t bytes[4 * kWords];
  uint16_t halves[2 * kWords];
  for (int i = 0; i < 4 * kWords; ++i) {
    bytes[i] = (int8_t)(i * i % 251 - 125);
    const union {
      float real;
      uint32_t bits;
    } number = {bytes[i]};
    if (i < 2 * kWords) halves[i] = (uint16_t)(number.bits >> 16);
  }
  int32_t mixed[2][kWords] = {{0}};
  float real[kWords] = {0};
  pl_configure_tiles();
  PL_LOAD_TILE(0, mixed[0], kStride);
  PL_LOAD_TILE(1, mixed[1], kStride);
  PL_LOAD_TILE(2, real, kStride);
  PL_LOAD_TILE(4, bytes, kStride);
  PL_LOAD_TILE(5, halves, kStride);
  PL_LOAD_TILE(6, bytes, kStride);
  PL_LOAD_TILE(7, halves, kStride);
  PL_MULTIPLY_TILES(tdpbusd, 0, 4, 6);
  PL_MULTIPLY_TILES(tdpbsud, 1, 4, 6);
  PL_MULTIPLY_TILES(tdpbf16ps, 2, 5, 7);
  PL_STORE_TILE(0, mixed[0], kStride);
  PL_STORE_TILE(1, mixed[1], kStride);
  PL_STORE_TILE(2, real, kStride);
  PL_CLOSE_TILES();
  for (int i = 0; i < kWords; ++i) {
    int32_t sums[3] = {0};
    for (int k = 0; k < kSide; ++k) {
      const int a = i / kSide * kSide + k, b = k * kSide + i % kSide;
      for (int part = 0; part < 4; ++part) {
        sums[0] += (uint8_t)bytes[4 * a + part] * bytes[4 * b + part];
        sums[1] += bytes[4 * a + part] * (uint8_t)bytes[4 * b + part];
        if (part < 2) sums[2] += bytes[2 * a + part] * bytes[2 * b + part];
      }
    }
    if (mixed[0][i] != sums[0] || mixed[1][i] != sums[1] ||
        real[i] != (float)sums[2]) {
      return false;
    }
  }
  return true;
}

// Other libraries on this thread may have left other shapes.
static inline bool pl_open_tiles(void) {
  enum { kArchPrctl = 158, kRequestState = 0x1023, kTileData = 18 };
  static int known;  // 1 or -1, once any thread has found out.
  int verdict = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (verdict == 0) {
    const bool is_granted =
        pl_ask_linux(kArchPrctl, (long)kRequestState, (long)kTileData) == 0;
    verdict = is_granted && pl_tiles_are_right() ? 1 : -1;
    __atomic_store_n(&known, verdict, __ATOMIC_RELAXED);
  }
  if (verdict > 0) pl_configure_tiles();
  return verdict > 0;
}
#else
#define PL_LOAD_TILE(...) (void)0
#define PL_STORE_TILE(...) (void)0
#define PL_MULTIPLY_TILES(...) (void)0
#define PL_CLOSE_TILES() (void)0
#define pl_open_tiles() false
#endif
