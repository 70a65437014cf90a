#include "compiler/cc/expansion.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"

namespace polyloom {
namespace {

// As in: # 12 "file.h" 1 3 4
struct Marker {
  std::string file;
  int64_t line = 0;
  std::string_view flags;
};

std::optional<Marker> AsMarker(std::string_view text) {
  const size_t first = text.find('"');
  const size_t last = text.rfind('"');
  Marker marker;
  if (!text.starts_with("# ") || first == last ||
      !absl::SimpleAtoi(text.substr(2, first - 2), &marker.line) ||
      !absl::CUnescape(text.substr(first + 1, last - first - 1),
                       &marker.file)) {
    return std::nullopt;
  }
  marker.file = std::filesystem::path(marker.file).lexically_normal();
  marker.flags = text.substr(last + 1);
  return marker;
}

// Follows the pragmas that override the floating-point flags.
class FloatPragmas {
 public:
  void Read(std::string_view directive) {
    const auto has = [&](std::string_view word) {
      return absl::StrContains(directive, word);
    };
    const auto pop = [](std::vector<bool>& stack) {
      if (stack.size() > 1) stack.pop_back();
    };
    if (has("GCC push_options")) of_gcc_.push_back(false);
    if (has("GCC optimize")) of_gcc_.back() = true;
    if (has("GCC pop_options")) pop(of_gcc_);
    if (has("FP_CONTRACT") || has("clang fp")) of_clang_.front() = true;
    if (!has("float_control")) return;
    if (has("pop")) return pop(of_clang_);
    if (has("push")) of_clang_.push_back(false);
    of_clang_.back() = true;
  }

  bool HoldToTheEnd() const { return of_clang_.front() || of_gcc_.front(); }
  bool HoldUntilPop() const {
    return std::ranges::count(of_clang_, true) > of_clang_.front() ||
           std::ranges::count(of_gcc_, true) > of_gcc_.front();
  }

 private:
  // Whether a rule was set outside all pushes, and after each.
  std::vector<bool> of_clang_ = {false};
  std::vector<bool> of_gcc_ = {false};
};

bool HasOptimizeAttribute(const std::string& piece) {
  return absl::StrContains(piece, "optimize(\"") ||
         absl::StrContains(piece, "optimize__(\"");
}

}  // namespace

Expansion Expansion::Of(std::string_view output) {
  Expansion expansion;
  Place place;
  bool is_of_system = false;
  bool follows_macro = false;
  FloatPragmas pragmas;
  for (const std::string_view line : absl::StrSplit(output, '\n')) {
    if (std::optional<Marker> marker = AsMarker(line)) {
      if (marker->flags.starts_with(" 1")) {
        expansion.includers_.emplace(marker->file, place);
      }
      follows_macro = is_of_system && marker->file == place.first;
      is_of_system = absl::StrContains(marker->flags, '3');
      place = {std::move(marker->file), marker->line};
      continue;
    }
    if (line.starts_with('#')) {
      pragmas.Read(line);
    } else if (!is_of_system) {
      if (pragmas.HoldUntilPop()) expansion.with_own_rules_.insert(place);
      // A header's __FILE__ starts with "./" or not, by how it was found.
      expansion.Add(
          place,
          absl::StrReplaceAll(line, {{" ", ""}, {"\t", ""}, {"\"./", "\""}}),
          std::exchange(follows_macro, false));
    }
    ++place.second;
  }
  expansion.has_float_pragma_ = pragmas.HoldToTheEnd();
  return expansion;
}

// How often such a macro repeats its arguments depends on the compiler, unlike
// what it means.
void Expansion::Add(const Place& place, const std::string& piece,
                    bool follows_macro) {
  if (piece.empty()) return;
  std::vector<std::string>& pieces = pieces_[place];
  if (!follows_macro || std::ranges::count(pieces, piece) == 0) {
    pieces.push_back(piece);
  }
}

std::vector<SourceLocation> Expansion::Differences(
    const Expansion& other) const {
  std::set<Place> found;
  std::vector<Place> pending;
  for (const auto& [a, b] :
       {std::pair(this, &other), std::pair(&other, this)}) {
    for (const auto& [place, pieces] : a->pieces_) {
      const auto twin = b->pieces_.find(place);
      if (twin == b->pieces_.end() || twin->second != pieces) {
        pending.push_back(place);
      }
    }
  }
  std::vector<SourceLocation> lines;
  while (!pending.empty()) {
    const Place place = std::move(pending.back());
    pending.pop_back();
    if (!found.insert(place).second) continue;
    lines.push_back({place.first, place.second});
    for (const Expansion* side : {this, &other}) {
      const auto [first, last] = side->includers_.equal_range(place.first);
      for (auto includer = first; includer != last; ++includer) {
        pending.push_back(includer->second);
      }
    }
  }
  return lines;
}

bool Expansion::Mentions(std::string_view text) const {
  return std::ranges::any_of(pieces_, [&](const auto& line) {
    return std::ranges::any_of(line.second, [&](const std::string& piece) {
      return absl::StrContains(piece, text);
    });
  });
}

bool Expansion::HasOwnFloatRules() const {
  return has_float_pragma_ ||
         std::ranges::any_of(pieces_, [&](const auto& line) {
           return !with_own_rules_.contains(line.first) &&
                  std::ranges::any_of(line.second, HasOptimizeAttribute);
         });
}

std::vector<SourceLocation> Expansion::LinesWithOwnFloatRules() const {
  std::vector<SourceLocation> lines;
  lines.reserve(with_own_rules_.size());
  for (const auto& [file, line] : with_own_rules_)
    lines.push_back({file, line});
  return lines;
}

}  // namespace polyloom
