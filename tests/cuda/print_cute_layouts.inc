// Prints a line for each of CuTe's layouts: a name, then the index of each value
// of each lane. Those of copies count bits.

#include <cstdio>
#include <cute/tensor.hpp>

template <typename Layout>
void Print(const char* name) {
  std::printf("%s", name);
  for (int lane = 0; lane < 32; ++lane) {
    for (int value = 0; value < cute::size<1>(Layout{}); ++value) {
      std::printf(" %d", int{Layout{}(lane, value)});
    }
  }
  std::printf("\n");
}

int main() {
  using Mma = cute::MMA_Traits<cute::SM80_16x8x16_F32F16F16F32_TN>;
  Print<Mma::ALayout>("a");
  Print<Mma::BLayout>("b");
  Print<Mma::CLayout>("c");
  using Plain = cute::Copy_Traits<cute::SM75_U32x4_LDSM_N>;
  Print<Plain::SrcLayout>("lines_false");
  Print<Plain::DstLayout>("squares_false");
  using Transposed = cute::Copy_Traits<cute::SM75_U16x8_LDSM_T>;
  Print<Transposed::SrcLayout>("lines_true");
  Print<Transposed::DstLayout>("squares_true");
}
