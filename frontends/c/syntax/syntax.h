#ifndef POLYLOOM_FRONTENDS_C_SYNTAX_SYNTAX_H_
#define POLYLOOM_FRONTENDS_C_SYNTAX_SYNTAX_H_

// A C or C++ file as plain data. It is what remains of Clang's AST once types
// are resolved, conversions made explicit and compound assignments spelled out.
// References and the sequences of the standard library have become pointers.

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "frontends/c/syntax/language.h"
#include "sdfg/dtype.h"
#include "sdfg/node.h"
#include "sdfg/scalar.h"

namespace polyloom::c_frontend {

struct Function;
struct Variable;

// An lvalue and its address are one expression: `*` and `&` leave no trace.
struct Expr {
  enum class Kind : uint8_t {
    kLiteral,  // The operands are the literals that it was folded from.
    kVariable,
    kLoad,    // (lvalue)
    kDecay,   // (array): its first element.
    kOffset,  // (address, count of elements)
    // (structure): the number of type `literal.dtype()`, or the first in a row
    // of them, that lies `offset` bytes into it.
    kMember,
    kDistance,   // (a, b): the elements from address `b` up to `a`.
    kIsNotNull,  // (address)
    kLength,     // (address) of a std::vector that has no name.
    kApply,      // `op` on the operands. A comparison is an int, as in C.
    kAnd,        // (a, b), where `a` may cut `b` short.
    kOr,
    kConditional,  // (condition, a, b)
    kComplex,      // (real, imaginary). Only its parts reach a graph.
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
  // Of kAssign: it is a ++ or a --, and whether it gives the value from before.
  bool is_step = false;
  bool is_postfix = false;
  int64_t offset = 0;
  // Of kOpaque: the function of this file that it calls with its operands.
  const Function* callee = nullptr;
};

// A variable, or a member that names alone reach, as in `grid->size.x`.
struct Variable {
  enum class Kind : uint8_t { kScalar, kArray, kPointer };

  // For graphs and messages.
  const std::string& Name() const { return name.empty() ? text : name; }

  std::string text;  // How C spells it.
  Kind kind = Kind::kScalar;
  DType dtype = DType::kInt32;  // Of its elements.
  int64_t bytes = 0;            // Of a scalar or a pointer itself.
  int64_t structure_bytes = 0;  // Unless 0, its elements are structures.
  // The sizes of all dimensions but the outermost.
  std::vector<Expr> rows;
  // Of an array of pointers, the bytes from one to the next at each level. A
  // std::vector counts as a pointer.
  std::vector<int64_t> tables;
  // The outermost size, if declared. It does not bind a parameter's callers.
  std::optional<int64_t> declared_size;
  // Why no region can use it, if so.
  std::string problem;
  // The call of a region could not mention it, or a part of it, without effect.
  bool must_not_be_named = false;

  // The variable that `text` starts from, unless that is this one.
  const Variable* parent = nullptr;
  // Of a member of a structure, its first byte there.
  std::optional<int64_t> offset;
  // Of a value that a region derives from pointers, those. Of the data or the
  // size of a vector, the bytes of that object.
  std::vector<const Variable*> operands;
  // A condition without which `text` means something else, or empty.
  std::string premise;
  std::string name;                 // Where `text` is a formula.
  const Function* owner = nullptr;  // Of an automatic variable.
  bool is_automatic = false;
  bool is_register = false;
  // Such a pointer, and `this`, is never null and never changes.
  bool is_reference = false;
  // Whether it is the rows that the members of `parent` make.
  bool is_of_members = false;
  // Whether it is the result of a scan, for which C has no expression.
  bool is_found_by_call = false;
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

// An OpenMP directive with its statement, in a file that is read with OpenMP.
struct Construct {
  bool starts_threads = false;
  bool shares_work = false;  // Among threads that have been started.
  bool may_hold_regions = false;
  bool reorders_floats = false;
  // Those whose copies are dropped at its end.
  std::vector<const Variable*> privates;
  // A C expression for the number of threads, if its clauses have a say.
  std::string threads;
};

struct Stmt {
  enum class Kind : uint8_t {
    kExpression,   // One expression.
    kDeclaration,  // The expressions initialize `declared`.
    kBlock,
    // Also while. Children: start, increment, body. One expression.
    kFor,
    kIf,  // Children: then, else. One expression.
    kDoWhile,
    kContinue,
    kReturn,  // Its child, if any, is the value.
    kJump,    // break and goto.
    kOpenMp,  // The expressions are those of its clauses.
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
  bool spells_out_call = false;  // Of kFor: the source has memset or memcpy.
  Construct construct;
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
  std::vector<const Variable*> parameters;
  Stmt body;
  bool has_labels = false;
  // Their clauses may use variables, and are not in the tree.
  bool has_unknown_pragmas = false;
  // Those of OpenMP, in a file that is read without it.
  bool has_inert_pragmas = false;
  // The names of its parameters and local variables.
  std::vector<std::string> local_names;
  // Whether a call is sure to reach this definition, and may do without it.
  bool may_be_inlined = false;
  FloatRules rules;
  Language language = Language::kC;
  // Functions with the same one see the same names outside them.
  const void* scope = nullptr;
};

struct Directive {
  enum class Kind : uint8_t {
    kScop,
    kEndScop,
    kOpenMp,   // Such pragmas, with any conditional that holds nothing else.
    kUnknown,  // A pragma that might start threads.
    kPragma,
    kOther,
  };

  Kind kind = Kind::kOther;
  size_t offset = 0;
  SourceLocation location;
  // Of kOpenMp: how many loops have to stay perfectly nested below it.
  int loops = 1;
};

struct File {
  std::string text;
  std::deque<Variable> variables;
  // Those defined in the file itself, in order.
  std::deque<Function> functions;
  std::vector<Directive> directives;  // In order.
  bool has_openmp = false;            // Whether it is read with OpenMP.
};

}  // namespace polyloom::c_frontend

#endif  // POLYLOOM_FRONTENDS_C_SYNTAX_SYNTAX_H_
