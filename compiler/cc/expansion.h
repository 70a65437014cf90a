#ifndef POLYLOOM_COMPILER_CC_EXPANSION_H_
#define POLYLOOM_COMPILER_CC_EXPANSION_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "sdfg/node.h"

namespace polyloom {

// A source after preprocessing, without white space, directives, or anything
// from a system header.
class Expansion {
 public:
  // `output` is that of the flag -E.
  static Expansion Of(std::string_view output);

  // The lines in which the two differ, and those that include them.
  std::vector<SourceLocation> Differences(const Expansion& other) const;
  bool Mentions(std::string_view text) const;
  // Whether a pragma or an attribute may override the floating-point flags,
  // other than in the lines below.
  bool HasOwnFloatRules() const;
  // Those between a push and its pop for which a pragma overrides them.
  std::vector<SourceLocation> LinesWithOwnFloatRules() const;

 private:
  using Place = std::pair<std::string, int64_t>;

  void Add(const Place& place, const std::string& piece, bool follows_macro);

  // The pieces of a line lie between those from the macros of system headers.
  std::map<Place, std::vector<std::string>> pieces_;
  std::multimap<std::string, Place> includers_;
  bool has_float_pragma_ = false;
  std::set<Place> with_own_rules_;
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_EXPANSION_H_
