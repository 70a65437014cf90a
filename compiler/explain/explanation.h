#ifndef POLYLOOM_COMPILER_EXPLAIN_EXPLANATION_H_
#define POLYLOOM_COMPILER_EXPLAIN_EXPLANATION_H_

// The remarks of a compile, sorted for a reader. They become text or a page.

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "passes/remarks.h"
#include "sdfg/sdfg.h"

namespace polyloom::explain {

// A model, or a region of a C file.
struct Graph {
  Sdfg source;
  Sdfg optimized;
  // Accesses as a C file has them, by what they are in the graph.
  std::map<std::string, std::string> spellings;
};

// All that comes from one source location: a line of C, or a line of a model's
// code in one module.
struct Site {
  SourceLocation location;
  // A position in Explanation::graphs. A C loop that is in no region has none.
  std::optional<size_t> graph;
  // The line of C, or the operators and the type of their result.
  std::string summary;
  std::vector<Remark> remarks;
  // The sites that do its work, if it has no code of its own.
  std::vector<size_t> hosts;
  double runs = 0;  // The most that any remark has.
};

// Sites that differ only in the numbers in their names.
struct Layers {
  std::string name;  // As in "encoder.layer.{0-11}.output".
  std::vector<size_t> members;
};

// A piece of a remark's text, and the site that it names, if any.
struct Words {
  std::string text;
  std::optional<size_t> site;
};

struct Explanation {
  std::string input;
  bool is_c = false;
  // The target and the flags that matter, in words.
  std::string settings;
  std::vector<Graph> graphs;
  std::vector<Site> sites;
  // Every site once, in the order of the source.
  std::vector<Layers> layers;
  // The passes' refusals, and remarks on code that belongs to no site.
  std::vector<std::string> remarks;
  std::string code;

  // Adds the site if it is new.
  Site& SiteAt(const SourceLocation& location);
  std::optional<size_t> Find(const SourceLocation& location) const;

  // Other locations are named without what they share with `site`.
  std::vector<Words> Render(const Site& site, const Remark& remark) const;

  absl::flat_hash_map<std::string, size_t> positions;  // Of the sites.
  absl::flat_hash_map<std::string, int> lines_by_label;
};

// A module's name, or else the file's and the line.
std::string Title(const SourceLocation& location);

// As in "tiled".
std::string_view Name(Topic topic);
// As in "tiled" and "not tiled".
std::string Heading(const Remark& remark);

// What holds for every region of a C file.
inline constexpr std::string_view kRegionsMayDecline =
    "A region runs as it was written if its arrays overlap, or if another "
    "check fails at run time.";

// As in "n = 1000, m = 77". Empty for a graph without symbols.
std::string TypicalSizes(const Sdfg& sdfg);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_EXPLANATION_H_
