#include "passes/remarks.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace polyloom {

std::string About(double count) {
  if (std::abs(count - std::round(count)) < 1e-6 && count < 1000) {
    return absl::StrCat(std::lround(count));
  }
  // Two digits are all that an estimate has.
  const double unit =
      std::pow(10, std::max(0.0, std::floor(std::log10(count)) - 1));
  const double rounded = std::round(count / unit) * unit;
  if (rounded >= 1e15) return absl::StrFormat("about %.1e", rounded);
  if (rounded >= 1e9) return absl::StrCat("about ", rounded / 1e9, " billion");
  if (rounded >= 1e6) return absl::StrCat("about ", rounded / 1e6, " million");
  const int64_t whole = std::lround(rounded);
  if (whole < 1000) return absl::StrCat("about ", whole);
  return absl::StrFormat("about %d,%03d", whole / 1000, whole % 1000);
}

std::string Remark::ToString() const {
  std::string line =
      location == SourceLocation() ? "" : location.ToString() + ": ";
  for (const Phrase& phrase : text) {
    line += phrase.text;
    line += absl::StrJoin(phrase.places, ", ",
                          [](std::string* out, const SourceLocation& place) {
                            *out += place.ToString();
                          });
  }
  return line;
}

struct Remarks::Queue {
  ~Queue() { Flush(); }
  void Flush() {
    for (const Remark& remark : std::exchange(waiting, {})) handler(remark);
  }

  RemarkHandler handler;
  std::vector<Remark> waiting;
};

Remarks::Remarks(RemarkHandler handler, bool wants_all)
    : queue_(handler ? std::make_shared<Queue>(std::move(handler)) : nullptr),
      wants_all_(queue_ && wants_all) {}

void Remarks::Refused(const SourceLocation& location,
                      const absl::Status& why) const {
  Add({Topic::kNote, Outcome::kRefused, location,
       Say("not fully optimized: ", why.message())});
}

void Remarks::Add(Remark remark) const {
  if (wants_all_ || (queue_ && remark.outcome == Outcome::kRefused)) {
    if (remark.runs == 0) remark.runs = runs_;
    queue_->waiting.push_back(std::move(remark));
  }
}

Remarks Remarks::For(double runs) const {
  Remarks weighted = *this;
  weighted.runs_ = runs;
  return weighted;
}

size_t Remarks::Mark() const { return queue_ ? queue_->waiting.size() : 0; }

std::vector<Remark> Remarks::TakeSince(size_t mark) const {
  if (!queue_) return {};
  std::vector<Remark>& waiting = queue_->waiting;
  std::vector<Remark> taken(waiting.begin() + static_cast<ptrdiff_t>(mark),
                            waiting.end());
  waiting.resize(mark);
  return taken;
}

void Remarks::Flush() const {
  if (queue_) queue_->Flush();
}

}  // namespace polyloom
