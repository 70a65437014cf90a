#include "sdfg/node.h"

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_cat.h"
#include "sdfg/support/names.h"

namespace polyloom {
namespace {

constexpr std::array<std::string_view, 12> kScheduleNames = {
    "sequential", "parallel", "balanced", "vector",       "unrolled", "grid",
    "warp",       "thread",   "matrix",   "group_matrix", "async",    "bulk"};
constexpr std::array<std::string_view, 7> kSyncNames = {
    "copies",    "products",  "fence",    "slot_free",
    "slot_sent", "slot_full", "slot_used"};

}  // namespace

std::string SourceLocation::ToString() const {
  if (file.empty()) return label;
  std::string text = file;
  if (line > 0) absl::StrAppend(&text, ":", line);
  if (!label.empty()) absl::StrAppend(&text, " (", label, ")");
  return text;
}

Let Let::Of(std::string name, SymInt least, SymInt most, Scalar value) {
  Symbol symbol{std::move(name), Max(least, most).Bounds()};
  symbol.range.min = least.Bounds().min;
  return {std::move(symbol), std::move(least), std::move(most),
          std::move(value)};
}

Scalar Let::Clamped() const {
  return Scalar::Apply(
      ScalarOp::kMax,
      {Scalar::Index(least),
       Scalar::Apply(ScalarOp::kMin, {value, Scalar::Index(most)})});
}

bool IsThreaded(Schedule schedule) {
  return schedule == Schedule::kParallel || schedule == Schedule::kBalanced;
}

std::string_view Name(Schedule schedule) {
  return kScheduleNames[static_cast<int>(schedule)];
}

std::optional<Schedule> ScheduleNamed(std::string_view name) {
  return EnumNamed<Schedule>(kScheduleNames, name);
}

std::string_view Name(Sync::Kind kind) {
  return kSyncNames[static_cast<int>(kind)];
}

std::optional<Sync::Kind> SyncKindNamed(std::string_view name) {
  return EnumNamed<Sync::Kind>(kSyncNames, name);
}

}  // namespace polyloom
