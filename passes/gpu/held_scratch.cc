#include "passes/gpu/held_scratch.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "passes/gpu/kernel.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {

Predicate Below(const SymInt& place, const SymInt& extent) {
  if (Less(place, extent).always() || extent.terms().size() != 1) {
    return Less(place, extent);
  }
  const Atom& atom = *extent.terms().front().factors.front();
  if (atom.kind == Atom::Kind::kMin && extent == Min(atom.lhs, atom.rhs)) {
    return Below(place, atom.lhs) && Below(place, atom.rhs);
  }
  for (const SymInt& part : {atom.lhs, atom.rhs}) {
    if (extent == Max(part, 0) && extent != part) return Below(place, part);
  }
  return Less(place, extent);
}

Share::Share(const Fragments& fragments, Dimension row_dimension,
             std::optional<Dimension> column_dimension)
    : row(std::move(row_dimension)),
      column(std::move(column_dimension)),
      row_slot(NewDimension("row", fragments.rows().Slots(row.end),
                            Schedule::kUnrolled)),
      run(NewDimension("run", 1)),
      lane(NewDimension("column", 1)) {
  const SymInt down = fragments.rows().Position(row_slot.iterator);
  point[row.iterator.name] = down;
  has_row = Below(down, row.end);
  if (!column) return;
  const Fragments::Side& side = fragments.columns();
  run = NewDimension("run", side.Slots(column->end) / side.deal.run,
                     Schedule::kUnrolled);
  lane = NewDimension("column", side.deal.run, Schedule::kUnrolled);
  column_slot = run.iterator * lane.end + lane.iterator;
  const SymInt across = side.Position(column_slot);
  point[column->iterator.name] = across;
  has_column = Below(across, column->end);
}

Body Share::Over(Body body, bool is_wide) const {
  Dimension last = lane;
  if (is_wide) last.schedule = Schedule::kVector;
  // A thread has few rows. What its many columns share, such as a bias, would
  // take a register each if it had to last from one row to the next.
  return gpu::Over({run, row_slot, last}, std::move(body));
}

Memlet Share::AddRegisters(Fragments& fragments, ContainerId like,
                           std::string_view suffix, DType dtype) const {
  return fragments.AddRegisters(like, suffix,
                                {row_slot.end, run.end * lane.end}, dtype,
                                {row_slot.iterator, column_slot});
}

bool HeldScratch::HasRows(const Scalar& value) const {
  return std::ranges::any_of(ReadsOf(value), [&](const Memlet& read) {
    return rows_.AxisOf(read.container).has_value();
  });
}

std::optional<size_t> HeldScratch::ColumnAxisOf(ContainerId id) const {
  const Shape& shape = fragments_.sdfg()[id].shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis != rows_.AxisOf(id) && shape[axis] != 1) return axis;
  }
  return std::nullopt;
}

ContainerId HeldScratch::LocalOf(ContainerId id) {
  if (std::ranges::count(scratch_, id) == 0) return id;
  const auto [entry, is_new] = locals_.try_emplace(id);
  if (!is_new) return entry->second;
  Shape shape = fragments_.sdfg()[id].shape;
  const DType dtype = fragments_.sdfg()[id].dtype;
  if (const std::optional<size_t> row = rows_.AxisOf(id)) {
    const std::optional<size_t> column = ColumnAxisOf(id);
    shape = {fragments_.rows().Slots(shape[*row]),
             column ? fragments_.columns().Slots(shape[*column]) : 1};
    return entry->second =
               fragments_.AddRegisters(id, "own", shape, dtype, {}).container;
  }
  for (SymInt& size : shape) size = size.Bounds().max;
  return entry->second = fragments_.AddShared(id, "shared", shape, dtype);
}

Node HeldScratch::Redirected(Node node) {
  EditEachMemlet(node, [&](Memlet& memlet, Access) {
    if (rows_.AxisOf(memlet.container)) {
      status_.Update(Unsupported("a value of one row decides for all"));
    }
    memlet.container = LocalOf(memlet.container);
  });
  return node;
}

Memlet HeldScratch::AtPoint(const Memlet& memlet, const Share& share) {
  const std::optional<size_t> row = rows_.AxisOf(memlet.container);
  Memlet own = Substitute(memlet, share.point);
  own.container = LocalOf(memlet.container);
  if (!row) {
    own.predicate = own.predicate && share.has_row && share.has_column;
    return own;
  }
  const std::optional<size_t> column = ColumnAxisOf(memlet.container);
  Indices expected(memlet.subscripts.size());
  expected[*row] = share.row.iterator;
  if (column && share.column) expected[*column] = share.column->iterator;
  if (memlet.subscripts != expected || (column && !share.column)) {
    status_.Update(Unsupported("a thread lacks an element of ",
                               fragments_.sdfg()[memlet.container].name));
  }
  own.subscripts = {fragments_.thread(), share.row_slot.iterator,
                    column ? share.column_slot : 0};
  return own;
}

Scalar HeldScratch::AtPoint(const Scalar& value, const Share& share) {
  return Rewrite(value, [&](const Scalar& part) {
    if (part.op() == ScalarOp::kRead) {
      return Scalar::Read(AtPoint(part.memlet(), share), part.dtype());
    }
    return part.operands().empty() ? Substitute(part, share.point) : part;
  });
}

Tasklet HeldScratch::AtPoint(const Tasklet& tasklet, const Share& share) {
  return {AtPoint(tasklet.output, share), AtPoint(tasklet.value, share)};
}

}  // namespace polyloom::gpu
