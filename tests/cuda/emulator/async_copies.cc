// cp.async, mbarrier and the copy engine. A copy spoils its destination when it
// starts, and lands only when a thread has to wait for it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/async.h"
#include "tests/cuda/emulator/check_access.h"
#include "tests/cuda/emulator/grid.h"

namespace polyloom::emulator {
namespace {

constexpr size_t kChunk = 16;

struct Chunk {
  void* to;
  const void* from;

  void Finish() const {
    CheckWrite(to, kChunk);
    std::memset(to, 0, kChunk);
    if (from != nullptr) std::memcpy(to, from, kChunk);
  }
};

struct Box {
  unsigned to;
  TensorMap map;
  std::array<int, TensorMap::kMostAxes> corner;

  int64_t Bytes() const {
    int64_t bytes = map.element_bytes;
    for (int axis = 0; axis < map.rank; ++axis) bytes *= map.box[axis];
    return bytes;
  }

  void Land() const {
    for (int64_t byte = 0; byte < Bytes(); byte += map.element_bytes) {
      const char* from = map.data;
      int64_t rest = byte / map.element_bytes;
      for (int axis = 0; axis < map.rank && from != nullptr; ++axis) {
        const auto index =
            static_cast<uint64_t>(corner[axis] + (rest % map.box[axis]));
        rest /= map.box[axis];
        from = index < map.sizes[axis] ? from + (index * map.strides[axis])
                                       : nullptr;
      }
      char* element = SharedAt(Swizzled(to + byte, map.line_bytes));
      std::memset(element, 0, map.element_bytes);
      if (from == nullptr) continue;
      CheckRead(from, map.element_bytes);
      std::memcpy(element, from, map.element_bytes);
    }
  }
};

struct Mbarrier {
  int arrivals = 0;
  int pending = 0;
  int64_t bytes = 0;
  unsigned phase = 0;
  std::vector<Box> boxes;
  std::vector<int> sleepers;

  void EndPhaseIfDue() {
    if (pending != 0 || bytes != 0) return;
    ++phase;
    pending = arrivals;
  }
};

absl::NoDestructor<std::map<int, Groups<Chunk>>> chunks;
absl::NoDestructor<std::map<const void*, Mbarrier>> barriers;

Mbarrier& BarrierAt(const void* address) {
  const auto found = barriers->find(address);
  if (found == barriers->end()) {
    Fault(CUDA_ERROR_LAUNCH_FAILED, "an mbarrier is not initialized");
  }
  return found->second;
}

}  // namespace

void ResetCopies() {
  chunks->clear();
  barriers->clear();
}

void StartCopy(void* to, const void* from) {
  CheckIsShared(to, kChunk);
  CheckWrite(to, kChunk);
  if (from != nullptr) CheckRead(from, kChunk);
  std::memset(to, kPoison, kChunk);
  (*chunks)[ThreadNumber()].Start({to, from});
}

void WaitForCopies(int groups_left) {
  Groups<Chunk>& groups = (*chunks)[ThreadNumber()];
  groups.Close();
  groups.Finish(groups_left);
}

void InitBarrier(const void* barrier, int arrivals) {
  CheckIsShared(barrier, sizeof(uint64_t));
  (*barriers)[barrier] = {arrivals, arrivals};
}

void ExpectBytes(const void* barrier, int bytes) {
  BarrierAt(barrier).bytes += bytes;
}

void Arrive(const void* barrier) {
  Mbarrier& state = BarrierAt(barrier);
  if (--state.pending < 0) {
    Fault(CUDA_ERROR_LAUNCH_FAILED, "too many arrivals at an mbarrier");
  }
  if (state.pending > 0) return;
  state.EndPhaseIfDue();
  Wake(std::exchange(state.sleepers, {}));
}

void WaitForPhase(const void* barrier, unsigned parity) {
  Mbarrier& state = BarrierAt(barrier);
  while (state.phase % 2 == parity) {
    if (state.pending > 0 || state.boxes.empty()) {
      state.sleepers.push_back(ThreadNumber());
      Sleep();
      continue;
    }
    for (const Box& box : std::exchange(state.boxes, {})) {
      box.Land();
      state.bytes -= box.Bytes();
    }
    state.EndPhaseIfDue();
  }
}

void StartBoxCopy(void* to, const void* map, const void* barrier,
                  const int* corner, int rank) {
  Box box = {.to = SharedAddress(to)};
  std::memcpy(&box.map, map, sizeof box.map);
  std::memcpy(box.corner.data(), corner, rank * sizeof *corner);
  if (rank != box.map.rank) {
    Fault(CUDA_ERROR_ILLEGAL_INSTRUCTION, "a tensor map has another rank");
  }
  if (box.to % (8 * box.map.line_bytes) != 0 ||
      corner[0] * box.map.element_bytes % static_cast<int>(kChunk) != 0) {
    Fault(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned: a box of a tensor");
  }
  CheckIsShared(to, box.Bytes());
  std::memset(to, kPoison, box.Bytes());
  BarrierAt(barrier).boxes.push_back(box);
}

}  // namespace polyloom::emulator
