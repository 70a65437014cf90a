// The part of IndexReader that reads pointers, and the integers that a region
// derives from them once.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontends/c/index_reader.h"
#include "frontends/c/syntax/walk.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

using Kind = Expr::Kind;

absl::Status NotAnalysed() {
  return Unsupported("a pointer is computed in a way that is not analysed");
}

}  // namespace

absl::StatusOr<Address> IndexReader::AddressOf(const Expr& expr) {
  if (expr.kind == Kind::kOpaque) return Unsupported(expr.text);
  if (expr.kind == Kind::kVariable) {
    const Variable& variable = *expr.variable;
    if (!variable.problem.empty()) return Unsupported(variable.problem);
    if (IsMoved(variable)) return MovedMember(variable);
    return Address{&variable};
  }
  if (expr.kind != Kind::kLoad && expr.kind != Kind::kDecay &&
      expr.kind != Kind::kOffset && expr.kind != Kind::kMember) {
    return NotAnalysed();
  }
  const Expr& operand = expr.operands[0];
  if (const auto entry = MovedVector(operand.variable)) return RowAt(*entry);
  ASSIGN_OR_RETURN(Address address, AddressOf(operand));
  const auto& [variable, subscripts] = address;
  if (expr.kind == Kind::kMember) {
    return MemberAt(address, expr.literal.dtype(), expr.offset);
  }
  if (expr.kind == Kind::kOffset) {
    if (subscripts.empty()) {
      return Unsupported("it indexes the address of ", variable->text);
    }
    ASSIGN_OR_RETURN(const SymInt count, Index(expr.operands[1]));
    address.subscripts.back() = subscripts.back() + count;
    return address;
  }
  if (expr.kind == Kind::kLoad && changes_.Assigns(*variable)) {
    const auto known = known_.find(variable);
    if (known == known_.end() || !subscripts.empty()) {
      return Unsupported("the pointer ", variable->text, " moves");
    }
    assumptions_.Add(known->second.assumptions);
    return known->second.value;
  }
  if (expr.kind == Kind::kLoad && !subscripts.empty()) {
    if (subscripts.size() > variable->tables.size()) return NotAnalysed();
    return RowAt(address);
  }
  // An array in a structure lies along the row of its members.
  const bool is_member = operand.kind == Kind::kMember ||
                         (operand.variable && IsMoved(*operand.variable));
  if (!is_member) address.subscripts.emplace_back(0);
  return address;
}

bool IndexReader::IsMoved(const Variable& variable) const {
  return variable.parent != nullptr &&
         (changes_.Assigns(*variable.parent) || IsMoved(*variable.parent));
}

std::optional<Address> IndexReader::MovedVector(const Variable* accessor) {
  if (accessor == nullptr || accessor->operands.empty()) return std::nullopt;
  const auto known = known_.find(accessor->parent);
  if (known == known_.end()) return std::nullopt;
  const Address& entry = known->second.value;
  if (entry.subscripts.size() > entry.variable->tables.size())
    return std::nullopt;
  assumptions_.Add(known->second.assumptions);
  return entry;
}

absl::StatusOr<Address> IndexReader::MovedMember(const Variable& member) {
  if (member.kind == Variable::Kind::kPointer || !member.rows.empty() ||
      member.structure_bytes > 0) {
    return NotAnalysed();
  }
  int64_t offset = 0;
  const Variable* part = &member;
  for (; part->kind != Variable::Kind::kPointer; part = part->parent) {
    if (!part->offset || (part != &member && changes_.Assigns(*part))) {
      return NotAnalysed();
    }
    offset += *part->offset;
  }
  const auto known = known_.find(part);
  if (known == known_.end() || IsMoved(*part)) {
    return Unsupported("the pointer ", part->text, " moves");
  }
  assumptions_.Add(known->second.assumptions);
  return MemberAt(known->second.value, member.dtype, offset);
}

// An array of structures is seen as one of rows of the member's type.
absl::StatusOr<Address> IndexReader::MemberAt(Address structure, DType dtype,
                                              int64_t offset) {
  const Variable& array = *structure.variable;
  const int64_t bytes = ByteSize(dtype);
  if (array.structure_bytes == 0 || array.structure_bytes % bytes != 0 ||
      offset % bytes != 0 ||
      structure.subscripts.size() != array.rows.size() + 1 ||
      (array.kind == Variable::Kind::kArray && changes_.Assigns(array))) {
    return Unsupported("the members of ", array.text, " are not analysed");
  }
  Variable rows = {.kind = Variable::Kind::kArray,
                   .dtype = dtype,
                   .rows = array.rows,
                   .declared_size = array.declared_size,
                   .parent = &array,
                   .name = array.Name(),
                   .is_of_members = true,
                   .escapes = true};
  rows.rows.push_back(
      IntegerLiteral(DType::kInt64, array.structure_bytes / bytes));
  rows.text = absl::StrCat("((", CTypeName(dtype), "(*)");
  for (const Expr& size : rows.rows) {
    if (size.kind != Kind::kLiteral) return NotAnalysed();
    absl::StrAppend(&rows.text, "[", size.literal.AsInt(), "]");
  }
  absl::StrAppend(&rows.text, ")", array.text, ")");
  structure.variable = &parameters_.Derive(std::move(rows));
  structure.subscripts.emplace_back(offset / bytes);
  return structure;
}

absl::StatusOr<SymInt> IndexReader::ValueAt(const Expr& lvalue) {
  ASSIGN_OR_RETURN(const Address address, AddressOf(lvalue));
  const auto bound =
      std::ranges::find(place_.elements, address, &BoundElement::address);
  if (bound != place_.elements.end()) return SymInt(bound->symbol);
  if (changes_.StoresInto(*address.variable)) return FromMemory();
  return Invariant(address, "", address.variable->dtype);
}

absl::StatusOr<SymInt> IndexReader::Invariant(const Address& address,
                                              const std::string& member,
                                              DType dtype) {
  const Variable& array = *address.variable;
  if (address.subscripts.empty() ||
      (array.kind == Variable::Kind::kArray && changes_.Assigns(array))) {
    return FromMemory();
  }
  Variable element = {.text = array.text,
                      .dtype = dtype,
                      .bytes = ByteSize(dtype),
                      .parent = &array,
                      .name = array.Name(),
                      .escapes = member.empty()};
  for (const SymInt& subscript : address.subscripts) {
    const std::optional<std::string> text = place_.domain.Varies(subscript)
                                                ? std::nullopt
                                                : parameters_.ToC(subscript);
    if (!text) return FromMemory();
    absl::StrAppend(&element.text, "[", *text, "]");
    absl::StrAppend(&element.name, "_", subscript.ToString());
  }
  element.text += member;
  element.name += member;
  const Variable& variable = parameters_.Derive(std::move(element));
  if (std::ranges::count(assumptions_.parameters, &variable) == 0) {
    RETURN_IF_ERROR(RequireThatLoopsRun());
  }
  return Parameter(variable);
}

// The call reads an element in advance, which may not exist unless the source
// reads it too.
absl::Status IndexReader::RequireThatLoopsRun() {
  const std::optional<std::vector<SymInt>> needs = WhenReached();
  if (!needs) return FromMemory();
  Assumptions needed;
  for (const SymInt& value : *needs) {
    const std::optional<std::string> text = parameters_.ToC(value + 1);
    if (!text) return FromMemory();
    needed.premises.push_back(*text + " > 0");
  }
  assumptions_.Add(needed);
  return absl::OkStatus();
}

absl::StatusOr<SymInt> IndexReader::IsNotNull(const Expr& pointer) {
  ASSIGN_OR_RETURN(const Address address, AddressOf(pointer));
  const Variable& base = *address.variable;
  if (base.kind != Variable::Kind::kPointer) return SymInt(1);
  if (address.subscripts != Indices{0}) return NotAnalysed();
  return Parameter(parameters_.Derive({.text = "!!" + base.text,
                                       .dtype = DType::kUint8,
                                       .operands = {&base},
                                       .name = "has_" + base.Name()}));
}

absl::StatusOr<SymInt> IndexReader::Distance(const Expr& to, const Expr& from) {
  ASSIGN_OR_RETURN(const Address a, AddressOf(to));
  ASSIGN_OR_RETURN(const Address b, AddressOf(from));
  if (a.subscripts.empty() || a.subscripts.size() != b.subscripts.size() ||
      !std::equal(a.subscripts.begin(), a.subscripts.end() - 1,
                  b.subscripts.begin())) {
    return NotAnalysed();
  }
  const SymInt within = a.subscripts.back() - b.subscripts.back();
  if (a.variable == b.variable) return within;
  for (const Variable* base : {a.variable, b.variable}) {
    if (!base->rows.empty() || !base->tables.empty()) return NotAnalysed();
  }
  // The one that moves is likely to start before the other.
  const int64_t sign = changes_.Assigns(*a.variable) ? -1 : 1;
  const Variable& end = *(sign > 0 ? a : b).variable;
  const Variable& begin = *(sign > 0 ? b : a).variable;
  for (const Variable* base : {&end, &begin}) {
    if (base->kind == Variable::Kind::kArray && changes_.Assigns(*base)) {
      return NotAnalysed();
    }
  }
  const int64_t bytes =
      end.structure_bytes > 0 ? end.structure_bytes : ByteSize(end.dtype);
  return within +
         Parameter(parameters_.Derive(
             {.text = absl::StrCat("(((long)", end.text, " - (long)",
                                   begin.text, ") / ", bytes, ")"),
              .dtype = DType::kInt64,
              .operands = {&end, &begin},
              .name = absl::StrCat(begin.Name(), "_to_", end.Name())})) *
             sign;
}

}  // namespace polyloom::c_frontend
