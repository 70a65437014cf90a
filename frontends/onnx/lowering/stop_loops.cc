#include "frontends/onnx/lowering/stop_loops.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "sdfg/builder/algebra.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::onnx {
namespace {

// What lies inside a map is an operator's own, and ends by itself.
bool HoldsWhile(const Node& node) {
  if (node.As<Map>() != nullptr) return false;
  return node.As<While>() != nullptr ||
         std::ranges::any_of(BodiesOf(node), [](const Body* body) {
           return std::ranges::any_of(*body, HoldsWhile);
         });
}

bool IsCheck(const Sdfg& sdfg, const Node& node) {
  if (node.As<Map>() == nullptr) return false;
  const std::vector<ContainerId> written = ContainersOf(node, Access::kWrite);
  return written.size() == 1 && sdfg[written.front()].role == Role::kFault;
}

bool HoldsCheck(const Sdfg& sdfg, const Node& node) {
  bool found = false;
  ForEachNode(node, [&](const Node& inner) { found |= IsCheck(sdfg, inner); });
  return found;
}

Tensor NewFlag(Builder& builder) {
  return builder.Materialize(builder.Fill({}, Literal::Int(DType::kBool, 0)));
}

// Appends `node` to `body`. Nothing may read a fault, so each check runs a
// second time, to raise `failed`.
absl::Status AppendWatched(Node node, ContainerId failed, Sdfg& sdfg,
                           Body& body) {
  if (IsCheck(sdfg, node)) {
    body.push_back(node);
    Builder builder(sdfg, body);
    builder.set_location(node.location);
    const Tensor fails = NewFlag(builder);
    RETURN_IF_ERROR(fails.status());
    EditEachMemlet(node, [&](Memlet& memlet, Access access) {
      if (access != Access::kWrite) return;
      memlet.container = fails.element().memlet().container;
    });
    body.push_back(std::move(node));
    return builder.Assign(builder.Read(failed), builder.Read(failed) | fails);
  }
  if (node.As<Map>() == nullptr) {
    for (Body* inner : BodiesOf(node)) {
      for (Node& child : std::exchange(*inner, {})) {
        RETURN_IF_ERROR(AppendWatched(std::move(child), failed, sdfg, *inner));
      }
    }
  }
  if (auto* loop = node.As<While>()) {
    Builder builder(sdfg, loop->body);
    builder.set_location(node.location);
    const Tensor more(builder, {}, loop->condition);
    RETURN_IF_ERROR(builder.Assign(more, more & ~builder.Read(failed)));
  }
  body.push_back(std::move(node));
  return absl::OkStatus();
}

}  // namespace

absl::Status StopLoopsAtFaults(Sdfg& sdfg) {
  // The checks behind the last loop concern none.
  const auto end =
      std::find_if(sdfg.body.rbegin(), sdfg.body.rend(), HoldsWhile).base();
  if (std::none_of(sdfg.body.begin(), end,
                   [&](const Node& node) { return HoldsCheck(sdfg, node); })) {
    return absl::OkStatus();
  }
  Body watched;
  Builder builder(sdfg, watched);
  const Tensor failed = NewFlag(builder);
  RETURN_IF_ERROR(failed.status());
  for (auto node = sdfg.body.begin(); node != end; ++node) {
    RETURN_IF_ERROR(AppendWatched(
        std::move(*node), failed.element().memlet().container, sdfg, watched));
  }
  std::move(end, sdfg.body.end(), std::back_inserter(watched));
  sdfg.body = std::move(watched);
  return absl::OkStatus();
}

}  // namespace polyloom::onnx
