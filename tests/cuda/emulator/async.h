#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_ASYNC_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_ASYNC_H_

// What the models of asynchronous instructions share with the driver and the
// grid. kernel.h declares the instructions themselves.

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

namespace polyloom::emulator {

// What a CUtensorMap holds here. Axes count from the innermost.
struct TensorMap {
  static constexpr int kMostAxes = 5;

  const char* data;
  int rank;
  int element_bytes;
  int line_bytes;  // Of the swizzle.
  std::array<uint64_t, kMostAxes> sizes;
  std::array<uint64_t, kMostAxes> strides;
  std::array<uint16_t, kMostAxes> box;
};

// Where the hardware puts the byte of shared memory at `address`.
inline unsigned Swizzled(unsigned address, unsigned line_bytes) {
  return address ^ (address / 128 % (line_bytes / 16) * 16);
}

// What one thread has started, and not yet waited for.
template <typename Work>
class Groups {
 public:
  void Start(const Work& work) { open_.push_back(work); }
  void Close() { closed_.emplace_back().swap(open_); }
  void Finish(size_t left) {
    for (; closed_.size() > left; closed_.pop_front()) {
      for (const Work& work : closed_.front()) work.Finish();
    }
  }

 private:
  std::vector<Work> open_;
  std::deque<std::vector<Work>> closed_;
};

// For a new block.
void ResetCopies();
void ResetProducts();

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_ASYNC_H_
