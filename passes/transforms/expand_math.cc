#include "passes/transforms/expand_math.h"

#include "passes/transforms/extract_nests.h"
#include "passes/transforms/math_formulas.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

Scalar Expanded(const Scalar& node) {
  return HasExpansion(node) ? FormulaFor(node.op())(node.operands()) : node;
}

}  // namespace

bool HasExpansion(const Scalar& node) {
  return node.dtype() == DType::kFloat32 && FormulaFor(node.op()) != nullptr;
}

void RemarkOnCalls(const Scalar& value, const SourceLocation& location,
                   bool is_expanded, const Remarks& remarks) {
  using enum ScalarOp;
  if (!remarks.wants_all()) return;
  for (const Scalar& node : PostOrder(value)) {
    const ScalarOp op = node.op();
    if (is_expanded && HasExpansion(node)) continue;
    if ((op >= kExp && op <= kCbrt) || op == kAtan2 || op == kHypot ||
        op == kPow) {
      remarks.Done(Topic::kNote, location, Name(op),
                   " is called for each element");
    }
  }
}

void ExpandMath(Sdfg& sdfg) {
  for (Node& root : sdfg.body) {
    if (IsPlainControlFlow(root)) continue;
    EditEachNode(root, [](Node& node) {
      Tasklet* tasklet = node.As<Tasklet>();
      if (tasklet == nullptr) return;
      tasklet->value = Rewrite(tasklet->value, Expanded);
    });
  }
}

}  // namespace polyloom
