#ifndef POLYLOOM_COMPILER_DEVICE_EXCERPT_H_
#define POLYLOOM_COMPILER_DEVICE_EXCERPT_H_

// The kernels of one decision, cut out of an optimized graph just as they are.

#include <array>
#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "sdfg/array.h"
#include "sdfg/sdfg.h"

namespace polyloom {

// The positions of top-level nodes.
using Selection = std::set<size_t>;

// Those that hold any of `places`, or all if none does.
Selection NodesAt(const Sdfg& sdfg, absl::Span<const SourceLocation> places);

// A program without outputs: its results are inputs that it changes.
class Excerpt {
 public:
  // `results` names the containers whose values matter afterwards. Those that
  // the rest of `sdfg` needs are among them anyway.
  static absl::StatusOr<Excerpt> Of(const Sdfg& sdfg, const Selection& nodes,
                                    const std::set<std::string>& results = {});

  const Sdfg& sdfg() const { return sdfg_; }

  // Values that depend only on a container's name and its subscripts, and zeros
  // for those that it computes. Tame floats are positive, and tame
  // integers are 1.
  std::vector<Array> Inputs(bool are_tame) const;

  Array Zeros(int input) const;

  // Whether each call gives the same results, since none feeds the next.
  bool IsRepeatable() const;

  // The position of each result among the inputs, by its name.
  const std::map<std::string, int>& results() const { return results_; }
  // The value of that input with its dimensions in their declared order, so
  // that layouts make no difference.
  Array AsDeclared(int input, const Array& value) const;

 private:
  Sdfg sdfg_;
  std::map<std::string, int> results_;
  std::map<std::string, std::vector<int>> orders_;
  std::set<std::string> given_;  // Those with values from outside.
};

// From two schedules of one program, the nodes at `places` and as few others
// as it takes for both parts to compute the same results from the same inputs.
absl::StatusOr<std::array<Excerpt, 2>> MatchingExcerpts(
    const Sdfg& first, const Sdfg& second,
    absl::Span<const SourceLocation> places);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_DEVICE_EXCERPT_H_
