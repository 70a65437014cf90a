#include "passes/contraction/multiply_codes.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <iterator>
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
#include "passes/contraction/contraction.h"
#include "passes/contraction/group_terms.h"
#include "passes/contraction/reduction_ends.h"
#include "passes/graph/constant_values.h"
#include "passes/graph/inline_producers.h"
#include "passes/graph/remove_dead_nodes.h"
#include "passes/polyhedral/plan_parts.h"
#include "passes/transforms/staging.h"
#include "sdfg/builder/map_over.h"
#include "targets/instructions.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr DType kSum = DType::kInt32;
constexpr int kMostSteps = 64;

Scalar Integer(int64_t value) { return Scalar::Of(Literal::Int(kSum, value)); }

bool IsByte(DType dtype) { return IsInteger(dtype) && ByteSize(dtype) == 1; }

// (code - zero) * scale where `exists` holds, and 0 elsewhere.
struct Factor {
  Scalar code;
  Scalar zero = Integer(0);
  std::optional<Scalar> scale;
  Predicate exists;

  ContainerId container() const { return ReadsOf(code).front().container; }

  // The same value, with a code of the other sign.
  void Flip() {
    const int64_t shift = IsSigned(code.dtype()) ? 128 : -128;
    zero = zero.op() == kLiteral ? Integer(zero.literal().AsInt() + shift)
                                 : zero + Integer(shift);
    code = Flipped(code);
  }

  Scalar WideCode() const {
    const Scalar padding =
        zero.op() == kLiteral
            ? Scalar::Of(Literal::Int(code.dtype(), zero.literal().AsInt()))
            : Cast(zero, code.dtype());
    return Cast(Guard(exists, code, padding), kSum);
  }
};

// Finds the factors of one sum, through the nests that compute them.
class FactorFinder {
 public:
  FactorFinder(const Sdfg& sdfg, const Usage& usage, const Nest& update,
               size_t position)
      : sdfg_(sdfg), usage_(usage), update_(update), position_(position) {}

  std::optional<Factor> Find(const Scalar& value) {
    if (++steps_ > kMostSteps) return std::nullopt;
    if (value.op() == kRead) return InMemory(value);
    if (value.op() == kCast) {
      return IsExactCast(value) ? Find(value.operands()[0]) : std::nullopt;
    }
    // Narrower arithmetic wraps around or rounds.
    if (ByteSize(value.dtype()) < 4) return std::nullopt;
    if (value.op() == kSub) return Shifted(value);
    return value.op() == kMul && IsFloat(value.dtype()) ? Scaled(value)
                                                        : std::nullopt;
  }

 private:
  // For the small integers that are left between a code and its scale.
  static bool IsExactCast(const Scalar& cast) {
    return IsInteger(cast.operands()[0].dtype()) &&
           (cast.dtype() == kSum || cast.dtype() == DType::kFloat32);
  }

  std::optional<Scalar> Definition(const Memlet& read) const {
    const Usage::Positions& writers = usage_.Writers(read.container);
    if (writers.size() != 1 || *writers.begin() >= position_) return {};
    const Node& node = sdfg_.body[*writers.begin()];
    const std::optional<Nest> producer = AsNest(node);
    if (!producer || producer->IsReduction() ||
        !CoversOutput(sdfg_, *producer) ||
        std::ranges::count(producer->Reads(), read.container,
                           &Memlet::container) > 0 ||
        !usage_.CanDelay(node, *writers.begin(), position_)) {
      return std::nullopt;
    }
    return Recompute(*producer, read);
  }

  std::optional<Factor> InMemory(const Scalar& value) {
    Memlet read = value.memlet();
    const Predicate exists = std::exchange(read.predicate, {});
    std::optional<Factor> factor;
    if (IsByte(value.dtype())) {
      factor = {Scalar::Read(read, value.dtype())};
    } else if (const std::optional<Scalar> definition = Definition(read)) {
      factor = Find(*definition);
    }
    if (!factor || exists.always()) return factor;
    // The zero takes the place of a code, and is read at all points.
    for (const Dimension& dimension : update_.dimensions) {
      const auto tests = [&](const SymInt& x) {
        return UsesAny(x, {dimension});
      };
      if (std::ranges::any_of(exists.conditions(), tests) &&
          (UsesAny(factor->zero, {dimension}) ||
           (factor->scale && UsesAny(*factor->scale, {dimension})))) {
        return std::nullopt;
      }
    }
    if (!RangeOf(factor->code.dtype()).Contains(RangeOf(sdfg_, factor->zero))) {
      return std::nullopt;
    }
    factor->exists = factor->exists && exists;
    return factor;
  }

  std::optional<Factor> Shifted(const Scalar& difference) {
    std::optional<Factor> factor = Find(difference.operands()[0]);
    const std::optional<Scalar> zero = AsZero(difference.operands()[1]);
    if (!factor || !zero || factor->scale || !factor->exists.always() ||
        factor->zero != Integer(0) || UsesAny(*zero, update_.Reduced())) {
      return std::nullopt;
    }
    factor->zero = *zero;
    return factor;
  }

  std::optional<Scalar> AsZero(const Scalar& value) {
    if (++steps_ > kMostSteps) return std::nullopt;
    if (IsInteger(value.dtype())) {
      const Interval range = RangeOf(sdfg_, value);
      if (RangeOf(DType::kInt16).Contains(range)) {
        return range.min == range.max ? Integer(range.min) : Cast(value, kSum);
      }
    }
    if (value.op() == kLiteral) {
      const double number = value.literal().AsDouble();
      if (number != std::round(number) || std::abs(number) > 255) return {};
      return Integer(static_cast<int64_t>(number));
    }
    if (value.op() == kCast && IsExactCast(value)) {
      return AsZero(value.operands()[0]);
    }
    if (value.op() != kRead || !value.memlet().predicate.always()) return {};
    const std::optional<Scalar> definition = Definition(value.memlet());
    return definition ? AsZero(*definition) : std::nullopt;
  }

  std::optional<Factor> Scaled(const Scalar& product) {
    const bool is_first = UsesAny(product.operands()[0], update_.Reduced());
    const Scalar& scale = product.operands()[is_first ? 1 : 0];
    if (UsesAny(scale, update_.Reduced())) return std::nullopt;
    std::optional<Factor> factor = Find(product.operands()[is_first ? 0 : 1]);
    if (factor) factor->scale = factor->scale ? *factor->scale * scale : scale;
    return factor;
  }

  const Sdfg& sdfg_;
  const Usage& usage_;
  const Nest& update_;
  const size_t position_;
  int steps_ = 0;
};

class CodeMultiplier {
 public:
  CodeMultiplier(Sdfg& sdfg, const Dot& dot, const ScheduleOptions& options)
      : sdfg_(sdfg), dot_(dot), options_(options), usage_(sdfg), edits_(sdfg) {}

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
    FactorFinder finder(sdfg_, usage_, *update, position);
    std::optional<Factor> a = finder.Find(term.operands()[0]);
    std::optional<Factor> b = finder.Find(term.operands()[1]);
    if (!a || !b || (IsFloat(term.dtype()) && MayOverflow(*update, *a, *b))) {
      return;
    }
    if (Merit(*b) > Merit(*a)) std::swap(a, b);
    if (a->code.dtype() != dot_.a) a->Flip();
    if (b->code.dtype() != dot_.b) b->Flip();

    Body nodes;
    const Scalar value = Result(*update, *a, *b, nodes);
    Memlet result = update->tasklet.output;
    result.reduction.reset();
    nodes.push_back(
        ToNode(sdfg_, {update->Kept(), {result, value}, update->location}));
    edits_.Erase(*usage_.Writers(result.container).begin());
    edits_.Replace(position, std::move(nodes));
    options_.remarks.Done(Topic::kNote, update->location,
                          "it multiplies 8-bit codes, and adds in int32");
  }

  bool MayOverflow(const Nest& update, const Factor& a, const Factor& b) const {
    const auto centered = [&](const Factor& x) {
      return RangeOf(sdfg_, Cast(x.code, kSum) - x.zero);
    };
    return !RangeOf(kSum).Contains(
        centered(a) * centered(b) *
        Product(ExtentsOf(update.Reduced())).Bounds());
  }

  // As the instruction's first operand, which may be unsigned. Its zero then
  // needs the sums of the other, which should be constant or else small.
  std::tuple<bool, bool, int64_t> Merit(const Factor& x) {
    return {!constants_.IsConstant(x.container()), x.code.dtype() == dot_.a,
            Typical(Product(sdfg_[x.container()].shape))};
  }

  Scalar Result(const Nest& update, const Factor& a, const Factor& b,
                Body& nodes) {
    Scalar sum = Sum(update, a.WideCode() * b.WideCode(), "codes", nodes);
    if (a.zero != Integer(0)) {
      Scalar of_b = Sum(update, b.WideCode(), "sums", nodes);
      if (b.zero != Integer(0)) {
        const SymInt count = Product(ExtentsOf(update.Reduced()));
        of_b = of_b - b.zero * Cast(Scalar::Index(count), kSum);
      }
      sum = sum - a.zero * of_b;
    }
    if (b.zero != Integer(0)) {
      sum = sum - b.zero * Sum(update, a.WideCode(), "sums", nodes);
    }
    sum = Cast(sum, update.tasklet.value.dtype());
    if (a.scale && b.scale) return sum * (*a.scale * *b.scale);
    return a.scale ? sum * *a.scale : b.scale ? sum * *b.scale : sum;
  }

  // Appends the nests that add up `term`, and returns a read of their result.
  Scalar Sum(const Nest& update, const Scalar& term, std::string_view suffix,
             Body& nodes) {
    Dimensions kept = update.Kept();
    std::erase_if(kept,
                  [&](const Dimension& x) { return !UsesAny(term, {x}); });
    const Memlet sums = AddStage(sdfg_, update.tasklet.output.container, suffix,
                                 CoordinatesOf(kept));
    sdfg_[sums.container].dtype = kSum;
    nodes.push_back(ToNode(sdfg_, {kept, {sums, Integer(0)}, update.location}));
    Nest nest{kept, {sums, term}, update.location};
    std::ranges::copy(update.Reduced(), std::back_inserter(nest.dimensions));
    nest.tasklet.output.reduction = Combiner::kAdd;
    nodes.push_back(ToNode(sdfg_, nest));
    return Scalar::Read(sums, kSum);
  }

  Sdfg& sdfg_;
  const Dot& dot_;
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

}  // namespace

void MultiplyCodes(Sdfg& sdfg, const ScheduleOptions& options) {
  for (const Dot& dot : DotsOf(options.target)) {
    if (dot.sum != kSum) continue;
    CodeMultiplier(sdfg, dot, options).Run();
    RemoveDeadNodes(sdfg);
    StoreFlipped(sdfg);
  }
}

}  // namespace polyloom
