#include "compiler/profile/cut_out.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/program.h"
#include "compiler/usable_inputs.h"
#include "sdfg/interpreter/bind_symbols.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/validate/validate.h"

namespace polyloom {
namespace {

using Ids = std::set<ContainerId>;

Ids Accessed(absl::Span<const Node> nodes, Access access) {
  Ids ids;
  for (const Node& node : nodes) {
    for (const ContainerId id : ContainersOf(node, access)) ids.insert(id);
  }
  return ids;
}

// What is there when the cut starts.
struct State {
  std::map<ContainerId, Array> arrays;
  std::vector<Symbol> symbols;
  Bindings sizes;
};

// Runs the nodes before `end`, for the inputs and for `wanted`.
absl::StatusOr<State> RunUpTo(Sdfg sdfg, size_t end, const Ids& wanted,
                              std::vector<Array> inputs,
                              const CompileOptions& options) {
  State state{.symbols = sdfg.symbols};
  ASSIGN_OR_RETURN(state.sizes, BindSymbols(sdfg, inputs, {}));
  sdfg.body.erase(sdfg.body.begin() + static_cast<ptrdiff_t>(end),
                  sdfg.body.end());
  for (const ContainerId id : sdfg.ContainerIds()) {
    Role& role = sdfg[id].role;
    if (role != Role::kTemporary && role != Role::kOutput) continue;
    role = wanted.contains(id) ? Role::kOutput : Role::kTemporary;
  }
  std::map<std::string, ContainerId> lets;
  for (size_t i = 0; i < end; ++i) {
    const Let* let = sdfg.body[i].As<Let>();
    if (let == nullptr) continue;
    const Symbol& symbol = state.symbols.emplace_back(let->symbol);
    const ContainerId id = lets[symbol.name] = sdfg.Add(
        {.name = symbol.name, .dtype = DType::kInt64, .role = Role::kOutput});
    sdfg.body.push_back({Tasklet{{id}, Scalar::Index(symbol)}});
  }
  const std::vector<ContainerId> input_ids = sdfg.Inputs();
  const std::vector<ContainerId> output_ids = sdfg.Outputs();
  sdfg.RemoveUnusedContainers();
  ASSIGN_OR_RETURN(const Program program,
                   Program::Compile(std::move(sdfg), options));
  ASSIGN_OR_RETURN(const std::vector<Array> outputs,
                   program.Run(absl::MakeSpan(inputs)));
  for (size_t i = 0; i < inputs.size(); ++i) {
    state.arrays[input_ids[i]] = inputs[i];
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    state.arrays[output_ids[i]] = outputs[i];
  }
  for (const auto& [name, id] : lets) {
    state.sizes[name] = state.arrays[id].elements<int64_t>()[0];
  }
  return state;
}

}  // namespace

void ApplyLayouts(Sdfg& sdfg) {
  const auto permute = [&](ContainerId id, std::vector<SymInt>& values) {
    if (sdfg[id].role != Role::kTemporary) return;
    std::vector<SymInt> permuted;
    for (const int axis : sdfg[id].Order()) permuted.push_back(values[axis]);
    values = std::move(permuted);
  };
  for (Node& node : sdfg.body) {
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      permute(memlet.container, memlet.subscripts);
    });
  }
  for (const ContainerId id : sdfg.ContainerIds()) {
    if (sdfg[id].role != Role::kTemporary) continue;
    permute(id, sdfg[id].shape);
    sdfg[id].layout.order.clear();
    sdfg[id].layout.arena_offset.reset();
  }
}

void RemoveUnusedSymbols(Sdfg& sdfg) {
  const std::vector<Symbol> in_nodes = FreeSymbols({Map{{}, sdfg.body}});
  std::erase_if(sdfg.symbols, [&](const Symbol& symbol) {
    const auto is_sized_by_it = [&](const Container& container) {
      return std::ranges::any_of(container.shape, [&](const SymInt& size) {
        return Uses(size, symbol.name);
      });
    };
    return std::ranges::count(in_nodes, symbol) == 0 &&
           std::ranges::none_of(sdfg.containers(), is_sized_by_it);
  });
}

absl::StatusOr<Cutout> CutOut(Sdfg sdfg, NodeRange range,
                              std::vector<Array> inputs,
                              const CompileOptions& options) {
  ApplyLayouts(sdfg);
  const absl::Span<const Node> all = sdfg.body;
  const auto nodes = all.subspan(range.begin, range.end - range.begin);
  const Ids earlier = Accessed(all.first(range.begin), Access::kWrite);
  const Ids later = Accessed(all.subspan(range.end), Access::kRead);
  const Ids read = Accessed(nodes, Access::kRead);
  const Ids written = Accessed(nodes, Access::kWrite);

  Ids given;
  std::map<ContainerId, Role> roles;
  for (const ContainerId id : sdfg.ContainerIds()) {
    using enum Role;
    const Role role = sdfg[id].role;
    if (role == kConstant || role == kLocal || role == kFault) continue;
    if (!read.contains(id) && !written.contains(id)) {
      roles[id] = kTemporary;
    } else if (role == kInput || role == kInOut || earlier.contains(id)) {
      roles[id] = written.contains(id) ? kInOut : kInput;
      given.insert(id);
    } else {
      roles[id] = later.contains(id) && written.contains(id) ? kOutput : role;
    }
  }
  ASSIGN_OR_RETURN(State state, RunUpTo(sdfg, range.begin, given,
                                        std::move(inputs), options));

  sdfg.body = Body(nodes.begin(), nodes.end());
  for (const auto& [id, role] : roles) {
    sdfg[id].role = role;
    sdfg[id].constant.reset();  // State has the value that the cut finds.
  }
  Cutout cutout;
  for (const ContainerId id : given) cutout.inputs.push_back(state.arrays[id]);
  sdfg.RemoveUnusedContainers();
  sdfg.symbols = std::move(state.symbols);
  RemoveUnusedSymbols(sdfg);
  for (const ContainerId id : AddSizeInputs(sdfg)) {
    cutout.inputs.emplace_back(
        sdfg[id].dtype,
        std::vector<int64_t>{
            0, Typical(Substitute(sdfg[id].shape[1], state.sizes))});
  }
  RETURN_IF_ERROR(Validate(sdfg));
  cutout.sdfg = std::move(sdfg);
  return cutout;
}

std::optional<NodeRange> RangeOf(const Sdfg& sdfg,
                                 absl::Span<const SourceLocation> sources) {
  std::optional<NodeRange> range;
  for (size_t i = 0; i < sdfg.body.size(); ++i) {
    ForEachNode(sdfg.body[i], [&](const Node& node) {
      if (std::ranges::count(sources, node.location) == 0) return;
      range = {range ? range->begin : i, i + 1};
    });
  }
  return range;
}

}  // namespace polyloom
