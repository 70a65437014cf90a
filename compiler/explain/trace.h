#ifndef POLYLOOM_COMPILER_EXPLAIN_TRACE_H_
#define POLYLOOM_COMPILER_EXPLAIN_TRACE_H_

// Watches a graph go through the pipeline. It knows no pass: it compares the
// graphs before and after each one. Locations are named by their ToString().

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "sdfg/sdfg.h"

namespace polyloom::explain {

// What has become of the work of a location that no longer does it itself.
struct Fate {
  enum class Kind : uint8_t {
    kFolded,     // Into a constant.
    kInlined,    // Into the formulas of the hosts.
    kBypassed,   // It was a copy, which the hosts do without.
    kInWeights,  // Of the hosts.
  };

  Kind kind = Kind::kFolded;
  std::set<std::string> hosts;
};

// Why a pass has left something as it was.
struct Refusal {
  std::string location;
  std::string reason;
};

struct Trace {
  Sdfg source;
  Sdfg optimized;
  std::map<std::string, Fate> fates;
  std::vector<Refusal> refusals;
  // Accesses as a C file has them, by what they are in the graph.
  std::map<std::string, std::string> spellings;
};

class Tracer {
 public:
  // For CompileOptions::observe. An empty stage starts a new trace.
  void Observe(std::string_view stage, const Sdfg& sdfg);
  // For CompileOptions::remark. Keeps only those of passes.
  void Hear(std::string_view remark);

  Trace Finish();

 private:
  // What the live nodes of one location do, by the names of containers.
  struct Activity {
    std::set<std::string> reads;
    std::set<std::string> constants;  // Among the reads.
    std::set<std::string> writes;
    bool calls = false;
    bool computes = false;  // Anything other than a copy.
    bool varies = false;    // With the graph's inputs.
  };
  using Activities = std::map<std::string, Activity>;

  static Activities Survey(Sdfg sdfg);
  void FindHosts(const std::string& location, const Activities& now,
                 std::set<std::string>& visited,
                 std::set<std::string>& hosts) const;
  void NoteMovedWeights(const std::string& location, const Activities& now);

  Trace trace_;
  Activities before_;
};

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_TRACE_H_
