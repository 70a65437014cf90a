#include "passes/contraction/reduction_ends.h"

#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "passes/polyhedral/alignment.h"

namespace polyloom {

std::optional<Scalar> FirstValue(const Sdfg& sdfg, const Usage& usage,
                                 const Nest& update, size_t position) {
  const ContainerId result = update.tasklet.output.container;
  const Usage::Positions& writers = usage.Writers(result);
  const Usage::Positions& readers = usage.Readers(result);
  if (writers.size() != 2 || *writers.rbegin() != position ||
      (!readers.empty() && *readers.begin() <= position)) {
    return std::nullopt;
  }
  const std::optional<Nest> fill = AsNest(sdfg.body[*writers.begin()]);
  if (!fill || fill->IsReduction() || !CoversOutput(sdfg, *fill) ||
      fill->tasklet.value.op() != ScalarOp::kLiteral) {
    return std::nullopt;
  }
  return fill->tasklet.value;
}

std::optional<Nest> Epilogue(const Sdfg& sdfg, const Usage& usage,
                             const BodyEdits& edits, const Nest& update,
                             size_t position) {
  const ContainerId result = update.tasklet.output.container;
  const Usage::Positions& readers = usage.Readers(result);
  if (sdfg[result].role != Role::kTemporary || readers.size() != 1) {
    return std::nullopt;
  }
  const size_t reader = *readers.begin();
  const std::optional<Nest> consumer = AsNest(sdfg.body[reader]);
  if (!consumer || consumer->IsReduction() || edits.IsErased(reader) ||
      !usage.CanDelay(sdfg.body[position], position, reader)) {
    return std::nullopt;
  }
  std::vector<Memlet> reads = consumer->Reads();
  std::erase_if(reads,
                [&](const Memlet& read) { return read.container != result; });
  if (reads.size() != 1) return std::nullopt;
  absl::StatusOr<Nest> aligned = AlignToProducer(update, *consumer, reads[0]);
  if (!aligned.ok()) return std::nullopt;
  return *std::move(aligned);
}

void WholeReduction::Replace(BodyEdits& edits, Body nodes) const {
  edits.Erase(start);
  edits.Erase(update);
  edits.Replace(finish, std::move(nodes));
}

std::optional<WholeReduction> FindWholeReduction(const Sdfg& sdfg,
                                                 const Usage& usage,
                                                 const BodyEdits& edits,
                                                 size_t position) {
  const std::optional<Nest> update = AsNest(sdfg.body[position]);
  if (!update || !update->IsReduction() || !CoversOutput(sdfg, *update)) {
    return std::nullopt;
  }
  const std::optional<Scalar> first_value =
      FirstValue(sdfg, usage, *update, position);
  if (!first_value) return std::nullopt;

  Memlet result = update->tasklet.output;
  result.reduction.reset();
  const auto over_results = [&](const Scalar& value) {
    return Nest{update->Kept(), {result, value}, update->location};
  };
  const std::optional<Nest> epilogue =
      Epilogue(sdfg, usage, edits, *update, position);
  return WholeReduction{
      {over_results(*first_value), *update,
       epilogue.value_or(
           over_results(Scalar::Read(result, first_value->dtype())))},
      *usage.Writers(result.container).begin(),
      position,
      epilogue ? *usage.Readers(result.container).begin() : position};
}

}  // namespace polyloom
