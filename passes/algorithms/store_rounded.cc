#include "passes/algorithms/store_rounded.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <vector>

#include "passes/analysis/nest.h"

namespace polyloom {
namespace {

bool IsReadOf(const Scalar& value, ContainerId id) {
  return value.op() == ScalarOp::kRead && value.memlet().container == id;
}

// The types of the operations that take a read of `id` as it is.
void AddUses(const Scalar& value, ContainerId id, std::vector<DType>& uses) {
  if (IsReadOf(value, id)) uses.push_back(value.dtype());
  for (const Scalar& part : PostOrder(value)) {
    for (const Scalar& operand : part.operands()) {
      if (!IsReadOf(operand, id)) continue;
      uses.push_back(part.op() == ScalarOp::kCast ? part.dtype()
                                                  : operand.dtype());
    }
  }
}

// Where `copy` puts the elements of `source`, if it takes each once.
std::optional<Memlet> Destination(const Sdfg& sdfg, const Nest& copy,
                                  const Memlet& source) {
  const auto& [output, value] = copy.tasklet;
  if (value.op() != ScalarOp::kRead || copy.IsReduction() ||
      !output.predicate.always() ||
      !CoversOutput(sdfg, {copy.dimensions, {value.memlet(), value}})) {
    return std::nullopt;
  }
  Bindings point;
  for (size_t axis = 0; const SymInt& subscript : value.memlet().subscripts) {
    if (const Symbol* iterator = subscript.AsSymbol()) {
      point[iterator->name] = source.subscripts[axis];
    }
    ++axis;
  }
  return Substitute(output, point);
}

}  // namespace

void StoreRounded(Sdfg& sdfg, const Usage& usage, BodyEdits& edits,
                  View& result) {
  const ContainerId id = result.memlet.container;
  const Usage::Positions& readers = usage.Readers(id);
  std::vector<Nest> nests;
  std::vector<DType> uses;
  for (const size_t reader : readers) {
    const std::optional<Nest> nest = AsNest(sdfg.body[reader]);
    if (!nest) return;
    AddUses(nests.emplace_back(*nest).tasklet.value, id, uses);
  }
  if (sdfg[id].role != Role::kTemporary || usage.Writers(id).size() != 1 ||
      uses.empty() || !IsHalf(uses[0]) ||
      std::ranges::count(uses, uses[0]) != std::ssize(uses)) {
    return;
  }
  sdfg[id].dtype = uses[0];
  auto nest = nests.begin();
  for (const size_t reader : readers) {
    nest->tasklet.value = Rewrite(nest->tasklet.value, [&](const Scalar& part) {
      return part.op() == ScalarOp::kCast && IsReadOf(part.operands()[0], id) &&
                     part.dtype() == uses[0]
                 ? Scalar::Read(part.operands()[0].memlet(), uses[0])
                 : part;
    });
    sdfg.body[reader] = ToNode(sdfg, *nest++);
  }

  const ContainerId to = nests[0].tasklet.output.container;
  if (nests.size() != 1 || usage.Writers(to).size() != 1 ||
      sdfg[to].role == Role::kInOut || !result.memlet.predicate.always()) {
    return;
  }
  if (const auto destination = Destination(sdfg, nests[0], result.memlet)) {
    result.memlet = *destination;
    edits.Erase(*readers.begin());
  }
}

}  // namespace polyloom
