#include "passes/gpu/tf32.h"

#include <functional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "sdfg/traverse.h"

namespace polyloom::gpu {

std::function<bool(const SourceLocation&)> WhereTf32IsAllowed(
    const Sdfg& sdfg, bool in_products, bool in_convolutions) {
  if (in_products == in_convolutions) {
    return [=](const SourceLocation&) { return in_products; };
  }
  absl::flat_hash_map<std::string, bool> verdicts;
  for (const Node& root : sdfg.body) {
    ForEachNode(root, [&](const Node& node) {
      const auto* call = node.As<LibraryNode>();
      if (call == nullptr) return;
      const bool convolves = absl::StrContains(call->op, "convolution");
      verdicts.try_emplace(node.location.ToString(), true).first->second &=
          convolves ? in_convolutions : in_products;
    });
  }
  return [=, verdicts = std::move(verdicts)](const SourceLocation& source) {
    const auto found = verdicts.find(source.ToString());
    return found != verdicts.end() ? found->second : in_products;
  };
}

}  // namespace polyloom::gpu
