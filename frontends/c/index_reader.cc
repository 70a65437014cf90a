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

absl::StatusOr<SymInt> IfShort(const SymInt& value) {
  if (value.ToString().size() <= kLongestIndex) return value;
  return Unsupported("a subscript or bound is too complicated");
}

// Whether it holds for all sizes that are neither tiny nor huge.
bool IsMild(const SymInt& non_negative) {
  return non_negative.constant_term() >= (1 << 30) ||
         std::ranges::all_of(non_negative.terms(), [](const Term& term) {
           return term.coefficient > 0;
         });
}

}  // namespace

absl::Status NotAffine() {
  return Unsupported("a subscript or bound is not affine in the loop counters");
}

absl::Status FromMemory() {
  return Unsupported("a subscript or bound is read from memory");
}

absl::Status Wraps() {
  return Unsupported("a subscript or bound relies on wrap-around");
}

bool IsComparison(const Expr& expr) {
  return expr.kind == Kind::kApply && expr.op >= kEq && expr.op <= kLe;
}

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
  for (const std::string& premise : more.premises) AddNew(premises, premise);
  for (const Inspection& scan : more.inspections) AddNew(inspections, scan);
  for (const RowRead& read : more.row_reads) AddNew(row_reads, read);
}

IndexReader::IndexReader(Run run, const Function& function,
                         Parameters& parameters)
    : parameters_(parameters), changes_(run) {
  for (const Variable* variable : changes_.assigned()) {
    if (variable->escapes || variable->owner != &function ||
        !variable->problem.empty() || !IsReadFirst(*variable, run)) {
      continue;
    }
    if (variable->kind == Variable::Kind::kPointer) {
      known_[variable] = {{variable, {0}}};
    } else if (variable->kind == Variable::Kind::kScalar &&
               IsInteger(variable->dtype)) {
      known_[variable] = {{nullptr, {parameters_.SymbolOf(*variable)}},
                          {.parameters = {variable}}};
    }
  }
}

absl::StatusOr<SymInt> IndexReader::Index(const Expr& expr) {
  if (expr.kind == Kind::kOpaque) return Unsupported(expr.text);
  if (!expr.dtype || !IsInteger(*expr.dtype)) return NotAffine();
  switch (expr.kind) {
    case Kind::kLiteral:
      if (!RangeOf(*expr.dtype).Contains(expr.literal.AsInt())) return Wraps();
      return expr.literal.AsInt();
    case Kind::kLength: {
      ASSIGN_OR_RETURN(const Address entry, AddressOf(expr.operands[0]));
      return SizeOfRow(entry);
    }
    case Kind::kLoad:
      if (const auto entry = MovedVector(expr.operands[0].variable))
        return SizeOfRow(*entry);
      if (const Variable* variable = expr.operands[0].variable;
          variable != nullptr && !(variable->offset && IsMoved(*variable))) {
        return ValueOf(*variable);
      }
      return ValueAt(expr.operands[0]);
    case Kind::kIsNotNull:
      return IsNotNull(expr.operands[0]);
    case Kind::kDistance:
      return Distance(expr.operands[0], expr.operands[1]);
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
  if (changes_.Assigns(variable) || IsMoved(variable)) {
    return Unsupported(variable.text, " is not affine in the loop counters");
  }
  const SymInt symbol = Parameter(variable);
  const Expr* formula = parameters_.FormulaOf(variable);
  if (formula == nullptr) return symbol;
  const SymInt value = GuessedValue(*formula);
  if (!assumptions_.Require(value - symbol, {}) ||
      !assumptions_.Require(symbol - value, {})) {
    return symbol;
  }
  return value;
}

// It need not be what C would compute, since the call compares the two.
SymInt IndexReader::GuessedValue(const Expr& formula) {
  if (formula.kind == Kind::kLiteral) return formula.literal.AsInt();
  if (formula.kind == Kind::kLoad) {
    const Variable& variable = *formula.operands[0].variable;
    const Expr* inner = parameters_.FormulaOf(variable);
    return inner != nullptr ? GuessedValue(*inner) : Parameter(variable);
  }
  const SymInt a = GuessedValue(formula.operands[0]);
  if (formula.op == kCast) return a;
  const SymInt b = GuessedValue(formula.operands[1]);
  return formula.op == kAdd ? a + b : formula.op == kSub ? a - b : a * b;
}

SymInt IndexReader::Parameter(const Variable& variable) {
  AddNew(assumptions_.parameters, &variable);
  return parameters_.SymbolOf(variable);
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
  if (place_.domain.Varies(b) || !assumptions_.Require(b - 1, {}))
    return NotAffine();
  if (place_.domain.Least(a).Bounds().min >= 0) return Apply(kind, a, b);
  return Apply(kind, Max(a, 0), b) - Apply(kind, Max(-a, 0), b);
}

absl::StatusOr<SymInt> IndexReader::Extreme(const Expr& choice) {
  const Expr& test = choice.operands[0];
  if (!IsComparison(test) || test.op < kLt) return NotAffine();
  ASSIGN_OR_RETURN(const SymInt margin, Margin(test));
  const absl::Cleanup restore =
      [&, old = std::exchange(place_.is_certain, false)] {
        place_.is_certain = old;
      };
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
  const bool may_fit = needed.Require(value - min, place_.domain) &&
                       needed.Require(max - value, place_.domain);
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

absl::StatusOr<SymInt> IndexReader::RowSize(const Expr& expr) {
  const Domain inner = std::exchange(place_.domain, {});
  ASSIGN_OR_RETURN(const SymInt size, Index(expr));
  place_.domain = inner;
  if (inner.Varies(size) || !assumptions_.Require(size, {})) {
    return Unsupported("an array's rows have no fixed size");
  }
  parameters_.NoteUse(size, Parameters::Use::kSize);
  return size;
}

std::optional<Scalar> IndexReader::Condition(const Expr& expr) {
  Assumptions needed = std::exchange(assumptions_, {});
  // An element is better off as data.
  const bool was_certain = std::exchange(place_.is_certain, false);
  const absl::StatusOr<SymInt> exact =
      IsComparison(expr) ? Margin(expr) : Index(expr);
  place_.is_certain = was_certain;
  std::swap(needed, assumptions_);
  if (!exact.ok() || !std::ranges::all_of(needed.non_negative, IsMild)) {
    return std::nullopt;
  }
  const std::optional<SymInt> margin =
      parameters_.Affine(*exact, place_.domain);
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
          ? known->second.assumptions == Assumptions() ||
                place_.inductions.contains(&variable)
          : !changes_.Assigns(variable) &&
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

absl::Status IndexReader::Either(
    const Scalar& condition,
    absl::FunctionRef<absl::Status(bool truth)> visit) {
  const Place outer = place_;
  auto other = known_;
  for (const bool truth : {true, false}) {
    place_.domain = outer.domain.Where(condition, truth);
    place_.is_certain = outer.is_certain && truth && condition.op() == kHolds &&
                        condition.predicate().always();
    std::swap(known_, other);
    RETURN_IF_ERROR(visit(truth));
  }
  place_ = outer;
  absl::erase_if(known_, [&](const auto& entry) {
    const auto twin = other.find(entry.first);
    return twin == other.end() || twin->second != entry.second;
  });
  return absl::OkStatus();
}

}  // namespace polyloom::c_frontend
