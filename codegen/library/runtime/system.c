// What the runtime needs from Linux. Like the rest of the runtime, it is both C
// and C++, which is what nvcc takes it for.

#include <stddef.h>

#ifdef __cplusplus
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#define PL_PUBLIC extern "C" __attribute__((visibility("default")))
#else
// Declared here, so that the source builds without system headers.
int* __errno_location(void);
void* calloc(size_t count, size_t size);
int close(int file);
void free(void* memory);
long lseek(int file, long offset, int origin);
int madvise(void* memory, size_t size, int advice);
void* mmap(void* where, size_t size, int protection, int flags, int file,
           long offset);
int munmap(void* memory, size_t size);
int open(const char* path, int flags, ...);
long read(int file, void* buffer, size_t size);
int snprintf(char* buffer, size_t size, const char* format, ...);
char* strerror(int code);
int vsnprintf(char* buffer, size_t size, const char* format,
              __builtin_va_list arguments);
#define PL_PUBLIC __attribute__((visibility("default")))
#endif

enum {
  PL_EINTR = 4,
  PL_MADV_HUGEPAGE = 14,
  PL_MAP_PRIVATE = 2,
  PL_MAP_PRIVATE_ANONYMOUS = 0x22,
  PL_O_RDONLY_CLOEXEC = 0x80000,
  PL_PROT_READ = 1,
  PL_PROT_READ_WRITE = 3,
  PL_SEEK_SET = 0,
  PL_SEEK_END = 2,
  PL_HUGE_PAGE = 2 << 20,
};

// Marks the functions that run before the CPU is known to suit the library.
#ifndef PL_ANY_CPU
#define PL_ANY_CPU
#endif

PL_ANY_CPU __attribute__((format(printf, 3, 4))) static polyloom_status pl_fail(
    polyloom_error* error, polyloom_status status, const char* format, ...) {
  if (error == NULL) return status;
  __builtin_va_list arguments;
  __builtin_va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  __builtin_va_end(arguments);
  return status;
}

// Memory

typedef struct pl_block {
  char* data;
  int64_t size;
  void* mapping;
  size_t mapping_size;
} pl_block;

PL_ANY_CPU static void pl_release(pl_block* block) {
  if (block->mapping != NULL) munmap(block->mapping, block->mapping_size);
  __builtin_memset(block, 0, sizeof *block);
}

// Makes `block` at least `size` bytes large, without keeping its contents. It
// starts on a huge page: kernels stride through more than the TLB covers with
// small ones.
static polyloom_status pl_reserve(pl_block* block, int64_t size,
                                  polyloom_error* error) {
  if (size <= block->size) return POLYLOOM_OK;
  pl_release(block);
  const size_t padded = (size_t)size + PL_HUGE_PAGE;
  char* mapping = (char*)mmap(NULL, padded, PL_PROT_READ_WRITE,
                              PL_MAP_PRIVATE_ANONYMOUS, -1, 0);
  if (mapping == (char*)-1) {
    return pl_fail(error, POLYLOOM_OUT_OF_MEMORY, "cannot allocate %ld bytes",
                   size);
  }
  char* data = mapping + (-(uintptr_t)mapping & (PL_HUGE_PAGE - 1));
  madvise(data, (size_t)size, PL_MADV_HUGEPAGE);  // Only a hint.
  const pl_block reserved = {data, size, mapping, padded};
  *block = reserved;
  return POLYLOOM_OK;
}

// Processes that map one file share its memory. False if it cannot be mapped,
// as a pipe cannot.
static bool pl_map_file(int file, pl_block* block) {
  const long size = lseek(file, 0, PL_SEEK_END);
  lseek(file, 0, PL_SEEK_SET);
  if (size <= 0) return false;
  char* data =
      (char*)mmap(NULL, (size_t)size, PL_PROT_READ, PL_MAP_PRIVATE, file, 0);
  if (data == (char*)-1) return false;
  madvise(data, (size_t)size, PL_MADV_HUGEPAGE);
  const pl_block mapped = {data, size, data, (size_t)size};
  *block = mapped;
  return true;
}

static void pl_copy_or_clear(char* to, const char* from, int64_t bytes) {
  if (from == NULL) {
    __builtin_memset(to, 0, (size_t)bytes);
  } else {
    __builtin_memcpy(to, from, (size_t)bytes);
  }
}

// Returns less than `size` at the end of the file, and -1 on an error.
static int64_t pl_read(int file, char* buffer, int64_t size) {
  int64_t done = 0;
  while (done < size) {
    const long count = read(file, buffer + done, (size_t)(size - done));
    if (count == 0) break;
    if (count < 0 && *__errno_location() != PL_EINTR) return -1;
    if (count > 0) done += count;
  }
  return done;
}

// Signatures

// A size that a call takes from an input: that input's size along `axis` is
// scale * symbol + offset. Where `input` is negative, the symbol is `min`.
typedef struct pl_symbol {
  const char* name;
  int64_t min, max, divisor;
  int32_t input, axis;
  int64_t scale, offset;
} pl_symbol;

// A flag at `offset` in the arena, which makes a call fail.
typedef struct pl_fault {
  int64_t offset;
  const char* message;
} pl_fault;

// Where the initial value of an input lies in the weights file. The offset of
// zeros is 0.
typedef struct pl_range {
  int64_t offset, bytes;
} pl_range;
