// Prints a line for each of CuTe's layouts: a name, then the index of each value
// of each lane. Those of copies count bits.

#include <cstdio>
#include <cute/tensor.hpp>

template <typename Layout>
void Print(const char* name) {
  std::printf("%s", name);
  for (int lane = 0; lane < cute::size<0>(Layout{}); ++lane) {
    for (int value = 0; value < cute::size<1>(Layout{}); ++value) {
      std::printf(" %d", int{Layout{}(lane, value)});
    }
  }
  std::printf("\n");
}

// Where each byte of 8 lines lies, as the values of one lane.
template <typename Atom>
void PrintSwizzle(const char* name) {
  std::printf("%s", name);
  const auto plain = Atom{}.layout_b();
  for (int line = 0; line < 8; ++line) {
    for (int byte = 0; byte < cute::size<1>(plain); ++byte) {
      std::printf(" %d", int{Atom{}.layout_a()(plain(line, byte))});
    }
  }
  std::printf("\n");
}

int main() {
  using Tf32 = cute::MMA_Traits<cute::SM80_16x8x8_F32TF32TF32F32_TN>;
  Print<Tf32::ALayout>("a_tf32");
  Print<Tf32::BLayout>("b_tf32");
  Print<Tf32::CLayout>("c_tf32");
  using Bytes = cute::MMA_Traits<cute::SM80_16x8x32_S32S8S8S32_TN>;
  Print<Bytes::ALayout>("a_s8");
  Print<Bytes::BLayout>("b_s8");
  Print<Bytes::CLayout>("c_s8");
  namespace gmma = cute::SM90::GMMA;
  Print<gmma::ALayout_64x16>("a_wgmma");
  Print<gmma::CLayout_64x64>("c_wgmma");
  PrintSwizzle<gmma::Layout_K_SW32_Atom<int8_t>>("swizzle_32");
  PrintSwizzle<gmma::Layout_K_SW64_Atom<int8_t>>("swizzle_64");
  PrintSwizzle<gmma::Layout_K_SW128_Atom<int8_t>>("swizzle_128");
  using Mma = cute::MMA_Traits<cute::SM80_16x8x16_F32F16F16F32_TN>;
  Print<Mma::ALayout>("a_f16");
  Print<Mma::BLayout>("b_f16");
  Print<Mma::CLayout>("c_f16");
  using Plain = cute::Copy_Traits<cute::SM75_U32x4_LDSM_N>;
  Print<Plain::SrcLayout>("lines_false");
  Print<Plain::DstLayout>("squares_false");
  using Transposed = cute::Copy_Traits<cute::SM75_U16x8_LDSM_T>;
  Print<Transposed::SrcLayout>("lines_true");
  Print<Transposed::DstLayout>("squares_true");
}
