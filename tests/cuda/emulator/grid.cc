#include "tests/cuda/emulator/grid.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <numeric>
#include <random>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/async.h"
#include "tests/cuda/emulator/check_access.h"
#include "tests/cuda/emulator/fiber.h"

namespace polyloom::emulator {

Position position;

// Twice the most, so that an access beyond the end hits nothing else.
extern "C" {
alignas(1024) char emulator_shared[2 * kMostSharedBytes];
}

namespace {

constexpr int kWarpSize = 32;
// Twice a thread's local memory. The excess spreads the tops over cache sets.
constexpr size_t kStackSize = (size_t{1} << 20) + 4096 + 320;

char* const stacks = static_cast<char*>(Reserve(kMostThreads * kStackSize));
History* const shared_history =
    static_cast<History*>(Reserve((kMostSharedBytes + 4) * sizeof(History)));

uint64_t Count(const Index3& size) {
  return uint64_t{size.x} * size.y * size.z;
}

Index3 Unflatten(uint64_t index, const Index3& size) {
  if (index < size.x) return {static_cast<unsigned>(index), 0, 0};
  return {static_cast<unsigned>(index % size.x),
          static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

class Grid {
 public:
  explicit Grid(const Launch& launch)
      : launch_(launch),
        threads_(Count(launch.block)),
        order_(threads_.size()),
        shuffling_((threads_.size() + kWarpSize - 1) / kWarpSize) {
    static uint64_t launches = 0;
    random_.seed(Setting("SEED", 0) * 1000003 + ++launches);
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::shuffle(order_, random_);
    for (size_t i = threads_.size(); i > 0; --i) {
      free_stacks_.push_back(stacks + i * kStackSize);
    }
  }

  CUresult Run() {
    running = this;
    position.grid_size = launch_.grid;
    position.block_size = launch_.block;
    BeginLaunch(
        {.stacks = {stacks, kMostThreads * kStackSize},
         .module = launch_.module,
         .shared = {emulator_shared, launch_.shared_bytes, shared_history}});
    // A step that is coprime to the count visits each block once.
    const uint64_t count = Count(launch_.grid);
    uint64_t step = random_() % count + 1;
    while (std::gcd(step, count) != 1) ++step;
    block_ = random_() % count;
    for (uint64_t i = 0; i < count && error_ == CUDA_SUCCESS; ++i) {
      block_ = (block_ + step) % count;
      RunBlock();
    }
    return error_;
  }

  // The rest is called on the fiber of the current thread.

  void Barrier(int line) {
    threads_[current_].barrier = line;
    Suspend();
  }

  uint64_t Shuffle(unsigned mask, uint64_t value, int source) {
    if ((mask >> Lane() & 1) == 0 || (mask >> source & 1) == 0) {
      Fault(CUDA_ERROR_LAUNCH_FAILED, "a shuffle's mask leaves out a lane");
    }
    Thread& thread = threads_[current_];
    const int first = current_ - Lane();
    thread.sent = value;
    thread.source = first + source;
    unsigned& waiting = shuffling_[current_ / kWarpSize];
    waiting |= 1u << Lane();
    if ((waiting & mask) == mask) {
      waiting &= ~mask;
      for (; mask != 0; mask &= mask - 1) {
        const int index = first + std::countr_zero(mask);
        threads_[index].received = threads_[threads_[index].source].sent;
        ready_.push_back(index);
      }
    }
    Suspend();
    return thread.received;
  }

  void Sleep() {
    threads_[current_].barrier = kSleeps;
    Suspend();
  }

  void Wake(const std::vector<int>& threads) {
    ready_.push_back(current_);
    ready_.insert(ready_.end(), threads.begin(), threads.end());
    Suspend();
  }

  void Yield() {
    waiting_.push_back(current_);
    Suspend();
  }

  int current() const { return current_; }
  int Lane() const { return current_ % kWarpSize; }

  [[noreturn]] void Fault(CUresult error, std::string_view message) {
    Report(error, absl::StrCat("thread ", current_, ": ", message));
    SwitchFiber(&threads_[current_].fiber, scheduler_);
    std::abort();
  }

  static inline Grid* running = nullptr;

 private:
  static constexpr int kNoBarrier = 0;
  static constexpr int kReturned = -1;
  static constexpr int kSleeps = -2;

  struct Thread {
    Fiber fiber = nullptr;
    char* stack = nullptr;
    // The line of the barrier at which it waits, or one of the above.
    int barrier = kNoBarrier;
    // In a shuffle.
    int source = 0;
    uint64_t sent = 0;
    uint64_t received = 0;
  };

  static void RunThread() {
    const Launch& launch = running->launch_;
    launch.kernel->invoke(launch.kernel->function, launch.arguments.data());
    running->Barrier(kReturned);
  }

  void Suspend() {
    SuspendThread();
    SwitchFiber(&threads_[current_].fiber, scheduler_);
  }

  void Resume(int index) {
    Thread& thread = threads_[current_ = index];
    if (thread.fiber == nullptr) {
      thread.stack = free_stacks_.back();
      free_stacks_.pop_back();
      thread.fiber = StartFiber(thread.stack, RunThread);
    }
    position.thread = Unflatten(index, launch_.block);
    thread.barrier = kNoBarrier;
    ResumeThread(index);
    SwitchFiber(&scheduler_, thread.fiber);
    if (thread.barrier == kReturned) {
      thread.fiber = nullptr;
      free_stacks_.push_back(thread.stack);
    }
  }

  void RunBlock() {
    position.block = Unflatten(block_, launch_.grid);
    std::memset(emulator_shared, kPoison, launch_.shared_bytes);
    BeginBlock();
    ResetCopies();
    ResetProducts();
    do {
      BeginPhase();
      if (random_() % 2 == 0) std::ranges::reverse(order_);
      waiting_.assign(order_.begin(), order_.end());
      while (!waiting_.empty() && error_ == CUDA_SUCCESS) {
        Resume(waiting_.front());
        waiting_.pop_front();
        while (!ready_.empty() && error_ == CUDA_SUCCESS) {
          const int next = ready_.back();
          ready_.pop_back();
          Resume(next);
        }
      }
      if (error_ == CUDA_SUCCESS) CheckConvergence();
    } while (error_ == CUDA_SUCCESS && threads_[0].barrier != kReturned);
  }

  // No thread can run, so all have to be at one barrier, or all at the end.
  void CheckConvergence() {
    const auto describe = [&](size_t index) {
      const int barrier = threads_[index].barrier;
      return absl::StrCat(
          "thread ", index,
          barrier == kReturned ? " has returned"
          : barrier == kSleeps ? " waits for a phase of an mbarrier"
          : barrier == kNoBarrier
              ? " waits in a shuffle for absent lanes"
              : absl::StrCat(" waits at the barrier in line ", barrier));
    };
    for (size_t i = 0; i < threads_.size(); ++i) {
      if (threads_[i].barrier == kNoBarrier || threads_[i].barrier == kSleeps) {
        return Report(CUDA_ERROR_LAUNCH_FAILED, "divergence: " + describe(i));
      }
      if (threads_[i].barrier != threads_[0].barrier) {
        return Report(
            CUDA_ERROR_LAUNCH_FAILED,
            absl::StrCat("divergence: ", describe(0), ", but ", describe(i)));
      }
    }
  }

  void Report(CUresult error, std::string_view message) {
    error_ =
        Refuse(error, launch_.kernel->name, ", block ", block_, ", ", message);
  }

  const Launch& launch_;
  std::mt19937_64 random_;
  std::vector<Thread> threads_;
  std::vector<int> order_;
  // For their turn in this phase.
  std::deque<int> waiting_;
  // For each warp, the lanes that wait in a shuffle.
  std::vector<unsigned> shuffling_;
  // The threads whose shuffle is complete.
  std::vector<int> ready_;
  // The last one is used first, so a kernel that never waits needs only that.
  std::vector<char*> free_stacks_;
  Fiber scheduler_ = nullptr;
  uint64_t block_ = 0;
  int current_ = 0;
  CUresult error_ = CUDA_SUCCESS;
};

}  // namespace

CUresult RunGrid(const Launch& launch) { return Grid(launch).Run(); }

void Fault(CUresult error, std::string_view message) {
  Grid::running->Fault(error, message);
}

void Barrier(int line) { Grid::running->Barrier(line); }

uint64_t Shuffle(unsigned mask, uint64_t value, int source) {
  return Grid::running->Shuffle(mask, value, source);
}

void Yield() { Grid::running->Yield(); }

int Lane() { return Grid::running->Lane(); }

int ThreadNumber() { return Grid::running->current(); }

void Sleep() { Grid::running->Sleep(); }

void Wake(const std::vector<int>& threads) { Grid::running->Wake(threads); }

unsigned SharedAddress(const void* pointer) {
  return static_cast<const char*>(pointer) - emulator_shared;
}

char* SharedAt(unsigned address) { return emulator_shared + address; }

void Trap(const char* message) { Fault(CUDA_ERROR_ASSERT, message); }

}  // namespace polyloom::emulator
