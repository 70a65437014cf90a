#ifndef POLYLOOM_COMPILER_EXPLAIN_EXPLANATION_H_
#define POLYLOOM_COMPILER_EXPLAIN_EXPLANATION_H_

// What `polyloom explain` has found, before it becomes text or a page.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/types/span.h"
#include "compiler/explain/trace.h"
#include "passes/remarks.h"
#include "sdfg/node.h"

namespace polyloom::explain {

// A position in Explanation::sites.
enum class SiteId : size_t {};

// Words, and the sites that they mention.
struct Phrase {
  std::vector<std::variant<std::string, SiteId>> parts;

  bool operator==(const Phrase&) const = default;
};

// Joins strings, numbers, sites and phrases.
template <typename... Pieces>
Phrase Say(const Pieces&... pieces) {
  Phrase phrase;
  const auto append = [&]<typename Piece>(const Piece& piece) {
    if constexpr (std::is_same_v<Piece, Phrase>) {
      for (const auto& part : piece.parts) phrase.parts.push_back(part);
    } else if constexpr (std::is_same_v<Piece, SiteId>) {
      phrase.parts.emplace_back(piece);
    } else {
      phrase.parts.emplace_back(absl::StrCat(piece));
    }
  };
  (append(pieces), ...);
  return phrase;
}

// As in "a, b and c". A long list ends with the number of the others.
Phrase List(absl::Span<const SiteId> sites);

enum class Aspect : uint8_t { kFused, kTiled, kVectorized, kParallel, kNote };

std::string_view Name(Aspect aspect);

// What was done, or else one reason why it was not.
struct Finding {
  Aspect aspect = Aspect::kNote;
  bool is_done = false;
  Phrase text;
  // Whether the reason is a dependence, and so holds whatever else does.
  bool is_dependence = false;

  bool operator==(const Finding&) const = default;
};

// All that comes from one source location: a line of C, or a line of a model's
// code in one module.
struct Site {
  SourceLocation location;
  // A position in Explanation::traces. A C loop that is in no region has none.
  std::optional<size_t> trace;
  // The line of C, or the operators and the type of their result.
  std::string summary;
  std::vector<Finding> findings;
  // The sites that do its work, if it has no code of its own.
  std::vector<SiteId> hosts;

  bool Has(Aspect aspect) const;
};

// Sites that differ only in the numbers in their names.
struct Layers {
  std::string name;  // As in "encoder.layer.{0-11}.output".
  std::vector<SiteId> members;
};

struct Explanation {
  std::string input;
  bool is_c = false;
  // The target and the flags that matter, in words.
  std::string settings;
  // One for a model, and one for each region of a C file.
  std::vector<Trace> traces;
  std::vector<Site> sites;
  // Every site once, in the order of the source.
  std::vector<Layers> layers;
  // The optimizer's remarks that belong to no site.
  std::vector<std::string> remarks;
  std::string code;

  const Site& operator[](SiteId id) const {
    return sites[static_cast<size_t>(id)];
  }
};

// A module's name, or else the file's and the line.
std::string Title(const SourceLocation& location);

// What to call `other` in a sentence about `site`, without what they share.
std::string RelativeTitle(const SourceLocation& site,
                          const SourceLocation& other);

// The same, with a line if the module has several.
std::string Mention(const Explanation& explanation, const Site& site,
                    SiteId other);

// What holds for every region of a C file.
inline constexpr std::string_view kRegionsMayDecline =
    "A region runs as it was written if its arrays overlap, or if another "
    "check fails at run time.";

// As in "n = 1000, m = 77". Empty for a graph without symbols.
std::string TypicalSizes(const Sdfg& sdfg);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_EXPLANATION_H_
