// wgmma. It reads its operands and adds to its sums only when a thread has to
// wait for it.

#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <map>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/async.h"
#include "tests/cuda/emulator/check_access.h"
#include "tests/cuda/emulator/grid.h"

namespace polyloom::emulator {
namespace {

constexpr int kTerms = 16;

using Terms = std::array<float, kTerms>;

struct Product : GroupProduct {
  float Widened(uint16_t bits) const {
    return is_bfloat16 ? std::bit_cast<float>(uint32_t{bits} << 16)
                       : static_cast<float>(std::bit_cast<_Float16>(bits));
  }

  // Of a row if `side` is 0, and of a column if it is 1.
  Terms Load(int side, unsigned position) const {
    const uint64_t descriptor = descriptors[side];
    const auto field = [&](int bit) {
      return static_cast<unsigned>(descriptor >> bit & 0x3fff) << 4;
    };
    if (descriptor >> 62 == 0) {
      Fault(CUDA_ERROR_NOT_SUPPORTED, "wgmma is emulated only with a swizzle");
    }
    const unsigned line_bytes = 256 >> (descriptor >> 62);
    Terms terms;
    for (unsigned k = 0; k < kTerms; ++k) {
      const unsigned byte = 2 * (is_transposed[side] ? position : k);
      const unsigned line = is_transposed[side] ? k : position;
      const unsigned address = Swizzled(
          field(0) + (byte % line_bytes) + (byte / line_bytes * field(16)) +
              (line % 8 * line_bytes) + (line / 8 * field(32)),
          line_bytes);
      CheckFencedRead(SharedAt(address / 4 * 4));
      uint16_t bits = 0;
      std::memcpy(&bits, SharedAt(address), sizeof bits);
      terms[k] = Widened(bits);
    }
    return terms;
  }

  Terms Row(int half) const {
    const int thread = ThreadNumber() % 128;
    if (!has_rows) {
      return Load(0, (thread / 32 * 16) + (half * 8) + (thread % 32 / 4));
    }
    Terms terms;
    for (int k = 0; k < kTerms; ++k) terms[k] = Widened(rows[half][k]);
    return terms;
  }

  void Finish() const {
    const std::array<Terms, 2> own_rows = {Row(0), Row(1)};
    for (int slot = 0; slot < width / 4; ++slot) {
      const Terms column =
          Load(1, (slot / 2 * 8) + (Lane() % 4 * 2) + (slot % 2));
      for (int half = 0; half < 2; ++half) {
        for (int k = 0; k < kTerms; ++k) {
          sums[half][slot] += own_rows[half][k] * column[k];
        }
      }
    }
  }
};

struct Products {
  Groups<Product> groups;
  bool has_begun = false;
};

absl::NoDestructor<std::map<int, Products>> products;

}  // namespace

void ResetProducts() { products->clear(); }

void BeginProducts() { (*products)[ThreadNumber()].has_begun = true; }

void StartProduct(const GroupProduct& product) {
  Products& own = (*products)[ThreadNumber()];
  if (!own.has_begun) {
    Fault(CUDA_ERROR_LAUNCH_FAILED, "missing fence: wgmma needs wgmma.fence");
  }
  own.groups.Start({product});
}

void EndProducts() {
  Products& own = (*products)[ThreadNumber()];
  own.groups.Close();
  own.has_begun = false;
}

void WaitForProducts(int groups_left) {
  (*products)[ThreadNumber()].groups.Finish(groups_left);
  // The warp waits as one.
  Shuffle(~0U, 0, 0);
}

}  // namespace polyloom::emulator
