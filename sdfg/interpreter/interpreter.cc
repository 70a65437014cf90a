#include "sdfg/interpreter/interpreter.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "sdfg/interpreter/bind_symbols.h"
#include "sdfg/interpreter/execute.h"
#include "sdfg/interpreter/instruction.h"
#include "sdfg/ops/expand.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/validate/validate.h"

namespace polyloom {
namespace {

absl::StatusOr<Array> Undefined(const Container& container,
                                const Bindings& symbols) {
  std::vector<int64_t> shape;
  for (const SymInt& size : container.shape) {
    const std::optional<int64_t> known = Substitute(size, symbols).AsConstant();
    if (!known) return Invalid("the size ", size, " overflows or divides by 0");
    shape.push_back(*known);
  }
  ASSIGN_OR_RETURN(Array array, Array::Create(container.dtype, shape));
  std::memset(array.mutable_bytes(),
              container.role == Role::kFault ? 0 : PoisonByte(container.dtype),
              array.bytes().size());
  return array;
}

absl::Status Provide(const Sdfg& sdfg, const std::vector<ContainerId>& ids,
                     const Bindings& symbols, Memory& memory) {
  for (const ContainerId id : ids) {
    if (memory.contains(id)) continue;
    ASSIGN_OR_RETURN(memory[id], sdfg[id].role == Role::kConstant
                                     ? sdfg.ArrayOf(id)
                                     : At(absl::Utf8SafeCEscape(sdfg[id].name),
                                          Undefined(sdfg[id], symbols)));
  }
  return absl::OkStatus();
}

// Keeps a temporary only from its first node to its last.
absl::Status ExecuteBody(const Sdfg& sdfg, Bindings& symbols, Memory& memory) {
  absl::flat_hash_map<ContainerId, const Node*> last_use;
  for (const Node& node : sdfg.body) {
    for (const ContainerId id : ContainersOf(node)) last_use[id] = &node;
  }
  for (const Node& node : sdfg.body) {
    const std::vector<ContainerId> used = ContainersOf(node);
    RETURN_IF_ERROR(Provide(sdfg, used, symbols, memory));
    if (const auto* let = node.As<Let>()) {
      ASSIGN_OR_RETURN(const Literal size,
                       Evaluate(sdfg, let->Clamped(), symbols, memory));
      symbols[let->symbol.name] = size.AsInt();
    } else {
      RETURN_IF_ERROR(Execute(sdfg, node, symbols, memory));
    }
    for (const ContainerId id : used) {
      if (sdfg[id].role == Role::kFault && memory.at(id).At(0).AsInt() != 0) {
        return Invalid(absl::Utf8SafeCEscape(sdfg[id].name));
      }
      if (sdfg[id].role == Role::kTemporary && last_use[id] == &node) {
        memory.erase(id);
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Array>> Interpret(const Sdfg& sdfg,
                                             absl::Span<Array> inputs,
                                             const Bindings& given) {
  RETURN_IF_ERROR(Validate(sdfg));
  ASSIGN_OR_RETURN(Bindings symbols, BindSymbols(sdfg, inputs, given));
  Sdfg expanded = sdfg;
  RETURN_IF_ERROR(ExpandLibraryNodes(expanded));
  if (expanded.body != sdfg.body) {
    RETURN_IF_ERROR(At("after expansion", Validate(expanded)));
  }

  Memory memory;
  const std::vector<ContainerId> input_ids = expanded.Inputs();
  for (size_t i = 0; i < inputs.size(); ++i) memory[input_ids[i]] = inputs[i];
  RETURN_IF_ERROR(ExecuteBody(expanded, symbols, memory));
  RETURN_IF_ERROR(Provide(expanded, expanded.Outputs(), symbols, memory));

  for (size_t i = 0; i < inputs.size(); ++i) {
    if (expanded[input_ids[i]].role == Role::kInOut) {
      inputs[i] = memory.at(input_ids[i]);
    }
  }
  std::vector<Array> outputs;
  for (const ContainerId id : expanded.Outputs()) {
    outputs.push_back(std::move(memory.at(id)));
  }
  return outputs;
}

}  // namespace polyloom
