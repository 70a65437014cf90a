#include "passes/gpu/fragments.h"

#include <cstdint>
#include <string_view>
#include <utility>

#include "passes/gpu/kernel.h"

namespace polyloom::gpu {
namespace {

// A warp loads the operands of so many neighbouring columns at once.
constexpr int64_t kLeastUnit = 16;

Fragments::Side SideOf(Deal deal, int64_t warps, const SymInt& warp,
                       const SymInt& lane) {
  deal.turns *= CeilQuotient(kLeastUnit, deal.size());
  return {deal, warps, deal.size() * warps, Mod(warp, warps),
          Mod(lane, deal.lanes)};
}

}  // namespace

Fragments::Fragments(Sdfg& sdfg, const BlockShape& shape)
    : sdfg_(sdfg),
      shape_(shape),
      thread_(NewDimension("t", shape.Threads(), Schedule::kThread)),
      rows_(SideOf(instruction().rows, shape.row_warps,
                   FloorDiv(thread(), kWarpSize * shape.column_warps),
                   FloorDiv(thread(), instruction().columns.lanes))),
      columns_(SideOf(instruction().columns, shape.column_warps,
                      FloorDiv(thread(), kWarpSize), thread())) {}

Node Fragments::InThreads(Body body) const {
  return ThreadMap({thread_}, std::move(body));
}

Node Fragments::InOneThread(Body body) {
  return ThreadMap({NewDimension("t", 1, Schedule::kThread)}, std::move(body));
}

ContainerId Fragments::AddShared(ContainerId like, std::string_view suffix,
                                 Shape shape, DType dtype, Storage storage) {
  return locals_.emplace_back(
      AddKernelLocal(sdfg_, like, suffix, std::move(shape), dtype, storage));
}

Memlet Fragments::AddRegisters(ContainerId like, std::string_view suffix,
                               Shape shape, DType dtype, Indices at) {
  shape.insert(shape.begin(), thread_.end);
  at.insert(at.begin(), thread());
  return {
      locals_.emplace_back(AddKernelLocal(sdfg_, like, suffix, std::move(shape),
                                          dtype, Storage::kPerThread)),
      std::move(at)};
}

}  // namespace polyloom::gpu
