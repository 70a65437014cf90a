#include "passes/graph/inline_producers.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "passes/analysis/access_pattern.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/append.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/small_subscripts.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// Bounds the cost of a step, so that a long chain takes linear time.
constexpr size_t kMaxFormulaNodes = 256;
constexpr int64_t kFewestNarrowWeights = 4096;
constexpr int64_t kMostCodesInAnElement = 8;

bool IsSmall(const Nest& nest) {
  return HasSmallSubscripts(nest.tasklet.value) &&
         PostOrder(nest.tasklet.value).size() <= kMaxFormulaNodes;
}

bool IsFree(const Nest& producer) {
  return Arity(producer.tasklet.value.op()) == 0;
}

// The copy of halves that `producer` widens.
std::optional<Nest> BeforeWidening(Nest producer) {
  const std::optional<Scalar> half = HalfBehind(producer.tasklet.value);
  if (!half || half->op() != ScalarOp::kRead) return std::nullopt;
  producer.tasklet.value = *half;
  return producer;
}

std::optional<Nest> Inlined(const Nest& producer, Nest consumer) {
  for (const Memlet& read : consumer.Reads()) {
    if (read.container != producer.tasklet.output.container) continue;
    ReplaceRead(consumer, read, Recompute(producer, read));
  }
  return IsSmall(consumer) ? std::optional(consumer) : std::nullopt;
}

// Guards stay on the halves, where a border can take their place.
std::optional<Nest> InlineWidening(const Nest& copy, Nest consumer) {
  for (const Memlet& read : consumer.Reads()) {
    if (read.container != copy.tasklet.output.container) continue;
    ReplaceRead(consumer, read, Cast(Recompute(copy, read), DType::kFloat32));
  }
  return IsSmall(consumer) ? std::optional(consumer) : std::nullopt;
}

// `consumer` without its reads of the producer's result, if that pays.
std::optional<Nest> Inline(const Nest& producer, Nest consumer,
                           int64_t spare_points) {
  const ContainerId result = producer.tasklet.output.container;
  std::vector<Memlet> reads = consumer.Reads();
  std::erase_if(reads,
                [&](const Memlet& read) { return read.container != result; });
  const bool repeats_work =
      reads.size() > 1 ||
      TypicalCount(consumer.dimensions) >
          std::max(TypicalCount(producer.dimensions),
                   consumer.IsReduction() ? 0 : spare_points);
  if (!IsFree(producer) && repeats_work) return std::nullopt;

  const bool was_contraction =
      IsSumOfProducts(consumer) && consumer.Reads().size() >= 2;
  std::optional<Nest> whole = Inlined(producer, std::move(consumer));
  if (whole && was_contraction && !IsSumOfProducts(*whole)) return std::nullopt;
  return whole;
}

using Inliner = absl::FunctionRef<std::optional<Nest>(const Nest&, Nest)>;

// Which maps take a producer: nests, or also gathers, scatters and scans that
// read it in vectors.
enum class Readers : uint8_t { kNests, kAllMaps };

bool ReadsInVectors(const Sdfg& sdfg, const Node& reader, ContainerId id) {
  Dimensions dimensions;
  ForEachNode(reader, [&](const Node& node) {
    if (const Map* map = node.As<Map>()) Append(dimensions, map->dimensions);
  });
  bool in_vectors = true;
  ForEachMemlet(reader, [&](const Memlet& read, Access) {
    in_vectors &= read.container != id ||
                  std::ranges::any_of(dimensions, [&](const Dimension& x) {
                    return Stride(sdfg, read, x) == 1;
                  });
  });
  return in_vectors;
}

std::optional<Node> InlinedIn(const Sdfg& sdfg, const Nest& producer,
                              Node reader, Inliner inline_in, Readers readers) {
  if (std::optional<Nest> nest = AsNest(reader)) {
    nest = inline_in(producer, *std::move(nest));
    return nest ? std::optional(ToNode(sdfg, *nest)) : std::nullopt;
  }
  if (readers == Readers::kNests || reader.As<Map>() == nullptr ||
      !ReadsInVectors(sdfg, reader, producer.tasklet.output.container)) {
    return std::nullopt;
  }
  bool has_changed = false;
  EditEachNode(reader, [&](Node& node) {
    auto* tasklet = node.As<Tasklet>();
    const auto nest =
        tasklet ? inline_in(producer, {{}, *tasklet}) : std::nullopt;
    if (!nest || nest->tasklet == *tasklet) return;
    *tasklet = nest->tasklet;
    has_changed = true;
  });
  return has_changed ? std::optional(std::move(reader)) : std::nullopt;
}

void InlineOnce(Sdfg& sdfg, absl::FunctionRef<bool(const Nest&)> is_free,
                Inliner inline_in, const Remarks& remarks,
                Readers kind = Readers::kNests) {
  Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    const Node& node = sdfg.body[position];
    const std::optional<Nest> producer = AsNest(node);
    if (!producer || producer->IsReduction() ||
        !CoversOutput(sdfg, *producer)) {
      continue;
    }
    const ContainerId result = producer->tasklet.output.container;
    const Usage::Positions readers = usage.Readers(result);
    if (sdfg[result].role != Role::kTemporary ||
        usage.Writers(result).size() != 1 ||
        (readers.size() > 1 && !is_free(*producer))) {
      continue;
    }
    for (const size_t reader : readers) {
      if (reader <= position || !usage.CanDelay(node, position, reader))
        continue;
      std::optional<Node> consumer =
          InlinedIn(sdfg, *producer, sdfg.body[reader], inline_in, kind);
      if (!consumer) continue;
      const bool is_copy = producer->tasklet.value.op() == ScalarOp::kRead;
      remarks.Done(Topic::kMoved, producer->location,
                   is_copy ? "a copy that is not made: it is part of "
                           : "computed inside ",
                   consumer->location);
      usage.Remove(sdfg.body[reader], reader);
      sdfg.body[reader] = *std::move(consumer);
      usage.Add(sdfg.body[reader], reader);
    }
    if (usage.Readers(result).empty()) {
      usage.Remove(node, position);
      edits.Erase(position);
    }
  }
  std::move(edits).Apply();
}

Sentence WhyNotInlined(const Sdfg& sdfg, const Node& writer, const Node& reader,
                       ContainerId result) {
  const std::optional<Nest> consumer = AsNest(reader);
  if (writer.As<LibraryNode>() || reader.As<LibraryNode>()) {
    return Say(", as one of the two has a kernel of its own");
  }
  if (!consumer || !AsNest(writer)) {
    return Say(
        ", as one of the two takes an index from data, or runs in order");
  }
  const int64_t passes =
      TypicalCount(consumer->dimensions) /
      std::max<int64_t>(Typical(Product(sdfg[result].shape)), 1);
  return passes < 2 ? Say(", which has loops of its own")
                    : Say(", which reads it ",
                          About(static_cast<double>(passes)), " times over");
}

void RemarkOnStoredResults(const Sdfg& sdfg, const Remarks& remarks) {
  const Usage usage(sdfg);
  for (size_t position = 0; position < sdfg.body.size(); ++position) {
    const Node& node = sdfg.body[position];
    if (!node.As<Map>() && !node.As<LibraryNode>()) continue;
    for (const ContainerId id : ContainersOf(node, Access::kWrite)) {
      if (*usage.Writers(id).rbegin() != position) continue;
      std::vector<SourceLocation> readers;
      Sentence why;
      for (const size_t later : usage.Readers(id)) {
        const Node& reader = sdfg.body[later];
        if (later <= position || reader.location == node.location) continue;
        PositionAfterAdding(readers, reader.location);
        why = WhyNotInlined(sdfg, node, reader, id);
      }
      if (readers.empty()) continue;
      remarks.Missed(Topic::kFused, node.location, "its result is stored for ",
                     readers.size() > 1 ? Say("several readers: ", readers)
                                        : Say(readers, why));
    }
  }
}

}  // namespace

Scalar Recompute(const Nest& producer, const Memlet& read) {
  const Indices& stored_at = producer.tasklet.output.subscripts;
  Bindings point;
  for (size_t i = 0; i < stored_at.size(); ++i) {
    if (const Symbol* iterator = stored_at[i].AsSymbol()) {
      point[iterator->name] = read.subscripts[i];
    }
  }
  const Scalar value = Substitute(producer.tasklet.value, point);
  return Guard(read.predicate, value, LiteralLike(value, 0));
}

void InlineWidenings(Sdfg& sdfg, absl::FunctionRef<bool(DType)> multiplies,
                     const Remarks& remarks) {
  const auto widens = [](const Nest& x) {
    return BeforeWidening(x).has_value();
  };
  const auto inline_in = [&](const Nest& producer,
                             Nest consumer) -> std::optional<Nest> {
    const std::optional<Nest> copy = BeforeWidening(producer);
    if (!copy || (IsSumOfProducts(consumer) &&
                  !multiplies(copy->tasklet.value.dtype()))) {
      return std::nullopt;
    }
    return InlineWidening(*copy, std::move(consumer));
  };
  InlineOnce(sdfg, widens, inline_in, remarks, Readers::kAllMaps);
}

bool WidensWeights(const Sdfg& sdfg, const Nest& producer) {
  const Container& result = sdfg[producer.tasklet.output.container];
  const int64_t elements = Typical(Product(result.shape));
  int64_t bytes = 0;
  bool has_codes = false;
  for (const Memlet& read : producer.Reads()) {
    const Container& source = sdfg[read.container];
    const int64_t size = std::min(elements, Typical(Product(source.shape)));
    bytes += size * ByteSize(source.dtype);
    has_codes |= source.dtype != DType::kBool &&
                 size >= elements / kMostCodesInAnElement;
  }
  return has_codes && elements >= kFewestNarrowWeights &&
         3 * bytes <= 2 * elements * ByteSize(result.dtype);
}

void InlineNarrowWeights(Sdfg& sdfg, const Remarks& remarks) {
  absl::flat_hash_set<ContainerId> known;
  {
    const Usage usage(sdfg);
    ConstantValues values(sdfg, usage);
    for (const ContainerId id : sdfg.ContainerIds()) {
      if (values.IsConstant(id)) known.insert(id);
    }
  }
  const auto widens = [&](const Nest& producer) {
    return known.contains(producer.tasklet.output.container) &&
           WidensWeights(sdfg, producer);
  };
  const auto inline_in = [&](const Nest& producer,
                             Nest consumer) -> std::optional<Nest> {
    if (!widens(producer) ||
        !(consumer.IsReduction() ||
          known.contains(consumer.tasklet.output.container))) {
      return std::nullopt;
    }
    return Inlined(producer, std::move(consumer));
  };
  InlineOnce(sdfg, widens, inline_in, remarks);
}

void InlineProducers(Sdfg& sdfg, const Remarks& remarks) {
  InlineProducersAtACost(sdfg, 0, remarks);
}

void InlineProducersAtACost(Sdfg& sdfg, int64_t spare_points,
                            const Remarks& remarks) {
  const auto inline_in = [&](const Nest& producer, Nest consumer) {
    return Inline(producer, std::move(consumer), spare_points);
  };
  // The first round can merge a result's several readers into one.
  InlineOnce(sdfg, IsFree, inline_in, remarks);
  InlineOnce(sdfg, IsFree, inline_in, remarks);
  if (remarks.wants_all()) RemarkOnStoredResults(sdfg, remarks);
}

}  // namespace polyloom
