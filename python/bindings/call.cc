#include "python/bindings/call.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

#include "python/bindings/support.h"

namespace polyloom::python {
namespace {

// A large result often lies in fresh memory, and its page faults can take
// longer than computing it. NumPy asks the same for its own arrays.
void PreferHugePages(const polyloom_tensor& tensor) {
  constexpr size_t kHugePage = 2 << 20;
  size_t bytes = ByteSize(static_cast<DType>(tensor.dtype));
  for (const int64_t size : absl::Span(tensor.shape, tensor.rank))
    bytes *= size;
  if (bytes < kHugePage) return;
  const size_t offset =
      reinterpret_cast<uintptr_t>(tensor.data) % getpagesize();
  madvise(static_cast<char*>(tensor.data) - offset, offset + bytes,
          MADV_HUGEPAGE);
}

}  // namespace

void Call(Program& program, absl::Span<const polyloom_tensor> inputs,
          absl::Span<const polyloom_tensor> outputs, const Venue& venue) {
  if (venue.stream) {
    return OrRaise(
        program.RunOnDevice(inputs, outputs, *venue.stream, venue.workspace));
  }
  for (const polyloom_tensor& output : outputs) PreferHugePages(output);
  if (venue.threads > 0) OrRaise(program.SetThreads(venue.threads));
  program.BorrowThreads(venue.borrows);
  OrRaise(program.Run(inputs, outputs));
}

}  // namespace polyloom::python
