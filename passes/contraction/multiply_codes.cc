#include "passes/contraction/multiply_codes.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/container/btree_set.h"
#include "passes/analysis/bounds.h"
#include "passes/analysis/integer_range.h"
#include "passes/analysis/nest.h"
#include "passes/analysis/usage.h"
#include "passes/contraction/axis.h"
#include "passes/contraction/code_factors.h"
#include "passes/contraction/contraction.h"
#include "passes/contraction/group_terms.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/remove_dead_nodes.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/staging.h"
#include "sdfg/builder/map_over.h"
#include "sdfg/traverse.h"
#include "sdfg/words.h"
#include "targets/instructions.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr DType kSum = DType::kInt32;
// So many terms become one, if their codes share zeros and scales.
constexpr std::array<int64_t, 2> kGroups = {32, 16};
constexpr int64_t kMostSharingTerms = 256;

// A sum over groups, each of which is a sum over `inner`.
struct Grouped {
  Nest update;
  Dimension inner;
  CodeFactors factors;  // The second is constant.
};

enum class Sums : uint8_t { kWhole, kWholeOrGroups };

class CodeMultiplier {
 public:
  CodeMultiplier(Sdfg& sdfg, const Dot& dot, Sums sums,
                 const ScheduleOptions& options)
      : sdfg_(sdfg),
        dot_(dot),
        sums_(sums),
        options_(options),
        usage_(sdfg),
        edits_(sdfg) {}

  void Run() && {
    for (size_t i = 0; i < sdfg_.body.size(); ++i) Multiply(i);
    std::move(edits_).Apply();
  }

 private:
  void Multiply(size_t position) {
    const std::optional<Nest> update = AsNest(sdfg_.body[position]);
    if (!update || update->tasklet.output.reduction != Combiner::kAdd ||
        !CoversOutput(sdfg_, *update) || update->Kept().empty() ||
        !MayReorder(*update, options_.float_mode)) {
      return;
    }
    const Scalar& term = update->tasklet.value;
    if (term.op() != kMul ||
        (term.dtype() != kSum && term.dtype() != DType::kFloat32) ||
        FirstValue(sdfg_, usage_, *update, position) != LiteralLike(term, 0)) {
      return;
    }
    if (auto factors =
            FindFactors(sdfg_, usage_, *update, position, update->Reduced())) {
      MultiplyWhole(*update, position, *std::move(factors));
    } else if (auto grouped = FindGroups(*update, position)) {
      MultiplyGroups(*std::move(grouped), position);
    }
  }

  void MultiplyWhole(const Nest& update, size_t position, CodeFactors factors) {
    auto& [a, b] = factors;
    if (IsFloat(update.tasklet.value.dtype()) && MayOverflow(update, a, b))
      return;
    if (Merit(b) > Merit(a)) std::swap(a, b);
    if (a.code.dtype() != dot_.a) a.Flip();
    if (b.code.dtype() != dot_.b) b.Flip();

    Body nodes;
    const Scalar value = Result(update, a, b, nodes);
    Memlet result = update.tasklet.output;
    result.reduction.reset();
    nodes.push_back(
        ToNode(sdfg_, {update.Kept(), {result, value}, update.location}));
    edits_.Erase(*usage_.Writers(result.container).begin());
    edits_.Replace(position, std::move(nodes));
    options_.remarks.Done(Topic::kNote, update.location,
                          "it multiplies 8-bit codes, and adds in int32");
  }

  // The weights' scales get a dimension that they do not use, so that they are
  // stored once for all groups that share them.
  std::optional<Grouped> FindGroups(const Nest& update, size_t position) {
    const Dimensions terms = update.Reduced();
    if (sums_ == Sums::kWhole || terms.size() != 1 ||
        !IsFloat(update.tasklet.value.dtype()) ||
        !FindFactors(sdfg_, usage_, update, position, {})) {
      return std::nullopt;
    }
    const int64_t count = terms[0].end.AsConstant().value_or(1);
    for (const int64_t group : kGroups) {
      for (int64_t sharing = kMostSharingTerms; sharing >= group;
           sharing /= 2) {
        if (count % sharing != 0) continue;
        const Dimension block = FreshDimension(sdfg_, "block", count / sharing);
        const Dimension step = FreshDimension(sdfg_, "group", sharing / group);
        const Dimension inner = FreshDimension(sdfg_, "code", group);
        Nest split = update;
        split.dimensions = Plain(Joined({update.Kept(), {block, step, inner}}));
        split.tasklet = Substitute(
            update.tasklet, {{terms[0].iterator.name,
                              block.iterator * sharing + step.iterator * group +
                                  inner.iterator}});
        std::optional<CodeFactors> found =
            FindFactors(sdfg_, usage_, split, position, {inner});
        if (!found) continue;
        auto& [a, b] = *found;
        if (constants_.IsConstant(a.container())) std::swap(a, b);
        if (constants_.IsConstant(b.container()) && a.exists.always() &&
            b.exists.always() && split.Reduced().size() > 1 &&
            !(b.scale && UsesAny(*b.scale, {step}))) {
          return Grouped{std::move(split), inner, *std::move(found)};
        }
      }
    }
    return std::nullopt;
  }

  // The weights are the unsigned operand, where the instruction has one.
  void MultiplyGroups(Grouped grouped, size_t position) {
    auto& [update, inner, factors] = grouped;
    auto& [a, b] = factors;
    if (a.code.dtype() != dot_.b) a.Flip();
    if (b.code.dtype() != dot_.a) b.Flip();
    std::erase(update.dimensions, inner);

    Body nodes;
    const auto sum = [&](const Scalar& term) {
      return Sum(update, update.dimensions, {inner}, term, "sums", nodes);
    };
    std::vector<Scalar> addends;
    if (b.zero.op() != kLiteral) {
      addends.push_back(b.zero * sum(a.zero - a.WideCode()));
    } else if (b.zero != Int32(0)) {
      addends.push_back(sum((a.zero - a.WideCode()) * b.zero));
    }
    if (a.zero != Int32(0)) {
      addends.push_back(a.zero * sum(Int32(0) - b.WideCode()));
    }
    for (int64_t first = 0; first < Typical(inner.end); first += dot_.k()) {
      const auto word = [&](const CodeFactor& factor) {
        std::vector<Scalar> codes;
        for (int64_t i = first; i < first + dot_.k(); ++i) {
          codes.push_back(Substitute(factor.code, {{inner.iterator.name, i}}));
        }
        return WordOf(codes);
      };
      addends.push_back(Scalar::Apply(dot_.op, {word(b), word(a)}));
    }
    update.tasklet.value =
        Scaled(Cast(std::accumulate(addends.begin() + 1, addends.end(),
                                    addends.front()),
                    DType::kFloat32),
               a, b);
    nodes.push_back(ToNode(sdfg_, update));
    edits_.Replace(position, std::move(nodes));
    options_.remarks.Done(Topic::kNote, update.location,
                          "it multiplies codes, and adds each ",
                          Typical(inner.end), " products in int32");
  }

  bool MayOverflow(const Nest& update, const CodeFactor& a,
                   const CodeFactor& b) const {
    const auto centered = [&](const CodeFactor& x) {
      return RangeOf(sdfg_, Cast(x.code, kSum) - x.zero);
    };
    return !RangeOf(kSum).Contains(
        centered(a) * centered(b) *
        Product(ExtentsOf(update.Reduced())).Bounds());
  }

  // As the instruction's first operand, which may be unsigned. Its zero then
  // needs the sums of the other, which should be constant or else small.
  std::tuple<bool, bool, int64_t> Merit(const CodeFactor& x) {
    return {!constants_.IsConstant(x.container()), x.code.dtype() == dot_.a,
            Typical(Product(sdfg_[x.container()].shape))};
  }

  Scalar Result(const Nest& update, const CodeFactor& a, const CodeFactor& b,
                Body& nodes) {
    const auto sum_of = [&](const Scalar& term, std::string_view suffix) {
      return Sum(update, update.Kept(), update.Reduced(), term, suffix, nodes);
    };
    Scalar sum = sum_of(a.WideCode() * b.WideCode(), "codes");
    if (a.zero != Int32(0)) {
      Scalar of_b = sum_of(b.WideCode(), "sums");
      if (b.zero != Int32(0)) {
        const SymInt count = Product(ExtentsOf(update.Reduced()));
        of_b = of_b - b.zero * Cast(Scalar::Index(count), kSum);
      }
      sum = sum - a.zero * of_b;
    }
    if (b.zero != Int32(0)) sum = sum - b.zero * sum_of(a.WideCode(), "sums");
    return Scaled(Cast(sum, update.tasklet.value.dtype()), a, b);
  }

  static Scalar Scaled(const Scalar& sum, const CodeFactor& a,
                       const CodeFactor& b) {
    if (a.scale && b.scale) return sum * (*a.scale * *b.scale);
    return a.scale ? sum * *a.scale : b.scale ? sum * *b.scale : sum;
  }

  // Appends the nests that add up `term` along `terms`, and returns a read of
  // their result.
  Scalar Sum(const Nest& update, Dimensions kept, const Dimensions& terms,
             const Scalar& term, std::string_view suffix, Body& nodes) {
    std::erase_if(kept,
                  [&](const Dimension& x) { return !UsesAny(term, {x}); });
    const Memlet sums = AddStage(sdfg_, update.tasklet.output.container, suffix,
                                 CoordinatesOf(kept));
    sdfg_[sums.container].dtype = kSum;
    nodes.push_back(ToNode(sdfg_, {kept, {sums, Int32(0)}, update.location}));
    Nest nest{Joined({kept, terms}), {sums, term}, update.location};
    nest.tasklet.output.reduction = Combiner::kAdd;
    nodes.push_back(ToNode(sdfg_, nest));
    return Scalar::Read(sums, kSum);
  }

  Sdfg& sdfg_;
  const Dot& dot_;
  const Sums sums_;
  const ScheduleOptions& options_;
  const Usage usage_;
  ConstantValues constants_{sdfg_, usage_};
  BodyEdits edits_;
};

// The temporaries that a sum reads flipped.
absl::btree_set<ContainerId> FlippedInSums(const Sdfg& sdfg) {
  absl::btree_set<ContainerId> flipped;
  for (const Node& node : sdfg.body) {
    const std::optional<Nest> nest = AsNest(node);
    if (!nest || !nest->IsReduction()) continue;
    for (const Scalar& part : PostOrder(nest->tasklet.value)) {
      const std::optional<Scalar> original = BeforeFlip(part);
      if (original && original->op() == kRead &&
          sdfg[original->memlet().container].role == Role::kTemporary) {
        flipped.insert(original->memlet().container);
      }
    }
  }
  return flipped;
}

// Two flips cancel, also with a guard between them.
Scalar WithoutNeedlessFlips(const Scalar& node) {
  if (const std::optional<Scalar> byte = BeforeFlip(node)) {
    if (byte->op() != kSelect) return Flipped(*byte);
    const auto parts = byte->operands();
    return Select(parts[0], Flipped(parts[1]), Flipped(parts[2]));
  }
  const auto parts = node.operands();
  if (node.op() == kSelect && parts[1].op() == kSelect &&
      parts[1].operands()[0] == parts[0]) {
    return Select(parts[0], parts[1].operands()[1], parts[2]);
  }
  return node;
}

// Stores those flipped for all their readers, so that only their producer
// flips, and only once.
void StoreFlipped(Sdfg& sdfg) {
  const Usage usage(sdfg);
  BodyEdits edits(sdfg);
  for (const ContainerId id : FlippedInSums(sdfg)) {
    const Usage::Positions& writers = usage.Writers(id);
    const size_t first_reader = *usage.Readers(id).begin();
    if (writers.empty() || *writers.rbegin() >= first_reader) continue;
    const Container original = sdfg[id];
    const Indices axes = AxesOf(original.shape);
    const Scalar value = Flipped(Scalar::Read({id, axes}, original.dtype));
    const ContainerId copy = AddTemporary(sdfg, id, "flipped", original.shape);
    sdfg[copy].dtype = value.dtype();
    edits.InsertBefore(*writers.rbegin() + 1,
                       {MapOver(sdfg, original.shape, {{copy, axes}, value},
                                original.location),
                        original.location});
    const auto from_copy = [&](const Scalar& node) {
      if (node.op() != kRead || node.memlet().container != id) {
        return WithoutNeedlessFlips(node);
      }
      const Scalar read =
          Scalar::Read({copy, node.memlet().subscripts}, value.dtype());
      return Guard(node.memlet().predicate, Flipped(read),
                   LiteralLike(node, 0));
    };
    for (const size_t reader : usage.Readers(id)) {
      std::optional<Nest> nest = AsNest(sdfg.body[reader]);
      if (!nest) continue;
      nest->tasklet.value = Rewrite(nest->tasklet.value, from_copy);
      sdfg.body[reader] = ToNode(sdfg, *nest);
    }
  }
  std::move(edits).Apply();
}

void MultiplyWith(Sdfg& sdfg, const Dot& dot, Sums sums,
                  const ScheduleOptions& options) {
  CodeMultiplier(sdfg, dot, sums, options).Run();
  RemoveDeadNodes(sdfg);
  StoreFlipped(sdfg);
}

}  // namespace

void MultiplyCodes(Sdfg& sdfg, const ScheduleOptions& options) {
  for (const Dot& dot : DotsOf(options.target)) {
    if (dot.sum == kSum) MultiplyWith(sdfg, dot, Sums::kWholeOrGroups, options);
  }
}

void MultiplySignedCodes(Sdfg& sdfg, FloatMode float_mode,
                         const Remarks& remarks) {
  MultiplyWith(sdfg, {kDotBytes, DType::kInt8, DType::kInt8, kSum},
               Sums::kWhole, {.float_mode = float_mode, .remarks = remarks});
}

}  // namespace polyloom
