#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_EXPRESSION_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_EXPRESSION_H_

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "clang/AST/ASTContext.h"
#include "clang/AST/Expr.h"
#include "frontends/c/syntax/doubts.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Of statements, and of expressions. All that follows recurses over them.
inline constexpr int kDeepestNesting = 1024;

using FunctionsByDecl = std::map<const clang::FunctionDecl*, Function*>;

// Converts Clang's expressions, and notes on the way what they tell of the
// variables in them.
class ExpressionConverter {
 public:
  ExpressionConverter(const clang::ASTContext& context,
                      const FunctionsByDecl& functions, Doubts& doubts,
                      std::deque<Variable>& variables)
      : context_(context),
        functions_(functions),
        doubts_(doubts),
        variables_(variables) {}

  Expr Convert(const clang::Expr* source);
  // The same for a condition, which may be a pointer.
  Expr Truth(const clang::Expr* source);
  // Evaluates the sizes of the variable-length arrays in `type`.
  Expr SizesIn(clang::QualType type);

  // For the parameters and locals of the function at hand.
  Variable& Declare(const clang::VarDecl& decl);
  void NoteName(const clang::NamedDecl& decl);
  Variable& VariableOf(const clang::VarDecl& decl);
  // The assignment of its initializer to `decl`.
  Expr Initialize(const clang::VarDecl& decl);
  // Call it after each function.
  void FinishFunction(Function& function);
  // Whether an expression since the last call was too deep, and so lacks parts.
  bool TakeOmission() { return std::exchange(has_omitted_, false); }

 private:
  std::optional<DType> DTypeOf(clang::QualType type) const;
  Variable& NewVariable(std::string text, const clang::NamedDecl& decl,
                        clang::QualType type);
  // Null unless `source` is an lvalue that names alone reach.
  Variable* Named(const clang::Expr* source);
  // Like Convert, for an lvalue whose address goes nowhere.
  Expr Lvalue(const clang::Expr* source);

  // What `convert` gives, one level further down.
  template <typename Step>
  Expr Deeper(const Step& convert);
  Expr Content(const clang::Expr* source);
  void Fold(const clang::Expr* source, Expr& result) const;
  Expr Conversion(const clang::CastExpr& cast);
  Expr Unary(const clang::UnaryOperator& unary);
  Expr Binary(const clang::BinaryOperator& binary);
  Expr OnPointers(const clang::BinaryOperator& binary, ScalarOp op, Expr a,
                  Expr b);
  std::optional<Expr> Member(const clang::MemberExpr& member);
  // Nothing for what shares its bytes with others.
  std::optional<int64_t> OffsetOf(const clang::ValueDecl& member) const;
  Expr Call(const clang::CallExpr& call);
  std::optional<Expr> Inline(const clang::FunctionDecl& callee,
                             std::vector<Expr> arguments);
  // The assignment to `target` of `target op operand`, computed in `type`.
  Expr Update(const clang::Expr* target, ScalarOp op, Expr operand,
              clang::QualType type);
  // `place` is the conversion of `target`.
  Expr Assign(const clang::Expr* target, Expr place, Expr value);
  Expr Apply(ScalarOp op, std::vector<Expr> operands,
             clang::QualType type) const;
  Expr Opaque(const clang::Stmt& source, std::string reason);

  const clang::ASTContext& context_;
  const FunctionsByDecl& functions_;
  Doubts& doubts_;
  std::deque<Variable>& variables_;
  std::map<const clang::Decl*, Variable*> by_decl_;
  std::map<std::pair<const Variable*, const clang::Decl*>, Variable*> members_;
  std::vector<Variable*> locals_;
  std::vector<std::string> local_names_;
  // The parameters of the calls that are being inlined.
  std::map<const clang::Decl*, Expr> arguments_;
  int inlining_ = 0;
  int depth_ = 0;
  bool has_omitted_ = false;
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_EXPRESSION_H_
