#include "tests/cuda/emulator/check_access.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/strings/str_cat.h"
#include "tests/cuda/emulator/grid.h"

namespace polyloom::emulator {
namespace {

// An access is stamped with its phase, above the number of its thread. Phases
// are numbered through all blocks and launches, so no history is ever cleared.
constexpr uint64_t kPhase = uint64_t{2} * kMostThreads;
constexpr uint64_t kSeveralThreads = kPhase - 1;

// A store that met another thread's, and has to leave the value as it was.
struct RepeatedStore {
  const char* address = nullptr;
  size_t size = 0;
  char before[16] = {};
  uint64_t other = 0;
};

LaunchMemory memory;
uint64_t launch_start = 0;
uint64_t block_start = 0;
uint64_t phase_start = 0;
uint64_t stamp = 0;
RepeatedStore repeated;

// How many fences each thread has run, and for each word of shared memory, how
// many its last writer had run then.
std::array<uint64_t, kMostThreads> fences;
std::array<uint64_t, kMostSharedBytes / 4> fences_at_write;

[[noreturn]] void ReportRace(const Region& region, const char* address,
                             const char* access, const char* other_access,
                             uint64_t other) {
  const uint64_t thread = other % kPhase;
  Fault(
      CUDA_ERROR_LAUNCH_FAILED,
      absl::StrCat(
          "race: it ", access, " byte ", address - region.bytes,
          &region == &memory.shared ? " of shared memory" : " of an allocation",
          ", which ",
          other < block_start         ? "another block"
          : thread == kSeveralThreads ? "another thread"
                                      : absl::StrCat("thread ", thread),
          " ", other_access, " with no barrier between"));
}

[[noreturn]] void ReportStray(const char* address, size_t size) {
  const char* shared = memory.shared.bytes;
  const bool is_shared =
      address >= shared - 4096 && address < shared + 2 * kMostSharedBytes;
  const Region* near = is_shared ? &memory.shared : AllocationNear(address);
  Fault(
      CUDA_ERROR_ILLEGAL_ADDRESS,
      near == nullptr
          ? "out of bounds: it accesses memory that is not allocated"
          : absl::StrCat("out of bounds: it accesses ", size, " bytes at byte ",
                         address - near->bytes, " of ", near->size,
                         is_shared ? " in shared memory" : " allocated"));
}

void CheckRepeatedStore() {
  const char* address = repeated.address;
  repeated.address = nullptr;
  if (std::memcmp(address, repeated.before, repeated.size) != 0) {
    ReportRace(*AllocationNear(address), address, "writes", "writes",
               repeated.other);
  }
}

// Stamps before `since` are of an earlier launch, or of earlier shared memory.
bool IsConcurrent(uint64_t other, uint64_t since) {
  return other >= since && other != stamp &&
         (other < block_start || other >= phase_start);
}

// An access has a history at its first byte and at each further word. The
// histories of whole words lie together.
template <bool kIsWrite>
void Record(const Region& region, const char* address, size_t size) {
  const bool is_shared = &region == &memory.shared;
  const uint64_t since = is_shared ? block_start : launch_start;
  const size_t offset = address - region.bytes;
  History* history =
      region.history + offset % 4 * (region.size / 4 + 1) + offset / 4;
  for (size_t byte = 0; byte < size; byte += 4, ++history) {
    if (IsConcurrent(history->write, since)) [[unlikely]] {
      if (!kIsWrite || is_shared || size > sizeof repeated.before) {
        ReportRace(region, address + byte, kIsWrite ? "writes" : "reads",
                   "writes", history->write);
      }
      repeated = {.address = address, .size = size, .other = history->write};
      std::memcpy(repeated.before, address, size);
    }
    const bool has_reader = IsConcurrent(history->read, since);
    if constexpr (kIsWrite) {
      if (has_reader) [[unlikely]] {
        ReportRace(region, address + byte, "writes", "reads", history->read);
      }
      history->write = stamp;
      if (is_shared)
        fences_at_write[(offset + byte) / 4] = fences[stamp % kPhase];
    } else {
      history->read = has_reader ? history->read | kSeveralThreads : stamp;
    }
  }
}

bool IsConstant(const char* address, size_t size) {
  const Region built_in = {reinterpret_cast<char*>(&position), sizeof position};
  return built_in.Holds(address, size) || memory.module.Holds(address, size);
}

template <bool kIsWrite>
void Check(const void* pointer, size_t size) {
  if (memory.stacks.Holds(pointer, size)) return;
  if (repeated.address != nullptr) [[unlikely]] {
    CheckRepeatedStore();
  }
  const auto* address = static_cast<const char*>(pointer);
  const Region* region = memory.shared.Holds(address, size)
                             ? &memory.shared
                             : AllocationNear(address);
  if (region != nullptr && region->Holds(address, size)) [[likely]] {
    // The copy of a struct is taken for a wide access, of up to 16 bytes.
    if ((reinterpret_cast<uintptr_t>(address) & (size - 1) & 15) != 0) {
      Fault(CUDA_ERROR_MISALIGNED_ADDRESS,
            absl::StrCat("misaligned: it accesses ", size, " bytes at byte ",
                         address - region->bytes));
    }
    Record<kIsWrite>(*region, address, size);
  } else if (kIsWrite || !IsConstant(address, size)) {
    ReportStray(address, size);
  }
}

// Such a flag is meant to race.
void CheckVolatile(const void* pointer) {
  const Region* region = AllocationNear(pointer);
  if (region == nullptr || !region->Holds(pointer, 1)) {
    ReportStray(static_cast<const char*>(pointer), 1);
  }
}

// How the data of each of UndefinedBehaviorSanitizer's hooks begins.
struct SourcePlace {
  const char* file;
  uint32_t line;
};

[[noreturn]] void FaultAt(const SourcePlace* place, CUresult error,
                          const char* message) {
  Fault(error, absl::StrCat(message, " in line ", place->line));
}

}  // namespace

void BeginLaunch(const LaunchMemory& launch_memory) {
  memory = launch_memory;
  launch_start = phase_start + kPhase;
  repeated.address = nullptr;
}

void BeginBlock() { block_start = phase_start += kPhase; }
void BeginPhase() { phase_start += kPhase; }
void ResumeThread(int thread) { stamp = phase_start + thread; }

void SuspendThread() {
  if (repeated.address != nullptr) CheckRepeatedStore();
}

void CheckRead(const void* address, size_t size) {
  Check<false>(address, size);
}
void CheckWrite(const void* address, size_t size) {
  Check<true>(address, size);
}

void CheckIsShared(const void* address, size_t size) {
  if (memory.shared.Holds(address, size)) return;
  ReportStray(static_cast<const char*>(address), size);
}

void FenceShared() { ++fences[stamp % kPhase]; }

void CheckFencedRead(const void* address) {
  CheckIsShared(address, 4);
  Check<false>(address, 4);
  const size_t word = SharedAddress(address) / 4;
  const uint64_t write = memory.shared.history[word].write;
  if (write >= block_start && fences_at_write[word] == fences[write % kPhase]) {
    Fault(CUDA_ERROR_LAUNCH_FAILED,
          absl::StrCat("missing fence: wgmma reads byte ", word * 4,
                       " of shared memory, which thread ", write % kPhase,
                       " has stored since its last fence.proxy.async"));
  }
}

#define DEFINE_HOOKS(size)                                                   \
  void __tsan_read##size(const void* p) { Check<false>(p, size); }           \
  void __tsan_write##size(const void* p) { Check<true>(p, size); }           \
  void __tsan_unaligned_read##size(const void* p) { Check<false>(p, size); } \
  void __tsan_unaligned_write##size(const void* p) { Check<true>(p, size); }

extern "C" {

DEFINE_HOOKS(1)
DEFINE_HOOKS(2)
DEFINE_HOOKS(4)
DEFINE_HOOKS(8)
DEFINE_HOOKS(16)

void __tsan_volatile_write1(const void* pointer) { CheckVolatile(pointer); }

void __tsan_volatile_read1(const void* pointer) {
  CheckVolatile(pointer);
  Yield();
}

void __tsan_init() {}

void* __tsan_memmove(void* to, const void* from, size_t size) {
  Check<false>(from, size);
  Check<true>(to, size);
  return std::memmove(to, from, size);
}

void* __tsan_memcpy(void* to, const void* from, size_t size) {
  return __tsan_memmove(to, from, size);
}

void* __tsan_memset(void* to, int value, size_t size) {
  Check<true>(to, size);
  return std::memset(to, value, size);
}

void __ubsan_handle_out_of_bounds(const SourcePlace* place) {
  FaultAt(place, CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds of an array");
}

void __ubsan_handle_divrem_overflow(const SourcePlace* place) {
  FaultAt(place, CUDA_ERROR_LAUNCH_FAILED, "division by zero");
}

void __ubsan_handle_float_cast_overflow(const SourcePlace* place) {
  FaultAt(place, CUDA_ERROR_LAUNCH_FAILED, "conversion out of range");
}

}  // extern "C"

}  // namespace polyloom::emulator
