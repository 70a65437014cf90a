#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_SYNTAX_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_SYNTAX_H_

// A C file as plain data. It is what remains of Clang's AST once types are
// resolved, conversions made explicit and compound assignments spelled out.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "sdfg/dtype.h"
#include "sdfg/node.h"
#include "sdfg/scalar.h"

namespace polyloom::c_frontend {

struct Variable;

// An lvalue and its address are one expression: `*` and `&` leave no trace.
struct Expr {
  enum class Kind : uint8_t {
    kLiteral,  // The operands are the literals that it was folded from.
    kVariable,
    kLoad,    // (lvalue)
    kDecay,   // (array): its first element.
    kOffset,  // (address, count of elements)
    kApply,   // `op` on the operands. A comparison is an int, as in C.
    kAnd,     // (a, b), where `a` may cut `b` short.
    kOr,
    kConditional,  // (condition, a, b)
    kAssign,       // (lvalue, value)
    kSequence,     // The last operand gives the value.
    kOpaque,       // Anything else; the operands are all that it mentions.
  };

  Kind kind = Kind::kOpaque;
  std::vector<Expr> operands;
  std::optional<DType> dtype;  // Of a number.
  ScalarOp op = ScalarOp::kLiteral;
  Literal literal;
  const Variable* variable = nullptr;
  // Why it is opaque, or the macro that an integer literal comes from.
  std::string text;
  // Whether overflow is defined, so that the program may rely on it.
  bool wraps = false;
  // Of kAssign: it gives the value from before, as `i++` does.
  bool is_postfix = false;
};

// A variable, or a member that names alone reach, as in `grid->size.x`.
struct Variable {
  enum class Kind : uint8_t { kScalar, kArray, kPointer };

  std::string text;  // How C spells it.
  Kind kind = Kind::kScalar;
  DType dtype = DType::kInt32;  // Of its elements.
  int64_t bytes = 0;            // Of a scalar or a pointer itself.
  // The sizes of all dimensions but the outermost.
  std::vector<Expr> rows;
  // The outermost size, if declared. It does not bind a parameter's callers.
  std::optional<int64_t> declared_size;
  // Why no region can use it, if so.
  std::string problem;

  // The variable that `text` starts from, unless that is this one.
  const Variable* parent = nullptr;
  bool is_automatic = false;
  bool is_register = false;
  // Whether a pointer or another function may reach it.
  bool escapes = false;
  bool is_reassigned = false;

  // The initializer, assigned values and arguments that the file gives it.
  std::vector<Expr> sources;
  bool has_other_sources = false;
};

// Bytes of the file, from `begin` up to `end`.
struct TextRange {
  size_t begin = 0;
  size_t end = 0;
};

struct Stmt {
  enum class Kind : uint8_t {
    kExpression,   // One expression.
    kDeclaration,  // The expressions initialize `declared`.
    kBlock,
    kFor,    // Children: start, increment, body. One expression.
    kIf,     // Children: then, else. One expression.
    kWhile,  // Also do-while.
    kContinue,
    kJump,  // break, goto and return.
    kOpaque,
  };

  Kind kind = Kind::kBlock;
  std::vector<Expr> expressions;
  std::vector<Stmt> children;
  std::vector<const Variable*> declared;
  std::string problem;  // Why no region can hold it, if so.

  SourceLocation location;
  TextRange range;
  // Whether `range` holds this statement and no other, which macros can spoil.
  bool owns_range = false;
};

// What the compiler's flags promise of floating point.
struct FloatRules {
  // Where a multiply-add may round only once.
  enum class Contraction : uint8_t { kNever, kInExpressions, kAnywhere };

  bool is_strict = true;  // The order of operations stays.
  Contraction contraction = Contraction::kNever;
  bool sets_errno = true;
};

struct Function {
  std::string name;
  Stmt body;
  bool has_labels = false;
  // Their clauses use variables, and are not in the tree.
  bool has_thread_pragmas = false;
  FloatRules rules;
};

struct Directive {
  enum class Kind : uint8_t {
    kScop,
    kEndScop,
    kThreads,  // An OpenMP or OpenACC pragma, even if it is switched off.
    kPragma,
    kOther,
  };

  Kind kind = Kind::kOther;
  size_t offset = 0;
  SourceLocation location;
};

struct File {
  std::string text;
  std::deque<Variable> variables;
  // Those defined in the file itself, in order.
  std::vector<Function> functions;
  std::vector<Directive> directives;  // In order.
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_SYNTAX_H_
