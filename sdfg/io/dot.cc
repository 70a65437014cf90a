#include "sdfg/io/dot.h"

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "sdfg/io/text.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using absl::StrAppend;
using absl::StrCat;

// Requires ASCII without control characters other than line breaks.
std::string Label(std::string_view text) {
  return StrCat(
      "label=\"",
      absl::StrReplaceAll(
          text,
          {{"\\", "\\\\"}, {"\"", "\\\""}, {"&", "&amp;"}, {"\n", "\\n"}}),
      "\"");
}

std::string_view FillOf(Role role) {
  if (role == Role::kConstant) return "gray90";
  const bool is_argument = role != Role::kTemporary && role != Role::kLocal;
  return is_argument ? "lightblue" : "white";
}

class Drawing {
 public:
  explicit Drawing(const Sdfg& sdfg) : sdfg_(sdfg) {}

  std::string Draw() && {
    Draw(sdfg_.body);
    return StrCat("digraph {\n", Label(absl::CEscape(sdfg_.name)),
                  "\nlabeljust=l fontname=Helvetica fontsize=12\n"
                  "node [fontname=Helvetica fontsize=12]\n"
                  "edge [fontname=Helvetica fontsize=10]\n",
                  scopes_, dataflow_, "}\n");
  }

 private:
  std::string NewId() { return StrCat("n", ids_++); }

  void Draw(const Body& body) {
    for (const Node& node : body) Draw(node);
  }

  void Draw(const Node& node) {
    if (const auto* branch = node.As<Branch>()) {
      OpenCluster("branch");
      DrawStep({Branch{branch->condition}, node.location}, "hexagon");
      DrawArms(*branch);
      CloseCluster({});
    } else if (const auto* loop = node.As<While>()) {
      OpenCluster("while");
      DrawStep({While{loop->condition}, node.location}, "hexagon");
      CloseCluster(loop->body);
    } else if (BodiesOf(node).empty()) {
      DrawStep(node, node.As<LibraryNode>() != nullptr ? "component" : "box");
    } else {
      OpenCluster(Heading(sdfg_, node));
      CloseCluster(*BodiesOf(node).front());
    }
  }

  // Neither arm sees what the other writes; what follows sees both.
  void DrawArms(const Branch& branch) {
    const auto before = latest_;
    OpenCluster("then");
    CloseCluster(branch.then_body);
    const auto after_then = std::exchange(latest_, before);
    OpenCluster("else");
    CloseCluster(branch.else_body);
    for (const auto& [container, access] : after_then) {
      const auto old = before.find(container);
      const std::string_view earlier =
          old == before.end() ? std::string_view() : old->second;
      std::string& latest = latest_[container];
      if (latest == earlier) {
        latest = access;
      } else if (access != earlier) {
        Edge(access, latest, "style=dotted");
      }
    }
  }

  void OpenCluster(std::string_view title) {
    StrAppend(&scopes_, "subgraph cluster_", NewId(), " {\n", Label(title),
              " style=rounded\n");
  }
  void CloseCluster(const Body& body) {
    Draw(body);
    scopes_ += "}\n";
  }

  // Draws a node that has no bodies, with its memlets.
  void DrawStep(const Node& node, std::string_view shape) {
    const std::string step = NewId();
    std::string text = Heading(sdfg_, node);
    if (const std::string place = node.location.ToString(); !place.empty()) {
      StrAppend(&text, "\n", absl::CEscape(place));
    }
    StrAppend(&scopes_, step, " [shape=", shape, " ", Label(text), "]\n");
    ForEachMemlet(node, [&](const Memlet& memlet, Access access) {
      const std::string label = Label(" " + ToText(sdfg_, memlet));
      std::string& latest = latest_[memlet.container];
      if (access == Access::kRead) {
        if (latest.empty()) latest = NewAccessNode(memlet.container);
        Edge(latest, step, label);
        return;
      }
      const std::string earlier =
          std::exchange(latest, NewAccessNode(memlet.container));
      if (!earlier.empty()) Edge(earlier, latest, "style=dotted");
      Edge(step, latest, memlet.reduction ? label + " style=dashed" : label);
    });
  }

  // Only a local is drawn inside the current cluster.
  std::string NewAccessNode(ContainerId id) {
    const Container& container = sdfg_[id];
    std::string access = NewId();
    StrAppend(container.role == Role::kLocal ? &scopes_ : &dataflow_, access,
              " [style=filled fillcolor=", FillOf(container.role), " ",
              Label(StrCat(absl::CEscape(container.name), "\n",
                           TypeString(container.dtype, container.shape))),
              "]\n");
    return access;
  }

  void Edge(std::string_view from, std::string_view to,
            std::string_view attributes) {
    StrAppend(&dataflow_, from, " -> ", to, " [", attributes, "]\n");
  }

  const Sdfg& sdfg_;
  int ids_ = 0;
  std::string scopes_;
  std::string dataflow_;
  std::map<ContainerId, std::string> latest_;  // Access nodes.
};

}  // namespace

std::string ToDot(const Sdfg& sdfg) { return Drawing(sdfg).Draw(); }

}  // namespace polyloom
