#include "passes/graph/pattern_site.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "passes/analysis/nest.h"
#include "passes/graph/small_subscripts.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/infer.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

using enum ScalarOp;

constexpr double kLargestFactor = 1e6;
// No pattern has more. The bounds also end the search in a long chain.
constexpr int kMostDepth = 12;
constexpr size_t kMostPowers = 4;
constexpr double kLargestExponent = 4;
// A constant may be the product of several that were rounded.
constexpr double kRoundings = 3;

View WholeView(const Sdfg& sdfg, ContainerId id) {
  return {{id, AxesOf(sdfg[id].shape)}, sdfg[id].shape};
}

// If `subscript` counts to `size` with some of the `unused` dimensions as its
// digits, takes those, and binds them to the digits of `value`.
bool BindDigits(SymInt subscript, const SymInt& size, const SymInt& value,
                Dimensions& unused, Bindings& point) {
  SymInt unit = 1;
  while (subscript != 0) {
    const auto digit = std::ranges::find_if(unused, [&](const Dimension& x) {
      const auto factor = Coefficient(subscript, x.iterator.name);
      return x.begin == 0 && factor && unit == *factor;
    });
    if (digit == unused.end()) return false;
    subscript = subscript - unit * digit->iterator;
    const SymInt rest = FloorDiv(value, unit);
    point[digit->iterator.name] = subscript == 0 ? rest : Mod(rest, digit->end);
    unit = unit * digit->end;
    unused.erase(digit);
  }
  return unit == size;
}

// What `node` stores at `subscripts`, if it is a formula for a whole container.
std::optional<Scalar> StoredAt(const Sdfg& sdfg, const Node& node,
                               const Indices& subscripts) {
  const std::optional<Nest> nest = AsNest(node);
  if (!nest || nest->IsReduction()) return std::nullopt;
  const Memlet& output = nest->tasklet.output;
  Dimensions unused = nest->dimensions;
  Bindings point;
  for (size_t i = 0; const SymInt& size : sdfg[output.container].shape) {
    if (!BindDigits(output.subscripts[i], size, subscripts[i], unused, point)) {
      return std::nullopt;
    }
    ++i;
  }
  if (!unused.empty() || !output.predicate.always()) return std::nullopt;
  return Substitute(nest->tasklet.value, point);
}

bool IsWhole(double value) { return value == std::round(value); }

void AddPower(Monomial& product, const Scalar& base, double exponent) {
  // Only whole powers of one sign add up for all values.
  const auto same = std::ranges::find_if(product.powers, [&](const Power& p) {
    return IsWhole(p.exponent) && IsWhole(exponent) &&
           p.exponent * exponent > 0 && p.base == base;
  });
  if (same == product.powers.end()) {
    product.powers.push_back({base, exponent});
  } else {
    same->exponent += exponent;
  }
}

}  // namespace

Site::Site(Sdfg& sdfg, const Usage& usage, ConstantValues& constants,
           size_t position)
    : sdfg_(sdfg), usage_(usage), constants_(constants), position_(position) {
  const std::optional<Nest> nest = AsNest(node());
  if (!nest) return;
  const View output = WholeView(sdfg, nest->tasklet.output.container);
  const std::optional<Scalar> value =
      StoredAt(sdfg, node(), output.memlet.subscripts);
  if (!value || !IsFloat(value->dtype())) return;
  filled_in_any_float_ = {output, *value};
  if (!IsHalf(value->dtype())) filled_ = filled_in_any_float_;
}

Scalar Site::Read(const View& view, const Indices& indices) const {
  return Scalar::Read(Substitute(view.memlet, BindAxes(indices)),
                      sdfg_[view.memlet.container].dtype);
}

std::optional<size_t> Site::WriterOf(const Scalar& value) const {
  if (value.op() != kRead || !value.memlet().predicate.always()) {
    return std::nullopt;
  }
  const ContainerId id = value.memlet().container;
  if (sdfg_[id].role != Role::kTemporary || usage_.Writers(id).size() != 1) {
    return std::nullopt;
  }
  const size_t writer = *usage_.Writers(id).begin();
  if (writer >= position_ || usage_.Readers(id).contains(writer) ||
      !usage_.CanDelay(sdfg_.body[writer], writer, position_)) {
    return std::nullopt;
  }
  return writer;
}

std::optional<Scalar> Site::FormulaOf(const Scalar& value) const {
  const std::optional<size_t> writer = WriterOf(value);
  if (!writer || !HasSmallSubscripts(value)) return std::nullopt;
  return StoredAt(sdfg_, sdfg_.body[*writer], value.memlet().subscripts);
}

Scalar Site::Open(Scalar value) const {
  while (std::optional<Scalar> formula = FormulaOf(value)) {
    value = *std::move(formula);
  }
  return value;
}

Scalar Site::Original(const Scalar& value) const {
  const std::optional<Scalar> formula = FormulaOf(value);
  return formula && formula->op() == kRead ? Original(*formula) : value;
}

std::optional<CallResult> Site::AsCall(
    const Scalar& value, absl::Span<const std::string_view> ops) const {
  const Scalar read = Open(value);
  const std::optional<size_t> writer = WriterOf(read);
  const auto* call = writer ? sdfg_.body[*writer].As<LibraryNode>() : nullptr;
  if (call == nullptr || std::ranges::count(ops, call->op) == 0 ||
      call->outputs[0] != WholeView(sdfg_, read.memlet().container)) {
    return std::nullopt;
  }
  return CallResult{call, read.memlet()};
}

std::optional<Scalar> Site::ReducedElement(const Scalar& value,
                                           std::string_view op,
                                           const Indices& iterators,
                                           const Shape& extents) const {
  const std::optional<CallResult> result = AsCall(value, {op});
  if (!result || std::ranges::any_of(iterators, [&](const SymInt& iterator) {
        return DependsOn(Open(value), iterator);
      })) {
    return std::nullopt;
  }
  const View& input = result->call->inputs[0].value();
  const int rank = static_cast<int>(input.shape.size());
  const std::vector<int> axes =
      ResolveAxes(result->call->attributes.Get<Axes>("axes").value(), rank)
          .value();
  const bool keeps_axes = std::ssize(result->read.subscripts) == rank;

  Indices indices;
  auto kept = result->read.subscripts.begin();
  size_t next = 0;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      indices.push_back(*kept++);
      continue;
    }
    if (keeps_axes) ++kept;
    if (input.shape[axis] == 1) {
      indices.emplace_back(0);
    } else if (next < extents.size() && input.shape[axis] == extents[next]) {
      indices.push_back(iterators[next++]);
    } else {
      return std::nullopt;
    }
  }
  if (next != extents.size()) return std::nullopt;
  return Read(input, indices);
}

std::optional<double> Site::AsNumber(const Scalar& value) const {
  const Scalar formula = Open(value);
  if (formula.op() == kLiteral) return formula.literal().AsDouble();
  const std::optional<Array> number = constants_.Evaluate(formula, {});
  if (!number) return std::nullopt;
  return number->At(0).AsDouble();
}

std::optional<double> Site::AsFactor(const Scalar& value) const {
  const std::optional<double> number = AsNumber(value);
  const bool is_moderate = number && std::abs(*number) <= kLargestFactor &&
                           std::abs(*number) >= 1 / kLargestFactor;
  return is_moderate ? number : std::nullopt;
}

// Multiplies by value^exponent, for a whole exponent. Returns false if the
// product grows beyond any pattern.
bool Site::Multiply(Monomial& product, const Scalar& value, double exponent,
                    int depth) const {
  if (depth == kMostDepth) return false;
  if (const std::optional<double> factor = AsFactor(value)) {
    product.coefficient *= std::pow(*factor, exponent);
    return true;
  }
  Scalar formula = value;
  while (formula.op() == kRead &&
         usage_.Readers(formula.memlet().container).size() == 1) {
    const std::optional<Scalar> stored = FormulaOf(formula);
    if (!stored) break;
    formula = *stored;
  }
  const absl::Span<const Scalar> operands = formula.operands();
  const std::optional<double> power =
      formula.op() == kPow ? AsNumber(operands[1]) : std::nullopt;
  if (formula.op() == kMul || formula.op() == kDiv) {
    return Multiply(product, operands[0], exponent, depth + 1) &&
           Multiply(product, operands[1],
                    formula.op() == kMul ? exponent : -exponent, depth + 1);
  }
  if (power && IsWhole(*power)) {
    return *power != 0 && std::abs(*power * exponent) <= kLargestExponent &&
           Multiply(product, operands[0], *power * exponent, depth + 1);
  }
  if ((power || formula.op() == kSqrt) && std::abs(exponent) == 1) {
    AddPower(product, operands[0], power.value_or(0.5) * exponent);
  } else {
    AddPower(product, formula.op() == kRead ? formula : value, exponent);
  }
  return product.powers.size() <= kMostPowers &&
         std::ranges::all_of(product.powers, [](const Power& p) {
           return std::abs(p.exponent) <= kLargestExponent;
         });
}

Monomial Site::AsMonomial(const Scalar& value) const {
  Monomial product;
  if (Multiply(product, value, 1)) return product;
  return {.powers = {{value}}};
}

bool Site::Dies(const Memlet& read, absl::Span<const Scalar> kept) const {
  absl::flat_hash_set<ContainerId> needed;
  for (const Scalar& value : kept) {
    for (const Memlet& memlet : ReadsOf(value)) needed.insert(memlet.container);
  }
  absl::flat_hash_set<size_t> seen = {position_};
  std::vector<ContainerId> pending = {read.container};
  while (!pending.empty()) {
    const ContainerId id = pending.back();
    pending.pop_back();
    if (sdfg_[id].role != Role::kTemporary || needed.contains(id)) return false;
    // A writer stays for the sake of any of its results.
    for (const auto* users : {&usage_.Readers(id), &usage_.Writers(id)}) {
      for (const size_t user : *users) {
        if (!seen.insert(user).second) continue;
        const Node& node = sdfg_.body[user];
        if (user > position_ || node.As<Let>() != nullptr) return false;
        for (const ContainerId result : ContainersOf(node, Access::kWrite)) {
          pending.push_back(result);
        }
      }
    }
  }
  return true;
}

std::optional<Node> Site::MakeCall(std::string op,
                                   std::vector<std::optional<View>> inputs,
                                   Attributes attributes,
                                   const View& output) const {
  const auto type_of = [&](const View& view) {
    return TensorType{sdfg_[view.memlet.container].dtype, view.shape};
  };
  std::vector<std::optional<TensorType>> types;
  types.reserve(inputs.size());
  for (const std::optional<View>& input : inputs) {
    types.push_back(input ? std::optional(type_of(*input)) : std::nullopt);
  }
  const auto results = InferResults(op, types, attributes);
  if (!results.ok() || results->front() != type_of(output)) return std::nullopt;
  LibraryNode call = {
      std::move(op), std::move(attributes), std::move(inputs), {output}};
  for (const TensorType& type : absl::MakeSpan(*results).subspan(1)) {
    call.outputs.push_back(WholeView(
        sdfg_,
        AddTemporary(sdfg_, output.memlet.container, "statistic", type.shape)));
  }
  return Node{std::move(call), node().location};
}

bool DependsOn(const Scalar& value, const SymInt& iterator) {
  const Symbol* symbol = iterator.AsSymbol();
  return symbol != nullptr &&
         std::ranges::count(FreeSymbols({Tasklet{{}, value}}), symbol->name,
                            &Symbol::name) > 0;
}

Shape WithoutBroadcasts(Shape shape, const Scalar& element) {
  for (size_t i = 0; const SymInt& axis : AxesOf(shape)) {
    if (!DependsOn(element, axis)) shape[i] = 1;
    ++i;
  }
  return shape;
}

bool IsRounded(double value, double exact, DType dtype) {
  const double epsilon = dtype == DType::kFloat64
                             ? std::numeric_limits<double>::epsilon()
                             : std::numeric_limits<float>::epsilon();
  return std::abs(value - exact) <= kRoundings * epsilon * std::abs(exact);
}

}  // namespace polyloom
