#ifndef POLYLOOM_COMPILER_EXPLAIN_FUSION_H_
#define POLYLOOM_COMPILER_EXPLAIN_FUSION_H_

#include <optional>
#include <vector>

#include "compiler/explain/explanation.h"
#include "compiler/explain/subject.h"

namespace polyloom::explain {

// Where the work of a subject without code of its own has gone.
struct Absorption {
  Finding finding;
  std::vector<SiteId> hosts;
};

std::optional<Absorption> AbsorptionOf(const Subjects& subjects,
                                       const Subject& subject);

// What shares loops with `subject`, and what only passes it values in memory.
// `guests` are those that it has absorbed.
std::vector<Finding> FusionOf(const Subjects& subjects, const Subject& subject,
                              const std::vector<SiteId>& guests);

}  // namespace polyloom::explain

#endif  // POLYLOOM_COMPILER_EXPLAIN_FUSION_H_
