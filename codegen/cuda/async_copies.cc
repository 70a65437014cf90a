#include "codegen/cuda/async_copies.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/log/check.h"
#include "absl/strings/str_cat.h"
#include "codegen/c/index.h"
#include "codegen/cuda/address.h"
#include "codegen/cuda/copies_cuh.h"
#include "sdfg/traverse.h"

namespace polyloom::cuda {

c::Writer& AsyncCopies::out() {
  function_.prelude().Define("pl_ring",
                             [] { return absl::StrCat(kCopiesCuh, "\n"); });
  return function_.out();
}

void AsyncCopies::DeclareRing() { out().Line("pl_ring pl_slots(pl_shared);"); }

void AsyncCopies::PrintCopy(const Map& map, const Bindings& bindings) {
  const auto& copy = std::get<Tasklet>(map.body.front().content);
  // On its own, since a read that never happens would fold to a zero.
  const Memlet read = Substitute(copy.value.memlet(), bindings);
  Bindings origin;
  int64_t bytes = ByteSize(copy.value.dtype());
  for (const Dimension& dimension : map.dimensions) {
    origin[dimension.iterator.name] = 0;
    bytes *= Typical(dimension.end);
  }
  const Memlet to = Substitute(Substitute(copy.output, bindings), origin);
  if (map.dimensions.front().schedule == Schedule::kAsync) {
    const Memlet from = Substitute(read, origin);
    const std::string address = PrintAddress(function_, to);
    const std::string source = function_.NameOf(from.container);
    const c::Code offset = c::PrintIndex(function_, OffsetOf(function_, from));
    return out().Line("pl_copy_chunk(", address, ", ", source, ", ", offset,
                      ", ", c::PrintPredicate(function_, from.predicate), ");");
  }
  const std::optional<TensorBox> box =
      AsTensorBox(function_.sdfg(), read, map.dimensions);
  CHECK(box.has_value());
  if (std::ranges::count(tensor_maps_, box->map) == 0) {
    tensor_maps_.push_back(box->map);
  }
  std::string arguments = PrintPlainAddress(function_, to);
  absl::StrAppend(
      &arguments, ", &pl_map_",
      std::ranges::find(tensor_maps_, box->map) - tensor_maps_.begin(),
      ", pl_slots.expect(", c::PrintIndex(function_, to.subscripts.front()),
      ", ", bytes, ")");
  for (const SymInt& coordinate : box->corner) {
    absl::StrAppend(&arguments, ", ", c::PrintIndex(function_, coordinate));
  }
  out().Line("pl_copy_box(", arguments, ");");
}

void AsyncCopies::PrintSync(const Sync& sync) {
  const c::Code value = c::PrintIndex(function_, sync.value);
  switch (sync.kind) {
    case Sync::Kind::kCopies:
      return out().Line("pl_wait_for_copies<", value, ">();");
    case Sync::Kind::kFence:
      return out().Line("pl_fence_shared();");
    default:
      return out().Line("pl_slots.", Name(sync.kind), "(", value, ");");
  }
}

}  // namespace polyloom::cuda
