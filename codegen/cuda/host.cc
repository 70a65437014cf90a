#include "codegen/cuda/host.h"

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "codegen/c/function.h"
#include "codegen/c/index.h"
#include "codegen/c/statement.h"
#include "codegen/c/tasklet.h"
#include "codegen/cuda/kernel.h"
#include "codegen/cuda/vendor_call.h"
#include "codegen/library/execute.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom::cuda {
namespace {

bool NeedsHost(const Node& node) {
  if (node.As<Map>() != nullptr) return IsKernel(node);
  return node.As<LibraryNode>() != nullptr ||
         std::ranges::any_of(BodiesOf(node), [](const Body* body) {
           return std::ranges::any_of(*body, NeedsHost);
         });
}

bool Reads(const Scalar& value) {
  return std::ranges::count(PostOrder(value), ScalarOp::kRead, &Scalar::op) > 0;
}

absl::Status CheckExpanded(const Node& kernel) {
  absl::Status status;
  ForEachNode(kernel, [&](const Node& node) {
    if (const auto* call = node.As<LibraryNode>()) {
      status.Update(Invalid("the call of ", call->op, " is not expanded"));
    }
  });
  return status;
}

// The last node at the top level that can raise a fault, or null.
const Node* LastCheck(const Sdfg& sdfg) {
  for (const Node& node : std::views::reverse(sdfg.body)) {
    for (const ContainerId id : ContainersOf(node, Access::kWrite)) {
      if (sdfg[id].role == Role::kFault) return &node;
    }
  }
  return nullptr;
}

class HostPrinter {
 public:
  HostPrinter(const Sdfg& sdfg, c::Prelude& prelude, Module& module)
      : sdfg_(sdfg),
        module_(module),
        function_(sdfg, prelude,
                  {.strict = module.options().strict, .loader = "PL_FETCH"}),
        out_(function_.out()),
        vendor_calls_(function_) {}

  absl::StatusOr<HostFunction> Print(std::string_view name,
                                     const library::WeightsFile& weights) {
    for (const Node& node : sdfg_.body) {
      RETURN_IF_ERROR(library::CheckPlaced(sdfg_, node));
    }
    const Node* last_check = LastCheck(sdfg_);
    for (const Node& node : sdfg_.body) {
      RETURN_IF_ERROR(PrintNode(node));
      if (&node != last_check) continue;
      out_.Line("pl_send_faults(pl_this, ", module_.AddTrap(sdfg_), ");");
    }
    const std::string declarations = library::Declarations(function_, weights);
    return HostFunction{absl::StrCat(vendor_calls_.Runtime(), "static void ",
                                     name, "(pl_call* pl_this) {\n",
                                     declarations, out_.text(), "}\n"),
                        is_replayable_, vendor_calls_.has_any()};
  }

 private:
  absl::Status PrintBody(const Body& body) {
    for (const Node& node : body) RETURN_IF_ERROR(PrintNode(node));
    return absl::OkStatus();
  }

  absl::Status PrintNode(const Node& node) {
    if (node.As<Barrier>() != nullptr) return absl::OkStatus();
    if (const auto* let = node.As<Let>()) {
      c::PrintLet(function_, *let);
      const std::string report = library::ReportLet(function_, *let);
      if (!report.empty()) out_.Line(report);
      if (Reads(let->value) || !report.empty()) is_replayable_ = false;
      return absl::OkStatus();
    }
    if (node.As<Map>() == nullptr && NeedsHost(node) &&
        node.As<LibraryNode>() == nullptr) {
      return PrintControlFlow(node);
    }
    for (const std::string& comment : library::LocationComments(node)) {
      out_.Line(comment);
    }
    const auto* call = node.As<LibraryNode>();
    const absl::Status status =
        call != nullptr ? vendor_calls_.Print(*call) : PrintLaunch(node);
    if (node.location == SourceLocation()) return status;
    return At(node.location.ToString(), status);
  }

  // After an error nothing is launched any more, so no condition would change.
  absl::Status PrintControlFlow(const Node& node) {
    if (const auto* loop = node.As<Loop>()) {
      c::OpenLoop(function_, *loop);
      out_.Line("if (pl_failed(pl_this)) return;");
      RETURN_IF_ERROR(PrintBody(loop->body));
    } else if (const auto* repeat = node.As<While>()) {
      out_.Open("while (!pl_failed(pl_this))");
      out_.Line("if (", c::Prefix("!", Decide(repeat->condition)), ") break;");
      RETURN_IF_ERROR(PrintBody(repeat->body));
    } else if (const auto* branch = node.As<Branch>()) {
      out_.Open("if (", Decide(branch->condition), ")");
      RETURN_IF_ERROR(PrintBody(branch->then_body));
      if (!branch->else_body.empty()) out_.Else();
      RETURN_IF_ERROR(PrintBody(branch->else_body));
    }
    out_.Close();
    return absl::OkStatus();
  }

  c::Code Decide(const Scalar& condition) {
    if (Reads(condition)) is_replayable_ = false;
    return c::PrintScalar(function_, condition);
  }

  // Declares it, and returns its name.
  std::string PrintTensorMap(const TensorMap& map) {
    std::vector<std::string> axes;
    axes.reserve(map.sizes.size());
    for (size_t i = 0; i < map.sizes.size(); ++i) {
      axes.push_back(absl::StrCat("{", c::PrintIndex(function_, map.sizes[i]),
                                  ", ", map.box[i], "}"));
    }
    const std::string name = function_.NewTemporary();
    out_.Line("PL_MAP_TENSOR(", name, ", ", function_.NameOf(map.container),
              ", ", absl::StrJoin(axes, ", "), ");");
    return name;
  }

  absl::Status PrintLaunch(const Node& node) {
    RETURN_IF_ERROR(CheckExpanded(node));
    ASSIGN_OR_RETURN(const Launch launch, module_.Add(sdfg_, node));
    if (launch.containers.empty()) return absl::OkStatus();
    std::vector<c::Code> arguments = {c::Integer(launch.kernel),
                                      c::PrintIndex(function_, launch.blocks)};
    for (const TensorMap& map : launch.tensor_maps) {
      arguments.push_back({"&" + PrintTensorMap(map)});
    }
    for (const ContainerId id : launch.containers) {
      arguments.push_back({"&" + function_.NameOf(id)});
    }
    // A kernel that takes an int32_t finds it at the start of the int64_t.
    for (const Symbol& symbol : launch.symbols) {
      arguments.push_back({"&" + function_.NameOf(symbol)});
    }
    out_.Line(c::Call("PL_LAUNCH", arguments), ";");
    return absl::OkStatus();
  }

  const Sdfg& sdfg_;
  Module& module_;
  c::Function function_;
  c::Writer& out_;
  VendorCalls vendor_calls_;
  bool is_replayable_ = true;
};

}  // namespace

absl::StatusOr<HostFunction> PrintHost(const Sdfg& sdfg, std::string_view name,
                                       const library::WeightsFile& weights,
                                       c::Prelude& prelude, Module& module) {
  return HostPrinter(sdfg, prelude, module).Print(name, weights);
}

}  // namespace polyloom::cuda
