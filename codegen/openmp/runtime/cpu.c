// Whether this CPU has the features that the library was compiled with.

// The compiler defines `macro` as 1 if it may use the feature.
#define PL_TEXT(macro) #macro
#define PL_FEATURE(name, macro, ...) \
  {name, sizeof PL_TEXT(macro) == 2, __VA_ARGS__}

// Each table has those that a compiler uses without being asked to.
#ifdef __aarch64__
unsigned long getauxval(unsigned long type);
enum { PL_HWCAP = 16, PL_HWCAP2 = 26 };

static const struct pl_feature {
  const char* name;
  bool used;
  uint32_t word, bit;
} pl_features[] = {
    PL_FEATURE("neon", __ARM_NEON, PL_HWCAP, 1),
    PL_FEATURE("lse", __ARM_FEATURE_ATOMICS, PL_HWCAP, 8),
    PL_FEATURE("rdm", __ARM_FEATURE_QRDMX, PL_HWCAP, 12),
    PL_FEATURE("fcma", __ARM_FEATURE_COMPLEX, PL_HWCAP, 14),
    PL_FEATURE("rcpc", __ARM_FEATURE_RCPC, PL_HWCAP, 15),
    PL_FEATURE("sha3", __ARM_FEATURE_SHA3, PL_HWCAP, 17),
    PL_FEATURE("dotprod", __ARM_FEATURE_DOTPROD, PL_HWCAP, 20),
    PL_FEATURE("sve", __ARM_FEATURE_SVE, PL_HWCAP, 22),
    PL_FEATURE("sve2", __ARM_FEATURE_SVE2, PL_HWCAP2, 1),
    PL_FEATURE("i8mm", __ARM_FEATURE_MATMUL_INT8, PL_HWCAP2, 13),
    PL_FEATURE("bf16", __ARM_FEATURE_BF16_VECTOR_ARITHMETIC, PL_HWCAP2, 14),
};

PL_ANY_CPU static bool pl_has(const struct pl_feature* feature) {
  return getauxval(feature->word) >> feature->bit & 1;
}
#else
enum { PL_EAX, PL_EBX, PL_ECX, PL_EDX };
// The registers that the operating system has to save, as bits of XCR0.
enum { PL_YMM = 0x6, PL_ZMM = 0xe6, PL_APX = 0x80000 };

static const struct pl_feature {
  const char* name;
  bool used;
  uint32_t leaf, subleaf, word, bit, saved;
} pl_features[] = {
    PL_FEATURE("sse3", __SSE3__, 1, 0, PL_ECX, 0, 0),
    PL_FEATURE("ssse3", __SSSE3__, 1, 0, PL_ECX, 9, 0),
    PL_FEATURE("sse4.1", __SSE4_1__, 1, 0, PL_ECX, 19, 0),
    PL_FEATURE("sse4.2", __SSE4_2__, 1, 0, PL_ECX, 20, 0),
    PL_FEATURE("movbe", __MOVBE__, 1, 0, PL_ECX, 22, 0),
    PL_FEATURE("popcnt", __POPCNT__, 1, 0, PL_ECX, 23, 0),
    PL_FEATURE("avx", __AVX__, 1, 0, PL_ECX, 28, PL_YMM),
    PL_FEATURE("f16c", __F16C__, 1, 0, PL_ECX, 29, PL_YMM),
    PL_FEATURE("fma", __FMA__, 1, 0, PL_ECX, 12, PL_YMM),
    PL_FEATURE("bmi", __BMI__, 7, 0, PL_EBX, 3, 0),
    PL_FEATURE("bmi2", __BMI2__, 7, 0, PL_EBX, 8, 0),
    PL_FEATURE("avx2", __AVX2__, 7, 0, PL_EBX, 5, PL_YMM),
    PL_FEATURE("avx512f", __AVX512F__, 7, 0, PL_EBX, 16, PL_ZMM),
    PL_FEATURE("avx512dq", __AVX512DQ__, 7, 0, PL_EBX, 17, PL_ZMM),
    PL_FEATURE("avx512ifma", __AVX512IFMA__, 7, 0, PL_EBX, 21, PL_ZMM),
    PL_FEATURE("avx512cd", __AVX512CD__, 7, 0, PL_EBX, 28, PL_ZMM),
    PL_FEATURE("avx512bw", __AVX512BW__, 7, 0, PL_EBX, 30, PL_ZMM),
    PL_FEATURE("avx512vl", __AVX512VL__, 7, 0, PL_EBX, 31, PL_ZMM),
    PL_FEATURE("avx512vbmi", __AVX512VBMI__, 7, 0, PL_ECX, 1, PL_ZMM),
    PL_FEATURE("avx512vbmi2", __AVX512VBMI2__, 7, 0, PL_ECX, 6, PL_ZMM),
    PL_FEATURE("gfni", __GFNI__, 7, 0, PL_ECX, 8, 0),
    PL_FEATURE("avx512vnni", __AVX512VNNI__, 7, 0, PL_ECX, 11, PL_ZMM),
    PL_FEATURE("avx512bitalg", __AVX512BITALG__, 7, 0, PL_ECX, 12, PL_ZMM),
    PL_FEATURE("avx512vpopcntdq", __AVX512VPOPCNTDQ__, 7, 0, PL_ECX, 14,
               PL_ZMM),
    PL_FEATURE("avx512fp16", __AVX512FP16__, 7, 0, PL_EDX, 23, PL_ZMM),
    PL_FEATURE("avxvnni", __AVXVNNI__, 7, 1, PL_EAX, 4, PL_YMM),
    PL_FEATURE("avx512bf16", __AVX512BF16__, 7, 1, PL_EAX, 5, PL_ZMM),
    PL_FEATURE("avxifma", __AVXIFMA__, 7, 1, PL_EAX, 23, PL_YMM),
    PL_FEATURE("avxvnniint8", __AVXVNNIINT8__, 7, 1, PL_EDX, 4, PL_YMM),
    PL_FEATURE("avxvnniint16", __AVXVNNIINT16__, 7, 1, PL_EDX, 10, PL_YMM),
    PL_FEATURE("apx", __APX_F__, 7, 1, PL_EDX, 21, PL_APX),
    PL_FEATURE("lzcnt", __LZCNT__, 0x80000001, 0, PL_ECX, 5, 0),
    PL_FEATURE("sse4a", __SSE4A__, 0x80000001, 0, PL_ECX, 6, 0),
    PL_FEATURE("xop", __XOP__, 0x80000001, 0, PL_ECX, 11, PL_YMM),
    PL_FEATURE("fma4", __FMA4__, 0x80000001, 0, PL_ECX, 16, PL_YMM),
    PL_FEATURE("tbm", __TBM__, 0x80000001, 0, PL_ECX, 21, 0),
};

PL_ANY_CPU static uint32_t pl_cpuid(uint32_t leaf, uint32_t subleaf,
                                    uint32_t word) {
  uint32_t words[4];
  __asm__("cpuid"
          : "=a"(words[0]), "=b"(words[1]), "=c"(words[2]), "=d"(words[3])
          : "a"(leaf), "c"(subleaf));
  return words[word];
}

PL_ANY_CPU static bool pl_has(const struct pl_feature* feature) {
  uint32_t saved = 0;
  const uint32_t osxsave = 1u << 27;
  if (pl_cpuid(1, 0, PL_ECX) & osxsave) {
    __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx");
  }
  const uint32_t last_leaf = pl_cpuid(feature->leaf & 0x80000000, 0, PL_EAX);
  const uint32_t word =
      pl_cpuid(feature->leaf, feature->subleaf, feature->word);
  return feature->leaf <= last_leaf && (word >> feature->bit & 1) != 0 &&
         (saved & feature->saved) == feature->saved;
}
#endif

PL_ANY_CPU static polyloom_status pl_check_cpu(polyloom_error* error) {
  for (size_t i = 0; i < sizeof pl_features / sizeof *pl_features; ++i) {
    const struct pl_feature* feature = &pl_features[i];
    if (feature->used && !pl_has(feature)) {
      return pl_fail(error, POLYLOOM_UNSUPPORTED_CPU,
                     "the library needs %s, which this CPU lacks",
                     feature->name);
    }
  }
  return POLYLOOM_OK;
}
