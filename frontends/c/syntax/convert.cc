#include "frontends/c/syntax/convert.h"

#include <algorithm>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "clang/AST/Decl.h"
#include "clang/AST/Stmt.h"
#include "clang/Lex/Lexer.h"
#include "frontends/c/syntax/convert_expression.h"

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
  if (const auto* branch = dyn_cast<clang::IfStmt>(statement)) {
    return LastPart(branch->getElse() ? branch->getElse() : branch->getThen());
  }
  return statement;
}

class StatementConverter {
 public:
  StatementConverter(const clang::ASTContext& context,
                     ExpressionConverter& expressions)
      : sources_(context.getSourceManager()),
        language_(context.getLangOpts()),
        expressions_(expressions) {}

  Function Convert(const clang::FunctionDecl& function) {
    has_omitted_ = false;
    for (const clang::ParmVarDecl* parameter : function.parameters()) {
      expressions_.Declare(*parameter);
    }
    Stmt body = Convert(function.getBody());
    // What is left out may use any of the function's variables.
    if (expressions_.TakeOmission() || has_omitted_) {
      body.problem = absl::StrCat("the function nests more than ",
                                  kDeepestNesting, " statements or operations");
    }
    return {function.getNameAsString(), std::move(body),
            std::ranges::any_of(function.decls(), [](const clang::Decl* decl) {
              return isa<clang::LabelDecl>(decl);
            })};
  }

 private:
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
      return {Kind::kExpression, {expressions_.Convert(expression)}};
    }
    if (const auto* group = dyn_cast<clang::DeclStmt>(&source)) {
      return Declaration(*group);
    }
    Stmt result;
    if (const auto* loop = dyn_cast<clang::ForStmt>(&source)) {
      result.kind = Kind::kFor;
      result.children.push_back(Convert(loop->getInit()));
      result.expressions = {loop->getCond()
                                ? expressions_.Convert(loop->getCond())
                                : Expr{.text = "the loop has no condition"}};
      result.children.push_back(Convert(loop->getInc()));
      result.children.push_back(Convert(loop->getBody()));
      return result;
    }
    if (const auto* branch = dyn_cast<clang::IfStmt>(&source)) {
      result = {Kind::kIf, {expressions_.Convert(branch->getCond())}};
      result.children.push_back(Convert(branch->getThen()));
      result.children.push_back(Convert(branch->getElse()));
      return result;
    }
    for (const clang::Stmt* child : source.children()) {
      result.children.push_back(Convert(child));
    }
    if (isa<clang::CompoundStmt, clang::NullStmt>(source)) return result;
    result.kind = isa<clang::WhileStmt, clang::DoStmt>(source) ? Kind::kWhile
                  : isa<clang::ContinueStmt>(source)           ? Kind::kContinue
                  : isa<clang::BreakStmt, clang::ReturnStmt, clang::GotoStmt,
                        clang::IndirectGotoStmt>(source)
                      ? Kind::kJump
                      : Kind::kOpaque;
    result.problem =
        result.kind == Kind::kWhile      ? "a while loop has no counter"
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
      if (variable == nullptr) continue;
      result.expressions.push_back(expressions_.SizesIn(variable->getType()));
      result.declared.push_back(&expressions_.Declare(*variable));
      if (variable->hasInit()) {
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

  const clang::SourceManager& sources_;
  const clang::LangOptions& language_;
  ExpressionConverter& expressions_;
  int depth_ = 0;
  bool has_omitted_ = false;
};

}  // namespace

SourceLocation LocationOf(const clang::SourceManager& sources,
                          clang::SourceLocation where) {
  const clang::PresumedLoc presumed = sources.getPresumedLoc(where);
  if (presumed.isInvalid()) return {};
  return {presumed.getFilename(), presumed.getLine()};
}

void Convert(const clang::ASTContext& context, File& file) {
  const clang::SourceManager& sources = context.getSourceManager();
  ExpressionConverter expressions(context, file.variables);
  StatementConverter statements(context, expressions);
  for (const clang::Decl* decl : context.getTranslationUnitDecl()->decls()) {
    if (const auto* variable = dyn_cast<clang::VarDecl>(decl);
        variable != nullptr && variable->hasInit()) {
      expressions.Initialize(*variable);
      expressions.TakeOmission();  // It concerns no function.
    }
    const auto* function = dyn_cast<clang::FunctionDecl>(decl);
    if (function == nullptr || !function->doesThisDeclarationHaveABody() ||
        !sources.isWrittenInMainFile(
            sources.getExpansionLoc(function->getBody()->getBeginLoc()))) {
      continue;
    }
    Function& result =
        file.functions.emplace_back(statements.Convert(*function));
    Stmt& body = result.body;
    result.has_thread_pragmas =
        std::ranges::any_of(file.directives, [&](const Directive& directive) {
          return directive.kind == Directive::Kind::kThreads &&
                 body.range.begin < directive.offset &&
                 directive.offset < body.range.end;
        });
    if (!context.getLangOpts().C99) {
      body.problem = "generated code needs C99 or later";
    } else if (context.getTypeSize(context.LongTy) != 64) {
      body.problem = "generated code needs x86-64";
    } else if (function->isInlined() && function->isExternallyVisible()) {
      body.problem = "the function is inline but not static";
    } else if (function->hasAttr<clang::StrictFPAttr>()) {
      body.problem = "a pragma gives access to the floating-point environment";
    }
    expressions.FinishFunction();
  }
}

}  // namespace polyloom::c_frontend
