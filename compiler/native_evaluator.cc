#include "compiler/native_evaluator.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "codegen/c/plain_function.h"
#include "compiler/native/build_library.h"
#include "compiler/native/shared_library.h"
#include "passes/analysis/nest.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// In the time that Clang takes for a nest, the interpreter does about this many
// of its points.
constexpr int64_t kFewestPoints = 1 << 18;

// Clang rewrites some powers, and a float may be beyond an integer's range.
bool MayDifferWhenCompiled(const Scalar& node) {
  return node.op() == ScalarOp::kPow ||
         (node.op() == ScalarOp::kCast && !IsFloat(node.dtype()) &&
          IsFloat(node.operands().front().dtype()));
}

bool IsWorthCompiling(const Sdfg& graph) {
  int64_t points = 0;
  for (const Node& node : graph.body) {
    const Nest nest = AsNest(node).value();
    if (std::ranges::any_of(PostOrder(nest.tasklet.value),
                            MayDifferWhenCompiled)) {
      return false;
    }
    points += TypicalCount(nest.dimensions);
  }
  return points >= kFewestPoints;
}

// A damaged graph must not reach the compiler's own memory. The tests vanish
// where the ranges of the iterators decide them.
Sdfg WithinBounds(Sdfg graph) {
  for (Node& node : graph.body) {
    EditEachMemlet(node, [&](Memlet& memlet, Access) {
      const Shape& shape = graph[memlet.container].shape;
      for (size_t axis = 0; axis < shape.size(); ++axis) {
        memlet.predicate = memlet.predicate &&
                           InRange(memlet.subscripts[axis], 0, shape[axis]);
      }
    });
  }
  return graph;
}

void Call(c::PlainFunction* function, absl::Span<Array> inputs) {
  std::vector<const void*> elements = {inputs.front().mutable_bytes()};
  for (const Array& operand : inputs.subspan(1)) {
    elements.push_back(operand.bytes().data());
  }
  function(elements.data());
}

}  // namespace

absl::StatusOr<std::vector<Evaluation>> EvaluateNatively(
    absl::Span<const Sdfg> graphs) {
  std::vector<Evaluation> evaluations(graphs.size());
  std::vector<size_t> positions;
  std::vector<Sdfg> chosen;
  for (size_t i = 0; i < graphs.size(); ++i) {
    if (!IsWorthCompiling(graphs[i])) continue;
    positions.push_back(i);
    chosen.push_back(WithinBounds(graphs[i]));
  }
  if (chosen.empty()) return evaluations;

  const c::PlainSource source = c::PrintPlainFunctions(chosen);
  ASSIGN_OR_RETURN(const std::string binary,
                   BuildSharedLibrary(source.text, {.cpu = "x86-64",
                                                    .optimization_level = 1}));
  ASSIGN_OR_RETURN(SharedLibrary loaded, SharedLibrary::FromBytes(binary));
  const auto library = std::make_shared<SharedLibrary>(std::move(loaded));
  for (size_t i = 0; i < chosen.size(); ++i) {
    ASSIGN_OR_RETURN(c::PlainFunction* const function,
                     library->Find<c::PlainFunction>(source.names[i]));
    evaluations[positions[i]] = [library, function](absl::Span<Array> inputs) {
      Call(function, inputs);
      return absl::OkStatus();
    };
  }
  return evaluations;
}

}  // namespace polyloom
