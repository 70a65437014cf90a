#include "frontends/c/syntax/convert.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clang/AST/Decl.h"
#include "clang/AST/ExprCXX.h"
#include "clang/AST/Stmt.h"
#include "clang/AST/StmtCXX.h"
#include "clang/AST/StmtOpenMP.h"
#include "clang/Lex/Lexer.h"
#include "frontends/c/syntax/convert_expression.h"
#include "frontends/c/syntax/doubts.h"
#include "frontends/c/syntax/functions.h"
#include "frontends/c/syntax/hidden_loops.h"
#include "frontends/c/syntax/openmp.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

using Kind = Stmt::Kind;
using clang::Lexer;
using llvm::dyn_cast;
using llvm::isa;

// The statement whose text ends that of `statement`.
const clang::Stmt* LastPart(const clang::Stmt* statement) {
  if (const auto* loop = dyn_cast<clang::ForStmt>(statement)) {
    return LastPart(loop->getBody());
  }
  if (const auto* loop = dyn_cast<clang::WhileStmt>(statement)) {
    return LastPart(loop->getBody());
  }
  if (const auto* loop = dyn_cast<clang::CXXForRangeStmt>(statement)) {
    return LastPart(loop->getBody());
  }
  if (const auto* directive =
          dyn_cast<clang::OMPExecutableDirective>(statement);
      directive != nullptr && directive->hasAssociatedStmt()) {
    return LastPart(directive->getRawStmt());
  }
  if (const auto* branch = dyn_cast<clang::IfStmt>(statement)) {
    return LastPart(branch->getElse() ? branch->getElse() : branch->getThen());
  }
  return statement;
}

// Of a do-while, as macros have it.
bool RunsOnce(const Stmt& loop) {
  const Expr& condition = loop.children[1].expressions[0];
  return condition.kind == Expr::Kind::kLiteral &&
         condition.literal.AsDouble() == 0 &&
         !AnyStatement(loop, [](const Stmt& stmt) {
           return stmt.kind == Kind::kContinue || stmt.kind == Kind::kJump;
         });
}

// Whether the heading of a statement of C++ has more than C's could.
bool HasExtendedHeading(const clang::Stmt& source) {
  if (const auto* branch = dyn_cast<clang::IfStmt>(&source)) {
    return branch->hasInitStorage() || branch->hasVarStorage() ||
           branch->isConsteval();
  }
  if (const auto* loop = dyn_cast<clang::ForStmt>(&source)) {
    return loop->getConditionVariable() != nullptr;
  }
  const auto* loop = dyn_cast<clang::WhileStmt>(&source);
  return loop != nullptr && loop->hasVarStorage();
}

bool DoesNothing(const clang::Expr* initializer) {
  const auto* call = dyn_cast<clang::CXXConstructExpr>(initializer);
  return call != nullptr && call->getNumArgs() == 0 &&
         call->getConstructor()->isTrivial() &&
         !call->requiresZeroInitialization();
}

class StatementConverter {
 public:
  StatementConverter(const clang::ASTContext& context,
                     ExpressionConverter& expressions)
      : context_(context),
        sources_(context.getSourceManager()),
        language_(context.getLangOpts()),
        expressions_(expressions) {}

  void Convert(const clang::FunctionDecl& function, Function& result) {
    has_omitted_ = false;
    result.name = function.getNameAsString();
    if (function.isTemplated()) {
      AddOuterLoops(*function.getBody(), result.body);
      result.body.location = LocationOf(sources_, function.getBeginLoc());
      return;
    }
    expressions_.StartFunction(function);
    for (const clang::ParmVarDecl* parameter : function.parameters()) {
      result.parameters.push_back(&expressions_.Declare(*parameter));
    }
    // They may keep the address of a parameter.
    if (const auto* maker = dyn_cast<clang::CXXConstructorDecl>(&function)) {
      for (const clang::CXXCtorInitializer* member : maker->inits()) {
        expressions_.Convert(member->getInit());
      }
    }
    Stmt& body = result.body = Convert(function.getBody());
    // What is left out may use any of the function's variables.
    if (expressions_.TakeOmission() || has_omitted_) {
      body.problem = absl::StrCat("the function nests more than ",
                                  kDeepestNesting, " statements or operations");
    }
    result.has_labels = std::ranges::any_of(
        function.decls(),
        [](const clang::Decl* decl) { return isa<clang::LabelDecl>(decl); });
  }

 private:
  // Only their places, for remarks.
  void AddOuterLoops(const clang::Stmt& source, Stmt& body) const {
    if (isa<clang::ForStmt, clang::WhileStmt, clang::CXXForRangeStmt>(source)) {
      Stmt& loop = body.children.emplace_back(Stmt{Kind::kFor});
      loop.location = LocationOf(sources_, source.getBeginLoc());
      return Locate(source, loop);
    }
    for (const clang::Stmt* child : source.children()) {
      if (child != nullptr && !isa<clang::Expr>(child))
        AddOuterLoops(*child, body);
    }
  }

  Stmt Convert(const clang::Stmt* source) {
    if (source == nullptr) return {};
    if (depth_ == kDeepestNesting) {
      has_omitted_ = true;
      return {};
    }
    ++depth_;
    Stmt result = Content(*source);
    --depth_;
    result.location = LocationOf(sources_, source->getBeginLoc());
    Locate(*source, result);
    return result;
  }

  Stmt Content(const clang::Stmt& source) {
    if (const auto* expression = dyn_cast<clang::Expr>(&source)) {
      if (auto loop = SpellOutCall(context_, expressions_, *expression)) {
        return *std::move(loop);
      }
      return {Kind::kExpression, {expressions_.Effect(expression)}};
    }
    if (const auto* group = dyn_cast<clang::DeclStmt>(&source)) {
      return Declaration(*group);
    }
    if (const auto* loop = dyn_cast<clang::CXXForRangeStmt>(&source)) {
      return OverRange(*loop);
    }
    if (HasExtendedHeading(source)) return Other(source);
    Stmt result;
    if (const auto* loop = dyn_cast<clang::ForStmt>(&source)) {
      result.kind = Kind::kFor;
      result.children.push_back(Convert(loop->getInit()));
      result.expressions = {loop->getCond()
                                ? expressions_.Truth(loop->getCond())
                                : Expr{.text = "the loop has no condition"}};
      result.children.push_back(Increment(loop->getInc()));
      result.children.push_back(Convert(loop->getBody()));
      return result;
    }
    if (const auto* loop = dyn_cast<clang::WhileStmt>(&source)) {
      result = {Kind::kFor, {expressions_.Truth(loop->getCond())}, {{}, {}}};
      result.children.push_back(Convert(loop->getBody()));
      return result;
    }
    if (const auto* directive =
            dyn_cast<clang::OMPExecutableDirective>(&source)) {
      result = ConvertDirective(context_, *directive, expressions_);
      if (directive->hasAssociatedStmt()) {
        result.children.push_back(Convert(directive->getRawStmt()));
      }
      return result;
    }
    if (const auto* branch = dyn_cast<clang::IfStmt>(&source)) {
      result = {Kind::kIf, {expressions_.Truth(branch->getCond())}};
      result.children.push_back(Convert(branch->getThen()));
      result.children.push_back(Convert(branch->getElse()));
      return result;
    }
    return Other(source);
  }

  Stmt Increment(const clang::Expr* source) {
    if (source == nullptr) return {};
    return {Kind::kExpression, {expressions_.Effect(source)}};
  }

  Stmt OverRange(const clang::CXXForRangeStmt& loop) {
    const clang::VarDecl& decl = *loop.getLoopVariable();
    Stmt next = {Kind::kDeclaration, {}, {}, {&expressions_.Declare(decl)}};
    // It has the text of the whole loop, which it does not own.
    const auto body = [&] {
      Stmt block = {Kind::kBlock, {}, {next, Convert(loop.getBody())}};
      Locate(loop, block);
      block.owns_range = false;
      return block;
    };
    const auto elements = loop.getInit() == nullptr
                              ? expressions_.ElementsOf(loop.getRangeInit())
                              : std::nullopt;
    if (!elements) {
      return {.kind = Kind::kFor,
              .expressions = {{.operands = {expressions_.Convert(
                                   loop.getRangeInit())}}},
              .children = {Convert(loop.getInit()), {}, body()},
              .problem = "its range is no array, std::vector or std::span"};
    }
    HiddenLoop counted(context_, expressions_, decl.getNameAsString(),
                       elements->count);
    next.expressions = {expressions_.InitializeFrom(
        decl, counted.ElementFrom(elements->first, elements->type))};
    return std::move(counted).Around(body());
  }

  Stmt Other(const clang::Stmt& source) {
    Stmt result;
    for (const clang::Stmt* child : source.children()) {
      result.children.push_back(Convert(child));
    }
    if (isa<clang::CompoundStmt, clang::NullStmt>(source)) return result;
    if (isa<clang::DoStmt>(source) && RunsOnce(result)) {
      result.children.pop_back();
      return result;
    }
    result.kind =
        isa<clang::DoStmt>(source)         ? Kind::kDoWhile
        : isa<clang::ReturnStmt>(source)   ? Kind::kReturn
        : isa<clang::ContinueStmt>(source) ? Kind::kContinue
        : isa<clang::BreakStmt, clang::GotoStmt, clang::IndirectGotoStmt>(
              source)
            ? Kind::kJump
            : Kind::kOpaque;
    result.problem =
        result.kind == Kind::kDoWhile    ? "a do-while loop is not analysed"
        : result.kind != Kind::kOpaque   ? "a jump leaves the loop's body"
        : isa<clang::SwitchStmt>(source) ? "a switch is not analysed"
        : isa<clang::LabelStmt, clang::SwitchCase>(source)
            ? "a label lets control jump in"
            : "this kind of statement is not analysed";
    return result;
  }

  Stmt Declaration(const clang::DeclStmt& group) {
    Stmt result = {Kind::kDeclaration};
    for (const clang::Decl* decl : group.decls()) {
      const auto* variable = dyn_cast<clang::VarDecl>(decl);
      if (variable == nullptr || !variable->hasLocalStorage()) {
        result.problem = "it declares more than automatic variables";
      }
      if (const auto* alias = dyn_cast<clang::TypedefNameDecl>(decl)) {
        result.expressions.push_back(
            expressions_.SizesIn(alias->getUnderlyingType()));
      }
      if (const auto* named = dyn_cast<clang::NamedDecl>(decl)) {
        expressions_.NoteName(*named);
      }
      if (variable == nullptr) continue;
      result.expressions.push_back(expressions_.SizesIn(variable->getType()));
      std::ranges::copy(expressions_.WithParts(expressions_.Declare(*variable)),
                        std::back_inserter(result.declared));
      if (variable->hasInit() && !DoesNothing(variable->getInit())) {
        result.expressions.push_back(expressions_.Initialize(*variable));
      }
    }
    return result;
  }

  void Locate(const clang::Stmt& source, Stmt& result) const {
    const clang::Stmt* part = LastPart(&source);
    clang::SourceLocation first = source.getBeginLoc();
    clang::SourceLocation last = part->getEndLoc();
    result.owns_range = (first.isFileID() || Lexer::isAtStartOfMacroExpansion(
                                                 first, sources_, language_)) &&
                        (last.isFileID() || Lexer::isAtEndOfMacroExpansion(
                                                last, sources_, language_));
    first = sources_.getExpansionLoc(first);
    last = sources_.getExpansionRange(last).getEnd();
    if (!isa<clang::CompoundStmt, clang::NullStmt, clang::DeclStmt>(part)) {
      const auto next = Lexer::findNextToken(last, sources_, language_);
      const bool is_closed = next && next->is(clang::tok::semi);
      if (is_closed) last = next->getLocation();
      result.owns_range &= is_closed;
    }
    result.owns_range &= sources_.isWrittenInMainFile(first) &&
                         sources_.isWrittenInMainFile(last);
    result.range = {sources_.getFileOffset(first),
                    sources_.getFileOffset(last) +
                        Lexer::MeasureTokenLength(last, sources_, language_)};
  }

  const clang::ASTContext& context_;
  const clang::SourceManager& sources_;
  const clang::LangOptions& language_;
  ExpressionConverter& expressions_;
  int depth_ = 0;
  bool has_omitted_ = false;
};

bool HasDirective(const File& file, TextRange range, Directive::Kind kind) {
  return std::ranges::any_of(file.directives, [&](const Directive& directive) {
    return directive.kind == kind && range.begin < directive.offset &&
           directive.offset < range.end;
  });
}

}  // namespace

SourceLocation LocationOf(const clang::SourceManager& sources,
                          clang::SourceLocation where) {
  const clang::PresumedLoc presumed = sources.getPresumedLoc(where);
  if (presumed.isInvalid()) return {};
  return {presumed.getFilename(), presumed.getLine()};
}

void Convert(const clang::ASTContext& context,
             absl::Span<const SourceLocation> doubtful, File& file) {
  const clang::SourceManager& sources = context.getSourceManager();
  const auto decls = Definitions(context);
  FunctionsByDecl functions;
  for (const clang::Decl* decl : decls) {
    if (const auto* function = dyn_cast<clang::FunctionDecl>(decl)) {
      functions[function] = &file.functions.emplace_back();
    }
  }
  file.has_openmp = context.getLangOpts().OpenMP != 0;
  Doubts doubts(sources, doubtful);
  ExpressionConverter expressions(context, functions, doubts, file.variables);
  StatementConverter statements(context, expressions);
  for (const clang::Decl* decl : decls) {
    if (const auto* variable = dyn_cast<clang::VarDecl>(decl)) {
      expressions.Initialize(*variable);
      expressions.TakeOmission();  // It concerns no function.
    }
    const auto* function = dyn_cast<clang::FunctionDecl>(decl);
    if (function == nullptr) continue;
    Function& result = *functions.at(function);
    statements.Convert(*function, result);
    result.language =
        context.getLangOpts().CPlusPlus ? Language::kCpp : Language::kC;
    result.scope =
        function->getDeclContext()->getRedeclContext()->getPrimaryContext();
    Stmt& body = result.body;
    result.has_unknown_pragmas =
        HasDirective(file, body.range, Directive::Kind::kUnknown);
    result.has_inert_pragmas =
        !file.has_openmp &&
        HasDirective(file, body.range, Directive::Kind::kOpenMp);
    result.may_be_inlined =
        MayBeInlined(*function) && !result.has_unknown_pragmas &&
        !HasDirective(file, body.range, Directive::Kind::kOther) &&
        !HasDirective(file, body.range, Directive::Kind::kPragma);
    if (const std::optional<SourceLocation> line = doubts.About(*function)) {
      body.problem =
          absl::StrCat("the function relies on ", line->ToString(),
                       ", which depends on the compiler or on an unknown flag, "
                       "or has floating-point rules of its own");
    } else if (std::string problem = ProblemOf(*function); !problem.empty()) {
      body.problem = std::move(problem);
    }
    expressions.FinishFunction(result);
  }
}

}  // namespace polyloom::c_frontend
