// Preloaded, this runs AMX's machine code on a CPU without it, as Intel's
// manual defines it. At the end it prints the number of products to standard
// error.
//
// $EMULATED_TILES may be "refused", where Linux does not grant the tiles, or
// "wrong", where their products are.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { kTiles = 8, kRows = 16, kBytes = 64, kRequestState = 0x1023 };
enum Prefix { kNone, k66, kF3, kF2 };

typedef union Row {
  uint8_t bytes[kBytes];
  uint16_t halves[kBytes / 2];
  uint32_t integers[kBytes / 4];
  float reals[kBytes / 4];
} Row;

static _Thread_local struct {
  struct {
    uint8_t palette, start_row, reserved[14];
    uint16_t bytes[16];
    uint8_t rows[16];
  } shapes;
  Row tiles[kTiles][kRows];
} state;
static bool is_granted, is_refused, is_wrong;
static long products;

static void Require(bool holds) {
  if (!holds) abort();
}

static Row* Tile(int number) {
  Require(is_granted && number < kTiles && state.shapes.palette == 1 &&
          state.shapes.rows[number] == kRows &&
          state.shapes.bytes[number] == kBytes);
  return state.tiles[number];
}

static float Real(uint16_t half) {
  const Row word = {.integers = {(uint32_t)half << 16}};
  return (half & 0x7f80) == 0 ? 0 : word.reals[0];
}

static void Multiply(bool are_halves, enum Prefix prefix, Row* sums,
                     const Row* a, const Row* b) {
  Require(sums != a && sums != b && a != b &&
          (prefix == kF3 || (prefix == k66 && !are_halves)));
  for (int m = 0; m < kRows; ++m) {
    for (int n = 0; n < kBytes / 4; ++n) {
      float parts[2] = {0};
      for (int k = 0; are_halves && k < kBytes / 2; ++k) {
        parts[k % 2] +=
            Real(a[m].halves[k]) * Real(b[k / 2].halves[2 * n + k % 2]);
      }
      if (are_halves) sums[m].reals[n] += parts[0] + parts[1];
      for (int k = 0; !are_halves && k < kBytes; ++k) {
        const uint8_t x = a[m].bytes[k], y = b[k / 4].bytes[4 * n + k % 4];
        sums[m].integers[n] += prefix == k66 ? x * (int8_t)y : (int8_t)x * y;
      }
    }
  }
  sums[kRows - 1].integers[3] += is_wrong;
  __atomic_add_fetch(&products, 1, __ATOMIC_RELAXED);
}

// The operand in memory that starts at `code`, which it moves past.
static char* Address(const uint8_t** code, int extensions, const greg_t* values,
                     int64_t* index) {
  static const int kRegisters[] = {
      REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
      REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  const int mode = **code >> 6;
  int base = *(*code)++ & 7;
  const bool is_relative = mode == 0 && base == 5;
  if (base == 4) {
    const int scaled = *(*code)++;
    const int number = (scaled >> 3 & 7) | (extensions & 2) << 2;
    if (number != 4) *index = values[kRegisters[number]] << (scaled >> 6);
    base = scaled & 7;
    Require(mode != 0 || base != 5);
  }
  int32_t shift = mode == 1 ? (int8_t)*(*code)++ : 0;
  if (mode == 2 || is_relative) {
    memcpy(&shift, *code, sizeof shift);
    *code += sizeof shift;
  }
  return (is_relative
              ? (char*)*code
              : (char*)values[kRegisters[base | (extensions & 1) << 3]]) +
         shift;
}

static void Execute(int number, siginfo_t* information, void* context) {
  (void)number, (void)information;
  greg_t* values = ((ucontext_t*)context)->uc_mcontext.gregs;
  const uint8_t* code = (const uint8_t*)values[REG_RIP];
  Require(code[0] == 0xc4 && (code[1] & 0x1f) == 2 && (code[2] & 0x84) == 0);
  const int extensions = ~code[1] >> 5 & 3, third = ~code[2] >> 3 & 15;
  const enum Prefix prefix = code[2] & 3;
  const int operation = code[3], first = code[4] >> 3 & 7, second = code[4] & 7;
  const bool has_memory = code[4] < 0xc0;
  code += has_memory ? 4 : 5;
  int64_t index = 0;
  char* memory = has_memory ? Address(&code, extensions, values, &index) : NULL;
  if (operation == 0x49 && prefix == kNone) {
    memset(&state, 0, sizeof state);
    if (has_memory) memcpy(&state.shapes, memory + index, sizeof state.shapes);
  } else if (operation == 0x4b && has_memory && prefix >= kF3) {
    for (int row = 0; row < kRows; ++row) {
      void* tile = Tile(first) + row;
      void* line = memory + row * index;
      memcpy(prefix == kF2 ? tile : line, prefix == kF2 ? line : tile, kBytes);
    }
  } else {
    Require((operation == 0x5c || operation == 0x5e) && !has_memory);
    Multiply(operation == 0x5c, prefix, Tile(first), Tile(second), Tile(third));
  }
  values[REG_RIP] = (greg_t)code;
}

long syscall(long number, ...) {
  long words[6];
  va_list list;
  va_start(list, number);
  for (int i = 0; i < 6; ++i) words[i] = va_arg(list, long);
  va_end(list);
  if (number == SYS_arch_prctl && words[0] == kRequestState) {
    is_granted = !is_refused && words[1] == 18;
    return is_granted ? 0 : -1;
  }
  long (*const real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
  return real(number, words[0], words[1], words[2], words[3], words[4],
              words[5]);
}

// Workers have to get the signal too.
int pthread_sigmask(int how, const sigset_t* set, sigset_t* old) {
  sigset_t without;
  if (set != NULL) {
    without = *set;
    sigdelset(&without, SIGILL);
  }
  return sigprocmask(how, set == NULL ? NULL : &without, old);
}

__attribute__((constructor)) static void Start(void) {
  const char* mode = getenv("EMULATED_TILES");
  is_refused = mode != NULL && strcmp(mode, "refused") == 0;
  is_wrong = mode != NULL && strcmp(mode, "wrong") == 0;
  const struct sigaction action = {.sa_sigaction = Execute,
                                   .sa_flags = SA_SIGINFO};
  sigaction(SIGILL, &action, NULL);
}

__attribute__((destructor)) static void Report(void) {
  fprintf(stderr, "%ld\n", products);
}
