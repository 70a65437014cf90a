#include "sdfg/symbolic/predicate.h"

#include <algorithm>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace polyloom {

Predicate::Predicate(absl::Span<const SymInt> non_negative) {
  for (const SymInt& condition : non_negative) {
    const Interval bounds = condition.Bounds();
    if (bounds.max < 0) {
      conditions_ = {-1};
      return;
    }
    if (bounds.min < 0 &&
        std::ranges::find(conditions_, condition) == conditions_.end()) {
      conditions_.push_back(condition);
    }
  }
}

bool Predicate::never() const { return !always() && conditions_[0] == -1; }

std::string Predicate::ToString() const {
  if (always()) return "true";
  return absl::StrCat(absl::StrJoin(conditions_, " >= 0 && "), " >= 0");
}

Predicate LessEqual(const SymInt& a, const SymInt& b) {
  return Predicate({b - a});
}

Predicate Less(const SymInt& a, const SymInt& b) { return LessEqual(a + 1, b); }

Predicate InRange(const SymInt& value, const SymInt& begin, const SymInt& end) {
  return LessEqual(begin, value) && Less(value, end);
}

Predicate operator&&(const Predicate& a, const Predicate& b) {
  std::vector<SymInt> both(a.conditions().begin(), a.conditions().end());
  both.insert(both.end(), b.conditions().begin(), b.conditions().end());
  return Predicate(both);
}

Predicate Substitute(const Predicate& predicate, const Bindings& bindings) {
  std::vector<SymInt> conditions;
  for (const SymInt& condition : predicate.conditions()) {
    conditions.push_back(Substitute(condition, bindings));
  }
  return Predicate(conditions);
}

}  // namespace polyloom
