#include "tests/cuda/emulator/memory.h"

#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "absl/log/check.h"
#include "tests/cuda/emulator/api.h"

namespace polyloom::emulator {
namespace {

constexpr size_t kHeapSize = size_t{1} << 40;
constexpr size_t kPage = size_t{1} << 16;
constexpr int64_t kDefaultCapacity = int64_t{4} << 30;
// The driver promises this alignment, so no allocation gets more.
constexpr size_t kAlignment = 256;

// The bytes are in the first half, and the callers' addresses in the second.
// Addresses are never reused, so that a stale one always shows.
char* const heap = static_cast<char*>(Reserve(2 * kHeapSize, false));
Region** const page_owners =
    static_cast<Region**>(Reserve(kHeapSize / kPage * sizeof(Region*)));
size_t next_page = 1;
size_t bytes_in_use = 0;
size_t allocation_count = 0;

size_t PageCount(size_t size) { return (kAlignment + size) / kPage + 1; }
size_t HistorySize(size_t size) { return (size + 4) * sizeof(History); }

}  // namespace

void* Reserve(size_t size, bool is_accessible) {
  void* start =
      mmap(nullptr, size, is_accessible ? PROT_READ | PROT_WRITE : PROT_NONE,
           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  PCHECK(start != MAP_FAILED);
  return start;
}

CUresult Allocate(size_t size, CUdeviceptr* address) {
  if (size == 0) return Refuse(CUDA_ERROR_INVALID_VALUE, "allocating 0 bytes");
  const size_t capacity = Setting("MEMORY", kDefaultCapacity);
  if (size > capacity || bytes_in_use > capacity - size ||
      next_page + PageCount(size) >= kHeapSize / kPage) {
    return CUDA_ERROR_OUT_OF_MEMORY;
  }
  char* const start = heap + next_page * kPage;
  PCHECK(mprotect(start, PageCount(size) * kPage, PROT_READ | PROT_WRITE) == 0);
  auto* region =
      new Region{.bytes = start + kAlignment,
                 .size = size,
                 .history = static_cast<History*>(Reserve(HistorySize(size))),
                 .device = CurrentDevice()};
  std::memset(region->bytes, kPoison, size);
  for (size_t i = 0; i < PageCount(size); ++i) {
    page_owners[next_page++] = region;
  }
  ++next_page;  // A guard.
  bytes_in_use += size;
  ++allocation_count;
  *address = reinterpret_cast<CUdeviceptr>(region->bytes + kHeapSize);
  return CUDA_SUCCESS;
}

CUresult Free(CUdeviceptr address) {
  char* const bytes = Translate(address);
  const Region* region = AllocationNear(bytes);
  if (region == nullptr || region->bytes != bytes) {
    return Refuse(CUDA_ERROR_INVALID_VALUE, "freeing what is no allocation");
  }
  char* const start = bytes - kAlignment;
  const size_t pages = PageCount(region->size);
  for (size_t i = 0; i < pages; ++i) {
    page_owners[(start - heap) / kPage + i] = nullptr;
  }
  PCHECK(madvise(start, pages * kPage, MADV_DONTNEED) == 0);
  PCHECK(mprotect(start, pages * kPage, PROT_NONE) == 0);
  PCHECK(munmap(region->history, HistorySize(region->size)) == 0);
  bytes_in_use -= region->size;
  --allocation_count;
  delete region;
  return CUDA_SUCCESS;
}

size_t AllocationCount() { return allocation_count; }

char* Translate(CUdeviceptr address) {
  const size_t offset = address - reinterpret_cast<uintptr_t>(heap + kHeapSize);
  return offset < kHeapSize ? heap + offset : nullptr;
}

char* Translate(CUdeviceptr address, size_t size) {
  char* const bytes = Translate(address);
  const Region* region = AllocationNear(bytes);
  return region != nullptr && region->Holds(bytes, size) ? bytes : nullptr;
}

const Region* AllocationNear(const void* bytes) {
  const size_t offset =
      reinterpret_cast<uintptr_t>(bytes) - reinterpret_cast<uintptr_t>(heap);
  return offset < kHeapSize ? page_owners[offset / kPage] : nullptr;
}

}  // namespace polyloom::emulator
