#include "frontends/c/lower.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "frontends/c/calls.h"
#include "frontends/c/contraction.h"
#include "frontends/c/errors.h"
#include "frontends/c/index_elements.h"
#include "frontends/c/syntax/walk.h"
#include "sdfg/masked.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

using enum ScalarOp;
using Kind = Expr::Kind;

Scalar Convert(const Scalar& value, DType dtype) {
  if (value.op() == kIndex && value.index().AsConstant()) {
    return Scalar::Of(Literal::Int(dtype, value.index().constant_term()));
  }
  if (value.op() == kLiteral && IsSigned(value.dtype()) &&
      IsInteger(value.dtype())) {
    return Scalar::Of(Literal::Int(dtype, value.literal().AsInt()));
  }
  return Cast(value, dtype);
}

Scalar Join(ScalarOp op, const Scalar& a, const Scalar& b) {
  if (op == kAnd && a.op() == kHolds && b.op() == kHolds) {
    return Scalar::Holds(a.predicate() && b.predicate());
  }
  return Scalar::Apply(op, {a, b});
}

// fmin and fmax give the operand that is not NaN. If `is_quiet`, a NaN is not
// compared by order, which would raise an exception.
Scalar ExtremeNumber(ScalarOp op, const Scalar& a, const Scalar& b,
                     bool is_quiet) {
  const Scalar are_numbers =
      Join(kAnd, Scalar::Apply(kEq, {a, a}), Scalar::Apply(kEq, {b, b}));
  const auto compared = [&](const Scalar& value) {
    return is_quiet ? Select(are_numbers, value, LiteralLike(value, 0)) : value;
  };
  const Scalar beats = Scalar::Apply(
      kLt, {compared(op == kMin ? b : a), compared(op == kMin ? a : b)});
  return Select(Join(kOr, beats, Scalar::Apply(kNe, {a, a})), b, a);
}

bool IsEmpty(const Stmt& stmt) {
  return stmt.kind == Stmt::Kind::kBlock && stmt.children.empty();
}

bool IsContinue(const Stmt& stmt) {
  return stmt.kind == Stmt::Kind::kContinue ||
         (stmt.kind == Stmt::Kind::kBlock && stmt.children.size() == 1 &&
          IsContinue(stmt.children[0]));
}

class Lowering {
 public:
  Lowering(Run run, const Function& function, Parameters& parameters,
           Subscripts subscripts)
      : run_(run),
        function_(function),
        subscripts_(subscripts),
        indices_(run, function, parameters) {}

  absl::StatusOr<Draft> Finish() && {
    const absl::Status status = Sequence(run_, /*ends_iteration=*/false);
    RETURN_IF_ERROR(At(location_.ToString(), status));
    draft_.sdfg.body = std::move(body_);
    draft_.assumptions = std::move(indices_.assumptions());
    return std::move(draft_);
  }

 private:
  using Step = absl::FunctionRef<absl::Status()>;

  // Where `ends_iteration`, `if (c) continue;` is a condition on the rest.
  absl::Status Sequence(Run run, bool ends_iteration) {
    for (size_t i = 0; i < run.size(); ++i) {
      const Stmt& stmt = run[i];
      if (ends_iteration && stmt.kind == Stmt::Kind::kIf &&
          IsContinue(stmt.children[0]) && IsEmpty(stmt.children[1])) {
        Enter(stmt);
        ASSIGN_OR_RETURN(const Scalar skips, Condition(stmt.expressions[0]));
        return If(Not(skips),
                  [&] { return Sequence(run.subspan(i + 1), true); });
      }
      RETURN_IF_ERROR(Statement(stmt, ends_iteration && i + 1 == run.size()));
    }
    return absl::OkStatus();
  }

  void Enter(const Stmt& stmt) {
    if (stmt.location.line > 0 && callees_.empty()) location_ = stmt.location;
    certain_reads_.clear();
  }

  absl::Status Statement(const Stmt& stmt, bool ends_iteration = false) {
    Enter(stmt);
    if (!stmt.problem.empty()) return Unsupported(stmt.problem);
    if (stmt.kind == Stmt::Kind::kFor) return For(stmt);
    if (stmt.kind == Stmt::Kind::kIf) {
      BindElements(stmt.expressions[0]);
      return If(stmt);
    }
    if (stmt.kind == Stmt::Kind::kOpenMp) return Sequence(stmt.children, false);
    for (const Variable* variable : stmt.declared) {
      if (!variable->problem.empty()) return Unsupported(variable->problem);
      if (variable->escapes) {
        return Unsupported("it takes the address of ", variable->Name());
      }
    }
    RETURN_IF_ERROR(Effects(stmt.expressions));
    return Sequence(stmt.children, ends_iteration);
  }

  absl::Status For(const Stmt& stmt) {
    RETURN_IF_ERROR(Statement(stmt.children[0]));
    const LoopParts parts = PartsOf(stmt);
    BindElements(parts);
    const Variable* counter = parts.counter;
    Body body = std::exchange(body_, {});
    const auto iteration = [&]() -> absl::Status {
      body_.clear();
      RETURN_IF_ERROR(Effects(parts.steps_of_condition));
      RETURN_IF_ERROR(Statement(stmt.children[2], /*ends_iteration=*/true));
      Enter(stmt);
      return Effects(
          absl::MakeConstSpan(parts.updates).subspan(counter ? 1 : 0));
    };
    ASSIGN_OR_RETURN(Loop loop, indices_.Iterate(parts, iteration));
    loop.body = std::exchange(body_, std::move(body));
    Enter(stmt);
    body_.push_back({std::move(loop), location_});
    if (counter != nullptr) {
      ASSIGN_OR_RETURN(const Memlet last, Element({counter}));
      Store(last, Convert(Scalar::Index(*indices_.KnownValue(*counter)),
                          counter->dtype));
    }
    return Effects(parts.steps_of_condition);
  }

  // Gives symbols to the integers from arrays that `source` needs as indices.
  // Whatever fails here fails again, with its reason, when it is lowered.
  void BindElements(const auto& source) {
    if (subscripts_ == Subscripts::kAffine) return;
    for (const Expr* load : IndexElements(source, run_)) {
      if (indices_.Index(*load).ok()) continue;
      const absl::StatusOr<Address> address =
          indices_.AddressOf(load->operands[0]);
      const absl::StatusOr<Scalar> value = Read(load->operands[0]);
      if (!address.ok() || !value.ok()) continue;
      if (absl::StatusOr<Let> let = indices_.Bind(*address, *value); let.ok()) {
        body_.push_back({*std::move(let), location_});
      }
    }
  }

  absl::Status If(const Stmt& stmt) {
    const auto then_part = [&] { return Statement(stmt.children[0]); };
    if (IsEmpty(stmt.children[1])) return IfAll(stmt.expressions[0], then_part);
    return IfElse(stmt.expressions[0], [&](bool truth) {
      return Statement(stmt.children[truth ? 0 : 1]);
    });
  }

  absl::Status IfElse(const Expr& test,
                      absl::FunctionRef<absl::Status(bool truth)> side) {
    ASSIGN_OR_RETURN(const Scalar condition, Condition(test));
    ASSIGN_OR_RETURN(Branch branch, Either(condition, side));
    Add(std::move(branch));
    return absl::OkStatus();
  }

  // Nests the operands of &&, so that the affine ones stand apart.
  absl::Status IfAll(const Expr& test, Step then_part) {
    if (test.kind == Kind::kAnd) {
      return IfAll(test.operands[0],
                   [&] { return IfAll(test.operands[1], then_part); });
    }
    ASSIGN_OR_RETURN(const Scalar condition, Condition(test));
    return If(condition, then_part);
  }

  absl::Status If(Scalar condition, Step then_part) {
    ASSIGN_OR_RETURN(Branch branch, Either(condition, [&](bool truth) {
                       return truth ? then_part() : absl::OkStatus();
                     }));
    Body& body = branch.then_body;
    if (const Branch* inner = body.size() == 1 ? body[0].As<Branch>() : nullptr;
        inner != nullptr && inner->else_body.empty() &&
        condition.op() == kHolds && inner->condition.op() == kHolds) {
      condition = Join(kAnd, condition, inner->condition);
      body = Body(inner->then_body);
    }
    Add({condition, std::move(body)});
    return absl::OkStatus();
  }

  void Add(Branch branch) {
    const Scalar& condition = branch.condition;
    if (condition.op() == kHolds &&
        (condition.predicate().always() || condition.predicate().never())) {
      const Body& taken =
          condition.predicate().always() ? branch.then_body : branch.else_body;
      body_.insert(body_.end(), taken.begin(), taken.end());
    } else {
      body_.push_back({std::move(branch), location_});
    }
  }

  absl::StatusOr<Branch> Either(
      const Scalar& condition,
      absl::FunctionRef<absl::Status(bool truth)> side) {
    Branch branch = {condition};
    RETURN_IF_ERROR(indices_.Either(condition, [&](bool truth) {
      Body outer = std::exchange(body_, {});
      std::vector<Memlet> reads = certain_reads_;
      SourceLocation location = location_;
      RETURN_IF_ERROR(side(truth));
      certain_reads_ = std::move(reads);
      location_ = std::move(location);
      (truth ? branch.then_body : branch.else_body) =
          std::exchange(body_, std::move(outer));
      return absl::OkStatus();
    }));
    return branch;
  }

  // Evaluates `expr` and drops its value.
  absl::Status Effect(const Expr& expr) {
    if (expr.kind == Kind::kAssign) return AssignAndStep(expr);
    if (expr.callee != nullptr) return Call(expr, std::nullopt);
    if (expr.kind == Kind::kSequence) return Effects(expr.operands);
    ASSIGN_OR_RETURN(const Scalar value, Value(expr));
    if (function_.rules.sets_errno && MaySetErrno(value)) {
      return Unsupported(kCallForErrno);
    }
    return absl::OkStatus();
  }

  // A value that leaves its expression, for a variable or across a call.
  Scalar Passed(const Scalar& value) const {
    return function_.rules.is_strict &&
                   function_.rules.contraction ==
                       FloatRules::Contraction::kInExpressions
               ? Rounded(value)
               : value;
  }

  absl::Status AssignAndStep(Expr assignment) {
    std::vector<Expr> steps;
    for (Expr& operand : assignment.operands) TakeSteps(operand, steps);
    BindElements(assignment);
    RETURN_IF_ERROR(Assign(assignment));
    return Effects(steps);
  }

  absl::Status Effects(absl::Span<const Expr> expressions) {
    for (const Expr& expr : expressions) RETURN_IF_ERROR(Effect(expr));
    return absl::OkStatus();
  }

  absl::Status Assign(const Expr& assignment) {
    const Expr& value = assignment.operands[1];
    ASSIGN_OR_RETURN(const Address target,
                     indices_.AddressOf(assignment.operands[0]));
    const Variable& variable = *target.variable;
    const auto store = [&]() -> absl::Status {
      ASSIGN_OR_RETURN(const Scalar result, Value(value));
      // C++ evaluates the right side first.
      if (indices_.AddressOf(assignment.operands[0]).value_or(Address()) !=
          target) {
        return Unsupported("an assignment moves its own target");
      }
      ASSIGN_OR_RETURN(const Memlet element, Element(target));
      Store(element, element.subscripts.empty() ? Passed(result) : result);
      return absl::OkStatus();
    };
    if (!target.subscripts.empty()) return store();
    if (variable.kind != Variable::Kind::kPointer) {
      return indices_.Assign(variable, value, store);
    }
    if (std::ranges::count(variable.rows, Kind::kLiteral, &Expr::kind) <
        std::ssize(variable.rows)) {
      return Unsupported("the pointer ", variable.text, " moves");
    }
    if (!IsDeadAfter(variable, run_, function_)) {
      return Unsupported("the pointer ", variable.text,
                         " moves, and is used afterwards");
    }
    return indices_.Assign(variable, value, absl::OkStatus);
  }

  void Store(const Memlet& element, const Scalar& value) {
    body_.push_back({Tasklet{element, value}, location_});
  }

  absl::StatusOr<Memlet> Element(const Address& address) {
    const Variable& variable = *address.variable;
    const size_t rank = variable.kind == Variable::Kind::kScalar
                            ? 0
                            : variable.rows.size() + variable.tables.size() + 1;
    if (address.subscripts.size() != rank || variable.structure_bytes > 0) {
      return Unsupported("it uses ", variable.Name(), " as a whole");
    }
    // Each time, since what an earlier pass over a loop has assumed is dropped.
    Shape shape(rank);
    for (size_t axis = 1; axis <= variable.rows.size(); ++axis) {
      ASSIGN_OR_RETURN(shape[axis], indices_.RowSize(variable.rows[axis - 1]));
    }
    const auto known = std::ranges::find(draft_.variables, &variable);
    if (known != draft_.variables.end()) {
      return Memlet{static_cast<ContainerId>(known - draft_.variables.begin()),
                    address.subscripts};
    }
    draft_.variables.push_back(&variable);
    return Memlet{draft_.sdfg.Add({variable.Name(), variable.dtype, shape}),
                  address.subscripts};
  }

  absl::StatusOr<Scalar> Read(const Expr& lvalue) {
    ASSIGN_OR_RETURN(const Address address, indices_.AddressOf(lvalue));
    const DType dtype = address.variable->dtype;
    if (const auto known = indices_.KnownValue(*address.variable)) {
      return Convert(Scalar::Index(*known), dtype);
    }
    ASSIGN_OR_RETURN(const Memlet element, Element(address));
    certain_reads_.push_back(element);
    return Scalar::Read(element, dtype);
  }

  absl::StatusOr<Scalar> Value(const Expr& expr) {
    if (expr.callee != nullptr && expr.dtype) {
      const Memlet result = NewScalar("result", *expr.dtype);
      RETURN_IF_ERROR(Call(expr, result));
      return Scalar::Read(result, *expr.dtype);
    }
    if (expr.kind == Kind::kOpaque) return Unsupported(expr.text);
    if (!expr.dtype) {
      return Unsupported("it computes with what is not a plain number");
    }
    const std::vector<Expr>& operands = expr.operands;
    if (IsLogical(expr)) {
      ASSIGN_OR_RETURN(const Scalar truth, Condition(expr));
      return Cast(truth, *expr.dtype);
    }
    switch (expr.kind) {
      case Kind::kLiteral:
        return Scalar::Of(expr.literal);
      case Kind::kLoad:
        // The size of a vector is no element.
        if (const Variable* variable = operands[0].variable;
            variable == nullptr || variable->operands.empty()) {
          return Read(operands[0]);
        }
        [[fallthrough]];
      case Kind::kIsNotNull:
      case Kind::kLength:
      case Kind::kDistance: {
        ASSIGN_OR_RETURN(const SymInt index, indices_.Index(expr));
        return Convert(Scalar::Index(index), *expr.dtype);
      }
      case Kind::kApply:
        return Apply(expr);
      case Kind::kConditional: {
        ASSIGN_OR_RETURN(const Scalar condition, Condition(operands[0]));
        return Choose(
            condition, [&] { return Value(operands[1]); },
            [&] { return Value(operands[2]); });
      }
      case Kind::kAssign:
        if (expr.is_postfix)
          return Unsupported("it uses the value of ++ or --");
        RETURN_IF_ERROR(Assign(expr));
        return Read(operands[0]);
      case Kind::kSequence:
        RETURN_IF_ERROR(
            Effects(absl::MakeConstSpan(operands).first(operands.size() - 1)));
        return Value(operands.back());
      default:
        return Unsupported("it uses an address as a value");
    }
  }

  absl::StatusOr<Scalar> Apply(const Expr& expr) {
    std::vector<Scalar> values;
    for (const Expr& operand : expr.operands) {
      ASSIGN_OR_RETURN(Scalar value, Value(operand));
      values.push_back(std::move(value));
    }
    if (expr.op == kCast) {
      return values[0].dtype() == expr.dtype ? Passed(values[0])
                                             : Convert(values[0], *expr.dtype);
    }
    if (expr.op == kMin || expr.op == kMax) {
      return ExtremeNumber(expr.op, values[0], values[1],
                           function_.rules.is_strict);
    }
    return Scalar::TryApply(expr.op, std::move(values));
  }

  static bool IsLogical(const Expr& expr) {
    return expr.kind == Kind::kAnd || expr.kind == Kind::kOr ||
           (expr.kind == Kind::kApply &&
            (expr.dtype == DType::kBool || (expr.op >= kEq && expr.op <= kLe)));
  }

  // Whether `expr` is not zero.
  absl::StatusOr<Scalar> Condition(const Expr& expr) {
    const std::vector<Expr>& operands = expr.operands;
    if (expr.kind == Kind::kAnd || expr.kind == Kind::kOr) {
      ASSIGN_OR_RETURN(const Scalar first, Condition(operands[0]));
      const bool is_and = expr.kind == Kind::kAnd;
      const auto second = [&] { return Condition(operands[1]); };
      const auto known = [&]() -> absl::StatusOr<Scalar> {
        return Scalar::Of(Literal::Int(DType::kBool, is_and ? 0 : 1));
      };
      ASSIGN_OR_RETURN(const Scalar both,
                       Choose(is_and ? first : Not(first), second, known));
      if (both.op() != kSelect) return both;
      return Join(is_and ? kAnd : kOr, first, both.operands()[1]);
    }
    if (expr.kind == Kind::kApply &&
        (expr.dtype == DType::kBool ||
         (expr.op == kCast && operands[0].dtype == DType::kBool))) {
      ASSIGN_OR_RETURN(const Scalar inner, Condition(operands[0]));
      return expr.op == kNot ? Not(inner) : inner;
    }
    if (std::optional<Scalar> affine = indices_.Condition(expr)) return *affine;
    if (IsLogical(expr)) return Apply(expr);
    ASSIGN_OR_RETURN(const Scalar value, Value(expr));
    return Cast(value, DType::kBool);
  }

  // A select of masked sides if both may be read, and a branch otherwise.
  using Side = absl::FunctionRef<absl::StatusOr<Scalar>()>;
  absl::StatusOr<Scalar> Choose(const Scalar& condition, Side yes, Side no) {
    std::vector<Scalar> values;
    ASSIGN_OR_RETURN(Branch branch,
                     Either(condition, [&](bool truth) -> absl::Status {
                       ASSIGN_OR_RETURN(Scalar value, truth ? yes() : no());
                       values.push_back(std::move(value));
                       return absl::OkStatus();
                     }));
    if (branch.then_body.empty() && branch.else_body.empty() &&
        MaySpeculate(values[0]) && MaySpeculate(values[1])) {
      return Select(condition, Masked(condition, values[0]),
                    Masked(Not(condition), values[1]));
    }
    const DType dtype = values[0].dtype();
    const Memlet result = NewScalar("choice", dtype);
    branch.then_body.push_back({Tasklet{result, values[0]}, location_});
    branch.else_body.push_back({Tasklet{result, values[1]}, location_});
    Add(std::move(branch));
    return Scalar::Read(result, dtype);
  }

  Memlet NewScalar(std::string name, DType dtype) {
    draft_.variables.push_back(nullptr);
    const Memlet scalar = {draft_.sdfg.Add({std::move(name), dtype})};
    // It shows that no value passes from one iteration to the next.
    Store(scalar, Scalar::Of(Literal::Int(dtype, 0)));
    return scalar;
  }

  absl::Status Call(const Expr& call, const std::optional<Memlet>& result) {
    const Function& callee = *call.callee;
    if (!MayInline(call, function_, callees_)) return Unsupported(call.text);
    for (size_t i = 0; i < call.operands.size(); ++i) {
      const Expr parameter = {.kind = Kind::kVariable,
                              .variable = callee.parameters[i]};
      if (!Assign({Kind::kAssign, {parameter, call.operands[i]}}).ok()) {
        return Unsupported(call.text);
      }
    }
    draft_.has_inert_pragmas |= callee.has_inert_pragmas;
    callees_.push_back(&callee);
    const absl::Status status = UpToReturn({&callee.body}, result);
    callees_.pop_back();
    return status.ok() ? status
                       : Unsupported(call.text, ": ", status.message());
  }

  absl::Status UpToReturn(absl::Span<const Stmt* const> rest,
                          const std::optional<Memlet>& result) {
    for (; !rest.empty() && !MayReturn(*rest[0]); rest.remove_prefix(1)) {
      RETURN_IF_ERROR(Statement(*rest[0]));
    }
    if (rest.empty()) return absl::OkStatus();
    const Stmt& stmt = *rest[0];
    const auto go_on_with = [&](Run next) {
      std::vector<const Stmt*> all;
      for (const Stmt& first : next) all.push_back(&first);
      all.insert(all.end(), rest.begin() + 1, rest.end());
      return UpToReturn(all, result);
    };
    if (stmt.kind == Stmt::Kind::kBlock) return go_on_with(stmt.children);
    Enter(stmt);
    if (stmt.kind == Stmt::Kind::kReturn) {
      if (!result || stmt.children.empty())
        return Sequence(stmt.children, false);
      ASSIGN_OR_RETURN(const Scalar value,
                       Value(stmt.children[0].expressions[0]));
      Store(*result, Passed(value));
      return absl::OkStatus();
    }
    // Or both sides would need a copy of the rest.
    if (stmt.kind != Stmt::Kind::kIf ||
        (rest.size() > 1 && std::ranges::none_of(stmt.children, MustReturn))) {
      return Unsupported("it returns from inside a loop or a branch");
    }
    return IfElse(stmt.expressions[0], [&](bool truth) {
      return go_on_with({&stmt.children[truth ? 0 : 1], 1});
    });
  }

  bool MaySpeculate(const Scalar& value) const {
    return std::ranges::all_of(PostOrder(value), [&](const Scalar& part) {
      return part.op() != kRead || part.memlet().subscripts.empty() ||
             std::ranges::count(certain_reads_, part.memlet()) > 0;
    });
  }

  Run run_;
  const Function& function_;
  const Subscripts subscripts_;
  IndexReader indices_;
  Draft draft_;
  Body body_;  // Where nodes go.
  SourceLocation location_;
  std::vector<const Function*> callees_;  // Those that are being inlined.
  // What the statement at hand is sure to have read by now.
  std::vector<Memlet> certain_reads_;
};

}  // namespace

absl::StatusOr<Draft> Lower(Run run, const Function& function,
                            Parameters& parameters, Subscripts subscripts) {
  return Lowering(run, function, parameters, subscripts).Finish();
}

}  // namespace polyloom::c_frontend
