// The part of IndexReader that reads pointers, and the integers that a region
// derives from them once.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "frontends/c/index_reader.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

using Kind = Expr::Kind;

absl::Status FromMemory() {
  return Unsupported("a subscript or bound is read from memory");
}

absl::Status NotAnalysed() {
  return Unsupported("a pointer is computed in a way that is not analysed");
}

Expr Size(int64_t value) {
  return {.kind = Kind::kLiteral,
          .dtype = DType::kInt64,
          .literal = Literal::Int(DType::kInt64, value)};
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
                   .name = array.text,
                   .escapes = true};
  rows.rows.push_back(Size(array.structure_bytes / bytes));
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
  const Variable& array = *address.variable;
  if (address.subscripts.empty() || changes_.StoresInto(array) ||
      (array.kind == Variable::Kind::kArray && changes_.Assigns(array))) {
    return FromMemory();
  }
  Variable element = {.text = array.text,
                      .dtype = array.dtype,
                      .bytes = ByteSize(array.dtype),
                      .parent = &array,
                      .name = array.Name(),
                      .escapes = true};
  for (const SymInt& subscript : address.subscripts) {
    const std::optional<std::string> text = place_.domain.Varies(subscript)
                                                ? std::nullopt
                                                : parameters_.ToC(subscript);
    if (!text) return FromMemory();
    absl::StrAppend(&element.text, "[", *text, "]");
    absl::StrAppend(&element.name, "_", subscript.ToString());
  }
  const Variable& variable = parameters_.Derive(std::move(element));
  if (std::ranges::count(assumptions_.parameters, &variable) == 0) {
    RETURN_IF_ERROR(RequireThatLoopsRun());
  }
  return Parameter(variable);
}

// The call reads an element in advance, which may not exist unless the source
// reads it too.
absl::Status IndexReader::RequireThatLoopsRun() {
  const auto varies = [&](const SymInt& span) {
    return place_.domain.Varies(span);
  };
  // The greatest values of several need not come together.
  if (!place_.is_certain || std::ranges::count_if(place_.spans, varies) > 1) {
    return FromMemory();
  }
  Assumptions needed;
  for (const SymInt& span : place_.spans) {
    const SymInt most = place_.domain.Greatest(span);
    if (most.AsConstant() > 0) continue;
    const std::optional<std::string> text = parameters_.ToC(most);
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
                                       .name = "has_" + base.text}));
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
  if (!a.variable->rows.empty() || !b.variable->rows.empty())
    return NotAnalysed();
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
  return within + Parameter(parameters_.Derive(
                      {.text = absl::StrCat("(((long)", end.text, " - (long)",
                                            begin.text, ") / ", bytes, ")"),
                       .dtype = DType::kInt64,
                       .operands = {&end, &begin},
                       .name = absl::StrCat(begin.text, "_to_", end.text)})) *
                      sign;
}

}  // namespace polyloom::c_frontend
