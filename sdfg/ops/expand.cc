#include "sdfg/ops/expand.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "sdfg/builder/builder.h"
#include "sdfg/ops/infer.h"
#include "sdfg/ops/registry.h"
#include "sdfg/ops/replace.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

TensorType TypeOf(const Sdfg& sdfg, const View& view) {
  return {sdfg[view.memlet.container].dtype, view.shape};
}

bool OverwritesAnInput(const LibraryNode& node) {
  return std::ranges::any_of(node.inputs, [&](const auto& input) {
    return input && std::ranges::any_of(node.outputs, [&](const View& output) {
             return output.memlet.container == input->memlet.container;
           });
  });
}

absl::Status CheckResultCount(const LibraryNode& node, size_t count) {
  if (count == node.outputs.size()) return absl::OkStatus();
  return Invalid(node.op, ": there are ", node.outputs.size(), " outputs for ",
                 count, " results");
}

Results Define(const LibraryNode& node, Operands inputs) {
  ASSIGN_OR_RETURN(const Operator* definition, FindOperator(node.op));
  return definition->Apply(std::move(inputs), node.attributes);
}

absl::Status AppendReplacement(const LibraryNode& node, Replacement replace,
                               Builder& builder) {
  RETURN_IF_ERROR(ValidateLibraryNode(builder.sdfg(), node));
  Operands inputs;
  for (const std::optional<View>& input : node.inputs) {
    inputs.push_back(input ? std::optional(builder.Read(*input))
                           : std::nullopt);
  }
  ASSIGN_OR_RETURN(std::vector<Tensor> results,
                   replace(node, std::move(inputs)));
  if (results.empty()) {
    builder.Append(node);
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(CheckResultCount(node, results.size()));
  if (results.size() > 1 && OverwritesAnInput(node)) {
    for (Tensor& result : results) result = builder.Materialize(result);
  }
  for (size_t i = 0; i < results.size(); ++i) {
    RETURN_IF_ERROR(builder.Assign(builder.Read(node.outputs[i]), results[i]));
  }
  return absl::OkStatus();
}

class Expander {
 public:
  Expander(Sdfg& sdfg, Replacement replace,
           absl::FunctionRef<bool(const Node&)> keep)
      : sdfg_(sdfg),
        replace_(replace),
        keep_(keep),
        size_count_(sdfg.symbols.size()) {}

  // `map` is the innermost one around `body`, or null.
  absl::Status ExpandBody(Body& body, Map* map) {
    for (Node& node : std::exchange(body, {})) {
      const auto* call = node.As<LibraryNode>();
      if (call == nullptr || (&body == &sdfg_.body && keep_(node))) {
        RETURN_IF_ERROR(ExpandInside(node, map));
        if (const auto* let = node.As<Let>(); let && &body != &sdfg_.body) {
          sdfg_.symbols.push_back(let->symbol);
        }
        body.push_back(std::move(node));
        continue;
      }
      const absl::Status status = ExpandCall(node, body, map);
      const std::string place = node.location.ToString();
      RETURN_IF_ERROR(place.empty() ? status : At(place, status));
    }
    return absl::OkStatus();
  }

 private:
  // While inside, the node's iterators count as symbols of the graph, so that
  // the builder does not reuse their names.
  absl::Status ExpandInside(Node& node, Map* map) {
    const size_t outer_count = sdfg_.symbols.size();
    if (const auto* loop = node.As<Loop>()) {
      sdfg_.symbols.push_back(loop->iterator);
    } else if (auto* inner = node.As<Map>()) {
      map = inner;
      for (const Dimension& dimension : map->dimensions) {
        sdfg_.symbols.push_back(dimension.iterator);
      }
    }
    for (Body* body : BodiesOf(node)) RETURN_IF_ERROR(ExpandBody(*body, map));
    sdfg_.symbols.resize(outer_count);
    return absl::OkStatus();
  }

  absl::Status ExpandCall(const Node& node, Body& body, Map* map) {
    Builder builder(sdfg_, body);
    builder.set_location(node.location);
    size_t next = sdfg_.containers().size();
    RETURN_IF_ERROR(
        AppendReplacement(*node.As<LibraryNode>(), replace_, builder));
    for (; next < sdfg_.containers().size(); ++next) {
      RETURN_IF_ERROR(PlaceScratch(static_cast<ContainerId>(next), map));
    }
    return absl::OkStatus();
  }

  // The iterations of a map are independent, so they cannot share scratch.
  absl::Status PlaceScratch(ContainerId id, Map* map) {
    Container& scratch = sdfg_[id];
    if (scratch.role != Role::kTemporary) return absl::OkStatus();
    const bool varies =
        std::ranges::any_of(absl::MakeSpan(sdfg_.symbols).subspan(size_count_),
                            [&](const Symbol& iterator) {
                              return Uses(scratch.ByteCount(), iterator.name);
                            });
    if (varies || (map != nullptr && !StaticShape(scratch.shape))) {
      return Unsupported("the expansion needs a ",
                         TypeString(scratch.dtype, scratch.shape),
                         " in each iteration, whose size is not constant");
    }
    if (map != nullptr) {
      scratch.role = Role::kLocal;
      map->locals.push_back(id);
    }
    return absl::OkStatus();
  }

  Sdfg& sdfg_;
  Replacement replace_;
  absl::FunctionRef<bool(const Node&)> keep_;
  size_t size_count_;  // The symbols after these are iterators.
};

bool KeepNone(const Node& /*node*/) { return false; }

absl::Status Expand(Sdfg& sdfg, Replacement replace,
                    absl::FunctionRef<bool(const Node&)> keep) {
  Sdfg expanded = sdfg;
  RETURN_IF_ERROR(
      Expander(expanded, replace, keep).ExpandBody(expanded.body, nullptr));
  sdfg = std::move(expanded);
  return absl::OkStatus();
}

}  // namespace

absl::Status ValidateLibraryNode(const Sdfg& sdfg, const LibraryNode& node) {
  std::vector<std::optional<TensorType>> inputs;
  inputs.reserve(node.inputs.size());
  for (const std::optional<View>& input : node.inputs) {
    inputs.push_back(input ? std::optional(TypeOf(sdfg, *input))
                           : std::nullopt);
  }
  ASSIGN_OR_RETURN(const std::vector<TensorType> results,
                   InferResults(node.op, inputs, node.attributes));
  RETURN_IF_ERROR(CheckResultCount(node, results.size()));
  for (size_t i = 0; i < results.size(); ++i) {
    const TensorType output = TypeOf(sdfg, node.outputs[i]);
    if (output != results[i]) {
      return Invalid(node.op, ": output ", i, " is a ",
                     TypeString(output.dtype, output.shape),
                     ", but the result is a ",
                     TypeString(results[i].dtype, results[i].shape));
    }
  }
  return absl::OkStatus();
}

absl::Status ExpandLibraryNodes(Sdfg& sdfg) {
  return Expand(sdfg, Define, KeepNone);
}

absl::Status ExpandLibraryNodesExcept(
    Sdfg& sdfg, absl::FunctionRef<bool(const Node&)> keep) {
  return Expand(sdfg, Define, keep);
}

absl::Status ReplaceLibraryNodes(Sdfg& sdfg, Replacement replace) {
  return Expand(sdfg, replace, KeepNone);
}

}  // namespace polyloom
