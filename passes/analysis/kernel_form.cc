#include "passes/analysis/kernel_form.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "passes/analysis/bounds.h"
#include "passes/append.h"

namespace polyloom {
namespace {

// Numbers the containers by their order in `seen`, and the loops by theirs.
std::string Sketch(const Memlet& memlet, const Dimensions& loops,
                   std::vector<ContainerId>& seen) {
  std::vector<std::string> subscripts;
  for (const SymInt& subscript : memlet.subscripts) {
    std::vector<size_t> used;
    for (size_t i = 0; i < loops.size(); ++i) {
      if (Uses(subscript, loops[i].iterator.name)) used.push_back(i);
    }
    if (!used.empty()) subscripts.push_back(absl::StrJoin(used, "+"));
  }
  return absl::StrCat("a", PositionAfterAdding(seen, memlet.container), "[",
                      absl::StrJoin(subscripts, ","), "]");
}

}  // namespace

KernelForm FormOf(const Sdfg& sdfg, absl::Span<const Nest> nests) {
  KernelForm form;
  std::vector<ContainerId> seen;
  std::vector<std::string> statements;
  for (const Nest& nest : nests) {
    Dimensions loops;
    for (const Dimension& loop : nest.dimensions) {
      if (loop.extent() == 1) continue;
      loops.push_back(loop);
      form.sizes.push_back(TypicalSpan(loop.iterator, nest.dimensions));
    }
    const auto& [output, value] = nest.tasklet;
    std::string& text = statements.emplace_back(absl::StrCat(
        Name(sdfg[output.container].dtype), " ", Sketch(output, loops, seen),
        " ", output.reduction ? Name(*output.reduction) : "", "="));
    for (const Scalar& part : PostOrder(value)) {
      if (part.op() == ScalarOp::kRead) {
        absl::StrAppend(&text, " ", Sketch(part.memlet(), loops, seen));
      } else if (!part.operands().empty()) {
        absl::StrAppend(&text, " ", Name(part.op()));
      }
    }
    PositionAfterAdding(form.locations, nest.location);
  }
  form.structure = absl::StrJoin(statements, "; ");
  return form;
}

KernelForm FormOfCall(const Sdfg& sdfg, const Node& node) {
  const LibraryNode& call = *node.As<LibraryNode>();
  KernelForm form{.structure = call.op, .locations = {node.location}};
  const auto add = [&](const View& operand) {
    absl::StrAppend(&form.structure, " ",
                    Name(sdfg[operand.memlet.container].dtype), "/",
                    operand.shape.size());
    for (const SymInt& size : operand.shape) {
      form.sizes.push_back(Typical(size));
    }
  };
  for (const std::optional<View>& input : call.inputs) {
    if (input) add(*input);
  }
  std::ranges::for_each(call.outputs, add);
  return form;
}

}  // namespace polyloom
