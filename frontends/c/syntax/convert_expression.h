#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_EXPRESSION_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_CONVERT_EXPRESSION_H_

#include <array>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "clang/AST/ASTContext.h"
#include "clang/AST/DeclCXX.h"
#include "clang/AST/Expr.h"
#include "frontends/c/syntax/doubts.h"
#include "frontends/c/syntax/syntax.h"

namespace polyloom::c_frontend {

// Of statements, and of expressions. All that follows recurses over them.
inline constexpr int kDeepestNesting = 1024;

using FunctionsByDecl = std::map<const clang::FunctionDecl*, Function*>;

// Without what changes neither its value nor its address.
const clang::Expr* Bare(const clang::Expr* source);
// `address` plus or minus `count` elements.
Expr Offset(Expr address, ScalarOp sign, Expr count);
// A number that passes into a call or out of it is rounded on the way.
Expr Rounded(Expr value);
// Whether `expr` is small and has no effects, so that it may stand twice.
bool MayRepeat(const Expr& expr);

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
  // The same where the value is dropped.
  Expr Effect(const clang::Expr* source);
  // The same for a condition, which may be a pointer.
  Expr Truth(const clang::Expr* source);
  // Evaluates the sizes of the variable-length arrays in `type`.
  Expr SizesIn(clang::QualType type);

  // Of a plain number.
  std::optional<DType> DTypeOf(clang::QualType type) const;

  // Of an array, or of a sequence of the standard library.
  struct Elements {
    Expr first;
    Expr count;
    clang::QualType type;
  };
  std::optional<Elements> ElementsOf(const clang::Expr* source);

  // Call it before each function.
  void StartFunction(const clang::FunctionDecl& function);
  // For the parameters and locals of the function at hand.
  Variable& Declare(const clang::VarDecl& decl);
  // The variable, and its parts if it is complex.
  std::vector<const Variable*> WithParts(const Variable& variable) const;
  // One that the source does not have.
  Variable& DeclareHidden(std::string name, clang::QualType type);
  void NoteName(const clang::NamedDecl& decl);
  // Each `qualifier` in front of its name makes a variable of its own.
  Variable& VariableOf(const clang::VarDecl& decl,
                       const std::string& qualifier = "");
  // The assignment of its initializer to `decl`.
  Expr Initialize(const clang::VarDecl& decl);
  // The same from the element at `address`, as in a loop over a range.
  Expr InitializeFrom(const clang::VarDecl& decl, Expr address);
  // Call it after each function.
  void FinishFunction(Function& function);
  // Whether an expression since the last call was too deep, and so lacks parts.
  bool TakeOmission() { return std::exchange(has_omitted_, false); }

 private:
  Variable& NewVariable(std::string text, const clang::NamedDecl* decl,
                        clang::QualType type);
  // Null unless `source` is an lvalue that names alone reach.
  Variable* Named(const clang::Expr* source);
  // The same for what stands in front of a member: it may also be a pointer.
  Variable* Object(const clang::Expr* source);
  Variable* NamedMember(const clang::MemberExpr& member);
  // What a method of the standard library gives, such as `size`.
  Variable& Accessor(Variable& object, clang::QualType object_type,
                     const std::string& name, clang::QualType type);
  // Like Convert, for an lvalue whose address goes nowhere.
  Expr Lvalue(const clang::Expr* source);
  // The value of an lvalue.
  Expr Load(const clang::Expr* source);
  Expr LoadedValue(const clang::Expr* source);
  std::optional<Expr> Constant(const clang::Expr* source);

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
  std::optional<Expr> MethodCall(const clang::CallExpr& call,
                                 const clang::CXXMethodDecl& method);
  std::optional<Expr> Inline(const clang::FunctionDecl& callee,
                             std::vector<Expr> arguments, Variable* object);
  std::optional<Expr> MathCall(const clang::CallExpr& call);
  // Of std::min, std::max or std::clamp.
  std::optional<Expr> ValueOfExtreme(const clang::CallExpr& call);
  std::optional<Expr> SequenceCall(
      const clang::CXXMethodDecl& method, const clang::Expr* object,
      llvm::ArrayRef<const clang::Expr*> arguments);
  bool IsComplex(clang::QualType type) const;
  // A complex scalar is two variables.
  void AddParts(Variable& variable, clang::QualType type);
  std::array<Expr, 2> PlacesOf(const Variable& whole) const;
  std::array<Expr, 2> PlacesOf(const clang::Expr* source);
  Expr ComplexAt(const std::array<Expr, 2>& places, clang::QualType type) const;
  Expr ComplexAs(const Expr& value, clang::QualType type) const;
  Expr AssignParts(const std::array<Expr, 2>& places, const Expr& value,
                   clang::QualType type, std::optional<ScalarOp> update = {});
  // `op` is that of a compound assignment too.
  Expr ComplexBinary(const clang::BinaryOperator& binary,
                     std::optional<ScalarOp> op);
  Expr ComplexUnary(const clang::UnaryOperator& unary);
  std::optional<Expr> ComplexCall(const clang::CallExpr& call);
  std::optional<Expr> OnComplex(const clang::Expr* source);
  // For an operator whose operands C++ evaluates in a fixed order.
  Expr InTurn(Expr operation) const;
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
  std::map<std::pair<const clang::Decl*, std::string>, Variable*> by_decl_;
  std::map<std::pair<const Variable*, const clang::Decl*>, Variable*> members_;
  std::map<const Variable*, std::vector<Variable*>> parts_;
  std::map<std::pair<const Variable*, std::string>, Variable*> accessors_;
  // The object of the method at hand, which may be one that is being inlined.
  Variable* this_ = nullptr;
  // Whether each call of a method was inlined. Trying again would take time
  // that doubles with each level of calls.
  std::map<const clang::CallExpr*, bool> inlines_;
  // The assignment whose address is known to go nowhere, although C++ gives it.
  const clang::Expr* consumed_ = nullptr;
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
