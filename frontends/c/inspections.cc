// The part of IndexReader that lets a call look at memory before it runs: at
// the integers that become subscripts, and at arrays of pointers.

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontends/c/index_reader.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

// Each step along an array of bounds is taken to add so much.
constexpr int64_t kTypicalRow = 32;

}  // namespace

std::optional<std::vector<SymInt>> IndexReader::WhenReached() const {
  const auto varies = [&](const SymInt& span) {
    return place_.domain.Varies(span);
  };
  // The greatest values of several need not come together.
  if (!place_.is_certain || std::ranges::count_if(place_.spans, varies) > 1) {
    return std::nullopt;
  }
  std::vector<SymInt> non_negative;
  for (const SymInt& span : place_.spans) {
    const SymInt margin = place_.domain.Greatest(span) - 1;
    if (margin.Bounds().min < 0) non_negative.push_back(margin);
  }
  return non_negative;
}

bool IndexReader::UsesData(const SymInt& value) const {
  return std::ranges::any_of(place_.elements, [&](const BoundElement& element) {
    return Uses(value, element.symbol.name);
  });
}

// The call reads all from the least subscript to the greatest. Those two have
// to be ones that the source reads, so that all of them exist.
absl::Status IndexReader::RequireExactEnds(const SymInt& offset) {
  const std::optional<std::vector<SymInt>> needs = WhenReached();
  if (!needs || UsesData(offset)) return FromMemory();
  for (const SymInt& value : *needs) assumptions_.Require(value, {});
  const auto ragged = std::ranges::find_if(
      place_.spans, [&](const SymInt& span) { return UsesData(span); });
  if (ragged == place_.spans.end()) return absl::OkStatus();
  const std::vector<Symbol> used = SymbolsOf(offset);
  if (std::ranges::count_if(used, [&](const Symbol& symbol) {
        return place_.domain.Varies(symbol);
      }) > 1) {
    return FromMemory();
  }
  // The loop has a length, or one row ends where the next begins.
  for (const BoundElement& end : place_.elements) {
    if (!place_.domain.Varies(*ragged - end.symbol)) return absl::OkStatus();
    for (const BoundElement& begin : place_.elements) {
      Address next = begin.address;
      next.subscripts.back() = next.subscripts.back() + 1;
      if (*ragged != SymInt(end.symbol) - begin.symbol || next != end.address ||
          next.subscripts.size() != 1) {
        continue;
      }
      Inspect(Scan::Kind::kRisingValues, *next.variable,
              place_.domain.Least(begin.address.subscripts[0]),
              place_.domain.Greatest(next.subscripts[0]));
      return absl::OkStatus();
    }
  }
  return FromMemory();
}

Scan IndexReader::Inspect(Scan::Kind kind, const Variable& array,
                          const SymInt& first, const SymInt& last,
                          int64_t step) {
  const auto symbol = [&](const char* role) {
    return parameters_.SymbolOf(parameters_.Derive(
        {.text =
             absl::StrCat(role, static_cast<int>(kind), " of ", array.text,
                          " from ", first.ToString(), " to ", last.ToString()),
         .name = absl::StrCat(role, "_", array.Name()),
         .is_found_by_call = true}));
  };
  const Inspection inspection = {
      &array,
      {kind, array.dtype, first, last, step, symbol("least"), symbol("most")}};
  AddNew(assumptions_.inspections, inspection);
  return inspection.scan;
}

absl::StatusOr<Let> IndexReader::Bind(const Address& address,
                                      const Scalar& value) {
  const Variable& array = *address.variable;
  if (address.subscripts.size() != array.rows.size() + 1 ||
      !array.tables.empty() || changes_.StoresInto(array) ||
      changes_.Assigns(array) || ByteSize(array.dtype) < 2) {
    return FromMemory();
  }
  SymInt offset = address.subscripts[0];
  int64_t step = 1;
  for (size_t axis = 1; axis < address.subscripts.size(); ++axis) {
    ASSIGN_OR_RETURN(const SymInt size, RowSize(array.rows[axis - 1]));
    offset = offset * size + address.subscripts[axis];
    step = address.subscripts[axis].AsConstant()
               ? step * size.AsConstant().value_or(1)
               : 1;
  }
  RETURN_IF_ERROR(RequireExactEnds(offset));
  const Scan scan =
      Inspect(Scan::Kind::kValues, array, place_.domain.Least(offset),
              place_.domain.Greatest(offset), step);
  parameters_.NoteUse(scan.least, Parameters::Use::kOffset);
  parameters_.NoteUse(scan.most, Parameters::Use::kSize);
  Let let =
      Let::Of(parameters_.NameIterator(array.Name() + "_at", place_.domain),
              scan.least, scan.most, Cast(value, DType::kInt64));
  let.symbol.typical = std::clamp(kTypicalRow * (1 + offset.constant_term()),
                                  let.symbol.range.min, let.symbol.range.max);
  place_.domain = place_.domain.After(let);
  place_.elements.push_back({address, let.symbol});
  return let;
}

// Under two tables, the call follows the pointer to each plane of a box, and
// reads the same entries there. Nothing if the source might leave out some.
std::optional<int64_t> IndexReader::PlaneStride(
    const Indices& subscripts) const {
  const auto varies = [&](const SymInt& span) {
    return place_.domain.Varies(span);
  };
  if (place_.skips_values || std::ranges::any_of(place_.spans, varies)) {
    return std::nullopt;
  }
  std::optional<int64_t> stride;
  for (const Symbol& iterator : place_.domain.iterators()) {
    const std::optional<int64_t> step =
        Coefficient(subscripts[0], iterator.name);
    if (step == 0) continue;
    if (!step || Uses(subscripts.back(), iterator.name) ||
        std::abs(*step) != stride.value_or(std::abs(*step))) {
      return std::nullopt;
    }
    stride = std::abs(*step);
  }
  return stride.value_or(1);
}

// Steps into the row that the entry of a table points to.
Address IndexReader::RowAt(Address entry) {
  RowRead read = {entry.variable, {}, WhenReached()};
  for (const SymInt& subscript : entry.subscripts) {
    read.box.least.push_back(place_.domain.Least(subscript));
    read.box.most.push_back(place_.domain.Greatest(subscript));
    if (UsesData(subscript)) read.needs.reset();
  }
  if (entry.subscripts.size() > 1) {
    const std::optional<int64_t> stride = PlaneStride(entry.subscripts);
    read.box.plane_stride = stride.value_or(1);
    if (!stride) read.needs.reset();
  }
  if (entry.subscripts.size() == entry.variable->tables.size() &&
      !place_.domain.empty()) {
    AddNew(assumptions_.row_reads, read);
  }
  entry.subscripts.emplace_back(0);
  return entry;
}

// Of the std::vector at `entry`. All that a loop asks have to have one size.
absl::StatusOr<SymInt> IndexReader::SizeOfRow(const Address& entry) {
  const Variable& array = *entry.variable;
  const size_t level = entry.subscripts.size();
  if (level == 0 || level > array.tables.size()) return FromMemory();
  if (absl::StatusOr<SymInt> size = Invariant(entry, ".size()", DType::kUint64);
      size.ok() || level > 1) {
    return size;
  }
  const SymInt& row = entry.subscripts[0];
  RETURN_IF_ERROR(RequireExactEnds(row));
  const Scan scan = Inspect(
      Scan::Kind::kLengths, array, place_.domain.Least(row),
      place_.domain.Greatest(row),
      array.tables.size() > 1 ? array.tables[1] : ByteSize(array.dtype));
  parameters_.NoteUse(scan.least, Parameters::Use::kSize);
  assumptions_.Require(SymInt(scan.least) - scan.most, {});
  return SymInt(scan.least);
}

}  // namespace polyloom::c_frontend
