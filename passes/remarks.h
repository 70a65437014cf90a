#ifndef POLYLOOM_PASSES_REMARKS_H_
#define POLYLOOM_PASSES_REMARKS_H_

// A pass says what it has done with the code of a source location, and why it
// has not done more:
//
//   remarks.Done(Topic::kTiled, nest.location, rows, "x", columns,
//                " results stay in registers");
//   remarks.Missed(Topic::kParallel, nest.location, "too little work");
//   remarks.Refused(nest.location, kernel.status());
//
// The text follows "tiled" or "not tiled" in a report for the program's author.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "sdfg/node.h"

namespace polyloom {

enum class Topic : uint8_t {
  kMoved,    // Its work is now done by the places that the text mentions.
  kRemoved,  // It takes no code at all.
  kNote,     // Anything else, such as the choice of an algorithm.
  kFused,
  kTiled,
  kVectorized,
  kParallel,
};

enum class Outcome : uint8_t {
  kDone,
  kMissed,
  kForbidden,  // Missed because of a dependence, whatever else holds.
  kRefused,    // The pass gave up, and the code stays slow. Every user is told.
};

// Words, or something that a report may name in its own way.
struct Phrase {
  std::string text;
  std::vector<SourceLocation> places;  // If there are any, in place of `text`.
  bool is_access = false;              // As in "a[i - 1][j]".

  bool operator==(const Phrase&) const = default;
};
using Sentence = std::vector<Phrase>;

// Joins strings, numbers, locations, vectors of locations, and sentences.
template <typename... Pieces>
Sentence Say(const Pieces&... pieces) {
  Sentence all;
  const auto add = [&]<typename Piece>(const Piece& piece) {
    if constexpr (std::is_same_v<Piece, Sentence>) {
      all.insert(all.end(), piece.begin(), piece.end());
    } else if constexpr (std::is_same_v<Piece, SourceLocation> ||
                         std::is_same_v<Piece, std::vector<SourceLocation>>) {
      all.push_back({.places = std::vector<SourceLocation>{piece}});
    } else {
      all.push_back({absl::StrCat(piece)});
    }
  };
  (add(pieces), ...);
  return all;
}

// An estimate, as in "7", "about 7,700" or "about 12 million".
std::string About(double count);

struct Remark {
  Topic topic = Topic::kNote;
  Outcome outcome = Outcome::kRefused;
  SourceLocation location;
  Sentence text;
  // How often the code in question runs, or 0 if that is unknown. A report
  // leaves out what is said of a negligible part of a location's work.
  double runs = 0;

  // As in "gemm.c:12: text", or only the text if the location is unknown.
  std::string ToString() const;

  bool operator==(const Remark&) const = default;
};

using RemarkHandler = std::function<void(const Remark&)>;

// Where passes put their remarks. These wait there until Flush(), or until the
// last copy of the sink is gone, so a pass can take back those about an attempt
// that it gives up.
class Remarks {
 public:
  Remarks() = default;  // Drops everything.
  // Unless `wants_all`, only refusals are kept.
  explicit Remarks(RemarkHandler handler, bool wants_all = false);

  // Ask this before any analysis that only serves a remark.
  bool wants_all() const { return wants_all_; }

  template <typename... Pieces>
  void Done(Topic topic, const SourceLocation& location,
            const Pieces&... text) const {
    if (wants_all_) Add({topic, Outcome::kDone, location, Say(text...)});
  }
  template <typename... Pieces>
  void Missed(Topic topic, const SourceLocation& location,
              const Pieces&... text) const {
    if (wants_all_) Add({topic, Outcome::kMissed, location, Say(text...)});
  }
  void Refused(const SourceLocation& location, const absl::Status& why) const;
  void Add(Remark remark) const;

  // The same sink, for remarks about code that runs so often.
  Remarks For(double runs) const;

  size_t Mark() const;
  // Removes the remarks that were added after Mark() returned `mark`.
  std::vector<Remark> TakeSince(size_t mark) const;

  void Flush() const;

 private:
  struct Queue;

  std::shared_ptr<Queue> queue_;
  bool wants_all_ = false;
  double runs_ = 0;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_REMARKS_H_
