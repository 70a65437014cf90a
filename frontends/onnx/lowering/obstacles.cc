#include "frontends/onnx/lowering/obstacles.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

constexpr size_t kMostListedFailures = 50;

}  // namespace

absl::Status Obstacles::Consequence() {
  return absl::CancelledError("it depends on a node that is refused");
}

bool Obstacles::IsConsequence(const absl::Status& why) {
  return absl::IsCancelled(why);
}

void Obstacles::AddOperator(const std::string& what, const GraphNode& node) {
  operators_[what].push_back(&node);
  refused_nodes_.insert(&node);
}

void Obstacles::Add(const GraphNode& node, const absl::Status& why) {
  Count(absl::StrCat(node.QualifiedOp(), why.message()), At(node.Label(), why));
}

void Obstacles::Add(const absl::Status& why) {
  Count(std::string(why.message()), why);
}

void Obstacles::Count(const std::string& cause, const absl::Status& why) {
  if (why.ok() || IsConsequence(why)) return;
  const auto same = std::ranges::find(failures_, cause, &Failure::cause);
  if (same != failures_.end()) {
    ++same->count;
  } else if (failures_.size() < kMostListedFailures) {
    failures_.push_back({.first = why, .cause = cause});
  } else {
    ++unlisted_;
  }
}

absl::Status Obstacles::ToStatus() const {
  std::vector<std::string> lines;
  if (!operators_.empty()) {
    lines.emplace_back("these operators are not supported:");
  }
  for (const auto& [what, nodes] : operators_) {
    lines.push_back(absl::StrCat("  ", what, ", in ", nodes.front()->Label()));
    if (nodes.size() == 1) continue;
    absl::StrAppend(&lines.back(), " and ", nodes.size() - 1, " more");
  }
  for (const Failure& failure : failures_) {
    lines.emplace_back(failure.first.message());
    if (failure.count == 1) continue;
    absl::StrAppend(&lines.back(), " (and so in ", failure.count - 1, " more)");
  }
  if (unlisted_ > 0) lines.push_back(absl::StrCat("and ", unlisted_, " more"));
  if (lines.empty()) return absl::OkStatus();
  return {operators_.empty() ? failures_.front().first.code()
                             : absl::StatusCode::kUnimplemented,
          absl::StrJoin(lines, "\n")};
}

}  // namespace polyloom::onnx
