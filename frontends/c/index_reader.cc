#include "frontends/c/index_reader.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "frontends/c/syntax/walk.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;

// Substituting a variable into itself again and again grows without limit.
constexpr size_t kLongestKnownValue = 200;
// Each division, or product of sums, can double the length of a formula.
constexpr size_t kLongestIndex = 2000;

absl::Status NotAffine() {
  return Unsupported("a subscript or bound is not affine in the loop counters");
}

absl::Status Wraps() {
  return Unsupported("a subscript or bound relies on wrap-around");
}

absl::StatusOr<SymInt> IfShort(const SymInt& value) {
  if (value.ToString().size() <= kLongestIndex) return value;
  return Unsupported("a subscript or bound is too complicated");
}

bool IsComparison(const Expr& expr) {
  return expr.kind == Kind::kApply && expr.op >= kEq && expr.op <= kLe;
}

void AddChanged(const Stmt& stmt, absl::flat_hash_set<const Variable*>& set) {
  ForEachPart(stmt, [&](const Expr& part) {
    if (const Variable* variable = AssignedBy(part)) set.insert(variable);
  });
  AnyStatement(stmt, [&](const Stmt& inner) {
    set.insert(inner.declared.begin(), inner.declared.end());
    return false;
  });
}

// Whether it holds for all sizes that are neither tiny nor huge.
bool IsMild(const SymInt& non_negative) {
  return non_negative.constant_term() >= (1 << 30) ||
         std::ranges::all_of(non_negative.terms(), [](const Term& term) {
           return term.coefficient > 0;
         });
}

template <typename T>
void AddNew(std::vector<T>& list, const T& element) {
  if (std::ranges::count(list, element) == 0) list.push_back(element);
}

}  // namespace

Scalar Not(const Scalar& condition) {
  if (condition.op() == kNot) return condition.operands()[0];
  if (condition.op() == kHolds) {
    const absl::Span<const SymInt> parts = condition.predicate().conditions();
    if (parts.size() <= 1)
      return Scalar::Holds(Less(parts.empty() ? 0 : parts[0], 0));
  }
  return Scalar::Apply(kNot, {condition});
}

bool Assumptions::Require(const SymInt& value, const Domain& domain) {
  if (!value.valid()) return false;
  if (domain.empty() || value.Bounds().min >= 0) return true;
  const SymInt least = domain.Least(value);
  if (!least.valid() || least.Bounds().max < 0) return false;
  if (least.Bounds().min < 0) AddNew(non_negative, least);
  return true;
}

void Assumptions::Add(const Assumptions& more) {
  for (const SymInt& value : more.non_negative) AddNew(non_negative, value);
  for (const Variable* variable : more.parameters) AddNew(parameters, variable);
}

IndexReader::IndexReader(Run run, Parameters& parameters)
    : parameters_(parameters) {
  for (const Stmt& stmt : run) AddChanged(stmt, changed_);
}

absl::StatusOr<SymInt> IndexReader::Index(const Expr& expr) {
  if (expr.kind == Kind::kOpaque) return Unsupported(expr.text);
  if (!expr.dtype || !IsInteger(*expr.dtype)) return NotAffine();
  switch (expr.kind) {
    case Kind::kLiteral:
      if (!RangeOf(*expr.dtype).Contains(expr.literal.AsInt())) return Wraps();
      return expr.literal.AsInt();
    case Kind::kLoad:
      if (const Variable* variable = expr.operands[0].variable) {
        return ValueOf(*variable);
      }
      return Unsupported("a subscript or bound is read from memory");
    case Kind::kApply: {
      ASSIGN_OR_RETURN(const SymInt value, Arithmetic(expr));
      if (!value.valid()) return Wraps();
      RETURN_IF_ERROR(IfShort(value).status());
      return expr.wraps ? Fit(value, *expr.dtype) : value;
    }
    case Kind::kConditional:
      return Extreme(expr);
    default:
      return NotAffine();
  }
}

absl::StatusOr<SymInt> IndexReader::ValueOf(const Variable& variable) {
  if (!variable.problem.empty()) return Unsupported(variable.problem);
  if (const auto known = known_.find(&variable); known != known_.end()) {
    assumptions_.Add(known->second.assumptions);
    return known->second.value.subscripts[0];
  }
  if (changed_.contains(&variable) || changed_.contains(variable.parent)) {
    return Unsupported(variable.text, " is not affine in the loop counters");
  }
  AddNew(assumptions_.parameters, &variable);
  return SymInt(parameters_.SymbolOf(variable));
}

absl::StatusOr<SymInt> IndexReader::Arithmetic(const Expr& expr) {
  if (expr.op == kCast) {
    return ByteSize(*expr.dtype) < 4 ? LowBits(expr.operands[0])
                                     : Index(expr.operands[0]);
  }
  ASSIGN_OR_RETURN(const SymInt a, Index(expr.operands[0]));
  if (expr.op == kNeg) return -a;
  if (expr.op == kAbs) return Max(a, -a);
  if (expr.op == kNot) return -1 - a;
  ASSIGN_OR_RETURN(const SymInt b, Index(expr.operands[1]));
  const int64_t constant = b.AsConstant().value_or(-1);
  switch (expr.op) {
    case kAdd:
      return a + b;
    case kSub:
      return a - b;
    case kMul:
      return a * b;
    case kDiv:
      return Divide(Atom::Kind::kFloorDiv, a, b);
    case kRem:
      return Divide(Atom::Kind::kMod, a, b);
    case kShl:
    case kShr: {
      if (constant < 0 || constant > 31) return NotAffine();
      const int64_t power = int64_t{1} << constant;
      return expr.op == kShl ? a * power : FloorDiv(a, power);
    }
    case kAnd:
      if (constant < 0 || !std::has_single_bit(constant + uint64_t{1})) {
        return NotAffine();
      }
      return Mod(a, constant + 1);
    default:
      return NotAffine();
  }
}

absl::StatusOr<SymInt> IndexReader::LowBits(const Expr& expr) {
  if (expr.kind != Kind::kApply || !IsInteger(*expr.dtype) ||
      ByteSize(*expr.dtype) < 4 ||
      (expr.op != kCast && expr.op != kAdd && expr.op != kSub &&
       expr.op != kMul)) {
    return Index(expr);
  }
  ASSIGN_OR_RETURN(const SymInt a, LowBits(expr.operands[0]));
  if (expr.op == kCast) return a;
  ASSIGN_OR_RETURN(const SymInt b, LowBits(expr.operands[1]));
  return IfShort(expr.op == kAdd ? a + b : expr.op == kSub ? a - b : a * b);
}

// C rounds towards zero.
absl::StatusOr<SymInt> IndexReader::Divide(Atom::Kind kind, const SymInt& a,
                                           const SymInt& b) {
  if (b.Bounds().max < 0)
    return Divide(kind, kind == Atom::Kind::kMod ? a : -a, -b);
  if (domain_.Varies(b) || !assumptions_.Require(b - 1, {})) return NotAffine();
  if (domain_.Least(a).Bounds().min >= 0) return Apply(kind, a, b);
  return Apply(kind, Max(a, 0), b) - Apply(kind, Max(-a, 0), b);
}

absl::StatusOr<SymInt> IndexReader::Extreme(const Expr& choice) {
  const Expr& test = choice.operands[0];
  if (!IsComparison(test) || test.op < kLt) return NotAffine();
  ASSIGN_OR_RETURN(const SymInt margin, Margin(test));
  ASSIGN_OR_RETURN(const SymInt a, Index(choice.operands[1]));
  ASSIGN_OR_RETURN(const SymInt b, Index(choice.operands[2]));
  if (margin == a - b || margin == a - b - 1) return Max(a, b);
  if (margin == b - a || margin == b - a - 1) return Min(a, b);
  if (margin.AsConstant()) return margin.constant_term() >= 0 ? a : b;
  return NotAffine();
}

// Wrap-around in a narrow type is likely meant, and in a wide one it is not.
absl::StatusOr<SymInt> IndexReader::Fit(const SymInt& value, DType dtype) {
  if (ignores_overflow_) return value;
  const auto [min, max] = RangeOf(dtype);
  Assumptions needed;
  const bool may_fit = needed.Require(value - min, domain_) &&
                       needed.Require(max - value, domain_);
  if (ByteSize(dtype) < 4 && !(may_fit && needed.non_negative.empty())) {
    return Mod(value - min, max - min + 1) + min;
  }
  if (!may_fit) return Wraps();
  assumptions_.Add(needed);
  return value;
}

absl::StatusOr<SymInt> IndexReader::Margin(const Expr& comparison) {
  ASSIGN_OR_RETURN(const SymInt a, Index(comparison.operands[0]));
  ASSIGN_OR_RETURN(const SymInt b, Index(comparison.operands[1]));
  return b - a - (comparison.op == kLt ? 1 : 0);
}

absl::StatusOr<Address> IndexReader::AddressOf(const Expr& expr) {
  if (expr.kind == Kind::kOpaque) return Unsupported(expr.text);
  if (expr.kind == Kind::kVariable) {
    if (!expr.variable->problem.empty()) {
      return Unsupported(expr.variable->problem);
    }
    return Address{expr.variable};
  }
  if (expr.kind != Kind::kLoad && expr.kind != Kind::kDecay &&
      expr.kind != Kind::kOffset) {
    return Unsupported("a pointer is computed in a way that is not analysed");
  }
  ASSIGN_OR_RETURN(Address address, AddressOf(expr.operands[0]));
  const auto& [variable, subscripts] = address;
  if (expr.kind == Kind::kOffset) {
    if (subscripts.empty()) {
      return Unsupported("it indexes the address of ", variable->text);
    }
    ASSIGN_OR_RETURN(const SymInt count, Index(expr.operands[1]));
    address.subscripts.back() = subscripts.back() + count;
    return address;
  }
  if (expr.kind == Kind::kLoad && changed_.contains(variable)) {
    const auto known = known_.find(variable);
    if (known == known_.end()) {
      return Unsupported("the pointer ", variable->text, " moves");
    }
    assumptions_.Add(known->second.assumptions);
    return known->second.value;
  }
  address.subscripts.emplace_back(0);
  return address;
}

absl::StatusOr<SymInt> IndexReader::RowSize(const Expr& expr) {
  const Domain inner = std::exchange(domain_, {});
  ASSIGN_OR_RETURN(const SymInt size, Index(expr));
  domain_ = inner;
  if (inner.Varies(size) || !assumptions_.Require(size, {})) {
    return Unsupported("an array's rows have no fixed size");
  }
  parameters_.NoteUse(size, Parameters::Use::kSize);
  return size;
}

std::optional<Scalar> IndexReader::Condition(const Expr& expr) {
  Assumptions needed = std::exchange(assumptions_, {});
  const absl::StatusOr<SymInt> exact =
      IsComparison(expr) ? Margin(expr) : Index(expr);
  std::swap(needed, assumptions_);
  if (!exact.ok() || !std::ranges::all_of(needed.non_negative, IsMild)) {
    return std::nullopt;
  }
  const std::optional<SymInt> margin = parameters_.Affine(*exact, domain_);
  if (!margin) return std::nullopt;
  assumptions_.Add(needed);
  const ScalarOp op = IsComparison(expr) ? expr.op : kNe;
  if (op >= kLt) return Scalar::Holds(Predicate({*margin}));
  const Scalar is_zero = Scalar::Holds(Predicate({*margin, -*margin}));
  return op == kEq ? is_zero : Not(is_zero);
}

std::optional<SymInt> IndexReader::KnownValue(const Variable& variable) {
  if (variable.kind != Variable::Kind::kScalar || !IsInteger(variable.dtype)) {
    return std::nullopt;
  }
  const auto known = known_.find(&variable);
  const bool is_free =
      known != known_.end()
          ? known->second.assumptions == Assumptions()
          : !changed_.contains(&variable) &&
                SymInt(parameters_.SymbolOf(variable)).AsConstant();
  if (!is_free) return std::nullopt;
  const absl::StatusOr<SymInt> value = ValueOf(variable);
  return value.ok() ? std::optional(*value) : std::nullopt;
}

void IndexReader::Know(const Variable& variable, const SymInt& value) {
  known_[&variable] = {{nullptr, {value}}};
}

absl::Status IndexReader::Assign(const Variable& variable, const Expr& value,
                                 absl::FunctionRef<absl::Status()> store) {
  Known result = {.assumptions = std::exchange(assumptions_, {})};
  absl::Status status;
  if (variable.kind == Variable::Kind::kPointer) {
    const absl::StatusOr<Address> address = AddressOf(value);
    status = address.status();
    if (status.ok()) result.value = *address;
  } else if (const absl::StatusOr<SymInt> index = Index(value);
             index.ok() && index->ToString().size() <= kLongestKnownValue) {
    result.value.subscripts = {*index};
  }
  std::swap(result.assumptions, assumptions_);
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(store());
  known_.erase(&variable);
  if (!result.value.subscripts.empty()) known_[&variable] = std::move(result);
  return absl::OkStatus();
}

absl::Status IndexReader::Where(const Scalar& condition, bool truth,
                                absl::FunctionRef<absl::Status()> visit) {
  const auto before = known_;
  Domain outer = std::exchange(domain_, domain_.Where(condition, truth));
  RETURN_IF_ERROR(visit());
  domain_ = std::move(outer);
  absl::erase_if(known_, [&](const auto& entry) {
    const auto old = before.find(entry.first);
    return old == before.end() || old->second != entry.second;
  });
  return absl::OkStatus();
}

absl::StatusOr<SymInt> IndexReader::EndOf(const Expr& condition,
                                          const Loop& loop) {
  const int64_t sign = loop.step > 0 ? 1 : -1;
  if (condition.kind == Kind::kAnd) {
    ASSIGN_OR_RETURN(const SymInt a, EndOf(condition.operands[0], loop));
    ASSIGN_OR_RETURN(const SymInt b, EndOf(condition.operands[1], loop));
    return sign > 0 ? Min(a, b) : Max(a, b);
  }
  if (condition.kind == Kind::kOpaque) return Unsupported(condition.text);
  const absl::Status endless =
      Unsupported("the condition does not bound the loop's counter");
  if (!IsComparison(condition) || condition.op == kEq) return endless;
  ASSIGN_OR_RETURN(const SymInt margin, Margin(condition));
  const int64_t slope = Coefficient(margin, loop.iterator.name).value_or(0);
  const SymInt rest = margin - SymInt(loop.iterator) * slope;
  if (condition.op != kNe) {
    if (slope * sign >= 0) return endless;
    return (FloorDiv(rest, -slope * sign) + 1) * sign;
  }
  const SymInt end = rest * -slope;
  if (slope * slope != 1 || loop.step != sign ||
      !assumptions_.Require((end - loop.begin) * sign, domain_)) {
    return endless;
  }
  return end;
}

// Reads the header as if nothing overflowed. Iterate then requires that.
absl::StatusOr<Loop> IndexReader::Header(const Stmt& loop,
                                         const Variable& counter,
                                         const SymInt& begin) {
  ignores_overflow_ = true;
  const absl::Cleanup restore = [&] { ignores_overflow_ = false; };
  Loop header = {{parameters_.NameIterator(counter.text, domain_)}, begin};
  Know(counter, header.iterator);
  ASSIGN_OR_RETURN(const SymInt next,
                   Index(loop.children[1].expressions[0].operands[1]));
  header.step = (next - header.iterator).AsConstant().value_or(0);
  if (header.step == 0) return Unsupported("the loop's step is not a constant");
  ASSIGN_OR_RETURN(header.end, EndOf(loop.expressions[0], header));
  for (SymInt* bound : {&header.begin, &header.end}) {
    const bool is_upper = (bound == &header.end) == (header.step > 0);
    parameters_.NoteUse(
        *bound, is_upper ? Parameters::Use::kSize : Parameters::Use::kOffset);
    const std::optional<SymInt> affine = parameters_.Affine(*bound, domain_);
    if (!affine) return NotAffine();
    *bound = *affine;
  }
  const std::string name = header.iterator.name;
  header.iterator = header.step > 0
                        ? MakeIterator(name, header.begin, header.end)
                        : MakeIterator(name, header.end + 1, header.begin + 1);
  return header;
}

absl::Status IndexReader::RequireNoOverflow(const Expr& expr) {
  ignores_overflow_ = true;
  const bool may_overflow = AnyPart(expr, [&](const Expr& part) {
    if (!part.wraps || IsComparison(part)) return false;
    const absl::StatusOr<SymInt> value = Index(part);
    const auto [min, max] = RangeOf(*part.dtype);
    return !value.ok() || !assumptions_.Require(*value - min, domain_) ||
           !assumptions_.Require(max - *value, domain_);
  });
  ignores_overflow_ = false;
  return may_overflow ? Wraps() : absl::OkStatus();
}

absl::StatusOr<Loop> IndexReader::Iterate(
    const Stmt& loop, const Variable& counter,
    absl::FunctionRef<absl::Status()> visit) {
  ASSIGN_OR_RETURN(const SymInt begin, ValueOf(counter));
  absl::flat_hash_set<const Variable*> changed;
  AddChanged(loop.children[2], changed);
  if (changed.contains(&counter)) {
    return Unsupported("the loop's body changes its counter ", counter.text);
  }
  absl::erase_if(
      known_, [&](const auto& entry) { return changed.contains(entry.first); });
  ASSIGN_OR_RETURN(Loop header, Header(loop, counter, begin));
  const SymInt after = LastValue(header) + header.step;
  const SymInt last =
      header.step > 0 ? Max(header.begin, after) : Min(header.begin, after);

  // The condition is evaluated once more than the body.
  const int64_t sign = header.step > 0 ? 1 : -1;
  const Loop tested = {{header.iterator.name}, header.begin, last + sign, sign};
  const Domain outer = std::exchange(domain_, domain_.Inside(tested));
  Know(counter, tested.iterator);
  RETURN_IF_ERROR(RequireNoOverflow(loop.expressions[0]));

  domain_ = outer.Inside(header);
  Know(counter, header.iterator);
  RETURN_IF_ERROR(RequireNoOverflow(loop.children[1].expressions[0]));
  const auto before = known_;
  RETURN_IF_ERROR(visit());
  domain_ = outer;
  known_ = before;
  Know(counter, last);
  return header;
}

}  // namespace polyloom::c_frontend
