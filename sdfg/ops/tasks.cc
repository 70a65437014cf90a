#include "sdfg/ops/tasks.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "sdfg/support/status.h"

namespace polyloom::ops {
namespace {

// Schedules are chosen for full blocks, however short the example was.
constexpr int64_t kTypicalCount = 256;

SymInt Append(Builder& builder, Let let) {
  let.symbol.typical =
      std::clamp(kTypicalCount, let.symbol.range.min, let.symbol.range.max);
  SymInt symbol = let.symbol;
  builder.Append(std::move(let));
  return symbol;
}

}  // namespace

TaskBuilder::TaskBuilder(const Builder& outer)
    : builder_(outer.sdfg(), tasks_.body),
      first_scratch_(outer.sdfg().containers().size()) {
  builder_.set_location(outer.location());
}

SymInt TaskBuilder::OneOf(std::string name, const SymInt& count) {
  if (count == 1) return 0;
  const Symbol iterator = MakeIterator(UnusedName(std::move(name)), 0, count);
  tasks_.dimensions.push_back({iterator, 0, count});
  return iterator;
}

SymInt TaskBuilder::Bind(std::string name, const Scalar& value,
                         const SymInt& most) {
  return Append(builder_, Let::Of(UnusedName(std::move(name)), 0, most, value));
}

SymInt TaskBuilder::Bind(std::string name, const SymInt& value,
                         const SymInt& most) {
  SymInt clamped = Max(Min(value, most), 0);
  if (clamped.AsConstant()) return clamped;
  // Bounds as tight as these tell a launch how much work it has.
  return Append(builder_, Let::Of(UnusedName(std::move(name)), clamped, clamped,
                                  Scalar::Index(0)));
}

absl::Status TaskBuilder::For(
    std::string name, const SymInt& count,
    absl::FunctionRef<absl::Status(const SymInt&)> write) {
  if (count == 1) return write(0);
  const Symbol iterator = MakeIterator(UnusedName(std::move(name)), 0, count);
  Body outer = std::exchange(tasks_.body, {});
  RETURN_IF_ERROR(write(iterator));
  builder_.Append(Loop{iterator, 0, count, 1,
                       std::exchange(tasks_.body, std::move(outer))});
  return absl::OkStatus();
}

absl::Status TaskBuilder::ForBlocks(
    const std::string& name, const Extent& all, int64_t size,
    absl::FunctionRef<absl::Status(const Extent&)> write) {
  if (const std::optional<int64_t> count = all.count.AsConstant()) {
    size = CeilQuotient(*count, CeilQuotient(*count, size));
  }
  return For(name, CeilDiv(all.count, size), [&](const SymInt& block) {
    return write({all.first + block * size,
                  Bind(name + "_count", all.count - block * size, size)});
  });
}

Tasks TaskBuilder::Finish() && {
  for (size_t i = first_scratch_; i < builder_.sdfg().containers().size();
       ++i) {
    tasks_.scratch.push_back(static_cast<ContainerId>(i));
  }
  return std::move(tasks_);
}

std::string TaskBuilder::UnusedName(std::string name) const {
  while (std::ranges::count(builder_.sdfg().symbols, name, &Symbol::name) > 0) {
    name += '_';
  }
  return name;
}

}  // namespace polyloom::ops
