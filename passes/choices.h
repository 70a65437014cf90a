#ifndef POLYLOOM_PASSES_CHOICES_H_
#define POLYLOOM_PASSES_CHOICES_H_

// Where a cost model ranks alternatives, a measurement may know better. The
// pass names them and asks a chooser, which `polyloom tune` and its recipes
// supply:
//
//   const Tile tile = Choose<Tile>(options.chooser, "register tile",
//                                  FormOf(sdfg, {update}),
//                                  {{"6x2", {6, 2}}, {"4x3", {4, 3}}});
//
// Every candidate must be legal, and the first is the default. A name is stored
// and replayed on kernels of similar sizes, so it says what the candidate is,
// and not which rank it has.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/types/span.h"
#include "sdfg/node.h"

namespace polyloom {

// What a decision is about. kernel_form.h makes these.
struct KernelForm {
  // What the kernel computes, without names and sizes.
  std::string structure;
  std::vector<int64_t> sizes;
  // Those of the kernels whose time depends on the decision.
  std::vector<SourceLocation> locations;
};

struct Decision {
  std::string kind;  // As in "register tile".
  KernelForm kernel;
  // At least two distinct names, the most promising first.
  std::vector<std::string> candidates;
  // The one against which a GPU checks the others.
  std::string plain;
};

// Names a candidate; any other answer means the default, as does an empty
// chooser. The answer depends only on the kind, the structure and the sizes.
using Chooser = std::function<std::string(const Decision&)>;

// A position in `names`. Of equal names only the first counts. The plain
// candidate is the first, unless `plain` names another.
size_t ChooseName(const Chooser& chooser, std::string_view kind,
                  const KernelForm& kernel, absl::Span<const std::string> names,
                  std::string_view plain = "");

// One of `sizes`, which are their own names.
int64_t ChooseSize(const Chooser& chooser, std::string_view kind,
                   const KernelForm& kernel, absl::Span<const int64_t> sizes);

template <typename T>
struct Candidate {
  std::string name;
  T value;
};

template <typename T>
T Choose(const Chooser& chooser, std::string_view kind,
         const KernelForm& kernel, std::vector<Candidate<T>> candidates,
         std::string_view plain = "") {
  std::vector<std::string> names;
  names.reserve(candidates.size());
  for (const Candidate<T>& candidate : candidates) {
    names.push_back(candidate.name);
  }
  return std::move(
      candidates[ChooseName(chooser, kind, kernel, names, plain)].value);
}

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_CHOICES_H_
