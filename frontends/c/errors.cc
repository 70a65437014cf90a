#include "frontends/c/errors.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "sdfg/masked.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::c_frontend {
namespace {

// The parts of the expression that `node` evaluates itself.
std::vector<Scalar> PartsOf(const Node& node) {
  if (const auto* tasklet = node.As<Tasklet>())
    return PostOrder(tasklet->value);
  const auto* branch = node.As<Branch>();
  return branch == nullptr ? std::vector<Scalar>()
                           : PostOrder(branch->condition);
}

int64_t CountParts(const Sdfg& sdfg, bool (*is_wanted)(const Scalar&)) {
  int64_t count = 0;
  for (const Node& node : sdfg.body) {
    ForEachNode(node, [&](const Node& inner) {
      count += std::ranges::count_if(PartsOf(inner), is_wanted);
    });
  }
  return count;
}

// Whether it may read what an array that it writes had before. `stored` are the
// elements that it is sure to have written.
bool ReadsOldElement(const Sdfg& sdfg, const Body& body,
                     std::vector<Memlet> stored) {
  const auto is_old = [&](const Scalar& part) {
    if (part.op() != ScalarOp::kRead) return false;
    const Container& container = sdfg[part.memlet().container];
    return container.role == Role::kInOut && container.rank() > 0 &&
           std::ranges::count(stored, part.memlet()) == 0;
  };
  for (const Node& node : body) {
    if (std::ranges::any_of(PartsOf(node), is_old)) return true;
    for (const Body* inner : BodiesOf(node)) {
      if (ReadsOldElement(sdfg, *inner, stored)) return true;
    }
    if (const auto* tasklet = node.As<Tasklet>()) {
      stored.push_back(tasklet->output);
    }
  }
  return false;
}

}  // namespace

int64_t CountErrnoCalls(const Sdfg& sdfg) {
  return CountParts(sdfg, MayReportDomainError) +
         CountParts(sdfg, MayReportRangeError);
}

absl::StatusOr<bool> MayMixErrors(const Sdfg& sdfg) {
  if (CountParts(sdfg, MayReportDomainError) == 0 ||
      CountParts(sdfg, MayReportRangeError) == 0) {
    return false;
  }
  if (!ReadsOldElement(sdfg, sdfg.body, {})) return true;
  return Unsupported(
      "errno has to hold the last error of its math functions; "
      "-fno-math-errno or --fp relaxed lifts that");
}

}  // namespace polyloom::c_frontend
