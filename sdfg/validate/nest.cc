#include "sdfg/validate/nest.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sdfg/support/status.h"

namespace polyloom {
namespace {

// The first and the last value of a level's iterator, if it is known to run.
struct Ends {
  int64_t first;
  int64_t last;
};

std::optional<Ends> EndsAt(const OpenLoops::Level& level,
                           const Bindings& point) {
  const SymInt first = Substitute(level.begin, point);
  const SymInt bound = Substitute(level.end, point) - (level.step > 0 ? 1 : -1);
  const SymInt steps = FloorDiv(bound - first, level.step);
  const std::optional<int64_t> last = (first + steps * level.step).AsConstant();
  if (!last || !first.AsConstant() || steps.Bounds().min < 0) {
    return std::nullopt;
  }
  return Ends{*first.AsConstant(), *last};
}

}  // namespace

OpenLoops::OpenLoops(const std::vector<Symbol>& graph_symbols) {
  for (const Symbol& symbol : graph_symbols) {
    point_[symbol.name] = Typical(symbol);
  }
}

bool OpenLoops::Visit(size_t level, const SymInt& goal,
                      const Predicate& predicate) {
  if (conditions_ > 0) return false;
  for (; level < levels_.size(); ++level) {
    const std::optional<Ends> ends = EndsAt(levels_[level], point_);
    if (!ends) return false;
    const std::string& name = levels_[level].iterator.name;
    const int64_t slope = Coefficient(goal, name).value_or(1);
    const bool grows = levels_[level].step > 0 ? slope > 0 : slope < 0;
    point_[name] = grows ? ends->last : ends->first;
  }
  return Substitute(predicate, point_).always();
}

std::string OpenLoops::Describe(const Indices& values) const {
  std::map<std::string, SymInt> used;
  for (const SymInt& value : values) {
    for (const Symbol& symbol : SymbolsOf(value)) {
      used[symbol.name] = point_.at(symbol.name);
    }
  }
  if (used.empty()) return "";
  return absl::StrCat(" at ",
                      absl::StrJoin(used, ", ", absl::PairFormatter(" = ")));
}

absl::Status OpenLoops::CheckIterator() {
  const Level& level = levels_.back();
  const Symbol& iterator = level.iterator;
  std::optional<Ends> ends = EndsAt(level, {});
  if (!ends && Visit(0, level.end, {})) ends = EndsAt(level, point_);
  if (!ends) return absl::OkStatus();
  const int64_t second =
      ends->first + (ends->first == ends->last ? 0 : level.step);
  for (const int64_t value : {ends->first, second, ends->last}) {
    if (!iterator.range.Contains(value) || value % iterator.divisor != 0) {
      return Invalid("iterator ", iterator.name, " takes the value ", value,
                     Describe({level.begin, level.end}),
                     ", which its range or divisor excludes");
    }
  }
  return absl::OkStatus();
}

absl::Status OpenLoops::CheckBounds(const Memlet& memlet, const Shape& shape) {
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const SymInt& subscript = memlet.subscripts[axis];
    for (const SymInt& excess : {-1 - subscript, subscript - shape[axis]}) {
      if (excess.Bounds().max >= 0 && Visit(0, excess, memlet.predicate) &&
          Substitute(excess, point_).Bounds().min >= 0) {
        return Invalid("the subscript ", subscript, " is out of bounds of ",
                       "size ", shape[axis],
                       Describe({subscript, shape[axis]}));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status OpenLoops::CheckIndependent(const Memlet& write,
                                         size_t outermost) {
  const auto element = [&] {
    return StaticShape(Substitute(write, point_).subscripts);
  };
  for (size_t i = outermost; i < levels_.size(); ++i) {
    const Level& level = levels_[i];
    const std::string& name = level.iterator.name;
    const auto moves = [&](const SymInt& subscript) {
      return Coefficient(subscript, name).value_or(0) != 0;
    };
    if (level.excludes == Level::Excludes::kNothing ||
        (level.excludes == Level::Excludes::kOverwrites && write.reduction) ||
        std::ranges::any_of(write.subscripts, moves) ||
        !Visit(0, 0, write.predicate)) {
      continue;
    }
    const auto [first, last] = EndsAt(level, point_).value();
    const auto hit = element();
    if (first == last || !hit) continue;
    point_[name] = first + level.step;
    if (Visit(i + 1, 0, write.predicate) && element() == hit) {
      return Invalid(
          "two iterations of ", name, " write the element [",
          absl::StrJoin(*hit, ", "), "] ",
          write.reduction ? "on different threads" : "without a reduction");
    }
  }
  return absl::OkStatus();
}

}  // namespace polyloom
