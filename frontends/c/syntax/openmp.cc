#include "frontends/c/syntax/openmp.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "clang/AST/Attr.h"
#include "clang/AST/DeclOpenMP.h"
#include "clang/Lex/Lexer.h"

namespace polyloom::c_frontend {
namespace {

namespace omp = llvm::omp;
using llvm::dyn_cast;
using llvm::isa;

// Clang moves some expressions of clauses into variables of its own.
const clang::Expr* AsWritten(const clang::Expr* source) {
  const auto* name = dyn_cast<clang::DeclRefExpr>(source->IgnoreImpCasts());
  const auto* own =
      name ? dyn_cast<clang::OMPCapturedExprDecl>(name->getDecl()) : nullptr;
  return own != nullptr && own->hasInit() ? own->getInit() : source;
}

bool UsesThreadLocal(const clang::Stmt* source) {
  if (source == nullptr) return false;
  const auto* name = dyn_cast<clang::DeclRefExpr>(source);
  const auto* variable =
      name ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
  if (variable != nullptr) {
    return variable->getTLSKind() != clang::VarDecl::TLS_None ||
           variable->hasAttr<clang::OMPThreadPrivateDeclAttr>();
  }
  const auto* inner = dyn_cast<clang::OMPExecutableDirective>(source);
  return inner != nullptr && inner->hasAssociatedStmt()
             ? UsesThreadLocal(inner->getRawStmt())
             : std::ranges::any_of(source->children(), UsesThreadLocal);
}

class DirectiveConverter {
 public:
  DirectiveConverter(const clang::ASTContext& context,
                     ExpressionConverter& expressions)
      : context_(context), expressions_(expressions) {}

  Stmt Convert(const clang::OMPExecutableDirective& directive) && {
    ReadKind(directive.getDirectiveKind());
    for (const clang::OMPClause* clause : directive.clauses()) Read(*clause);
    if (const auto* loop = dyn_cast<clang::OMPLoopDirective>(&directive)) {
      for (const clang::Expr* counter : loop->counters()) Privatize(counter);
    }
    if (result_.construct.starts_threads && UsesThreadLocal(&directive)) {
      result_.problem = "each of its threads has a variable of its own";
    }
    result_.construct.threads =
        condition_.empty()
            ? threads_
            : absl::StrCat("(", condition_, " ? ",
                           threads_.empty() ? "0" : threads_, " : 1)");
    return std::move(result_);
  }

 private:
  void ReadKind(omp::Directive kind) {
    Construct& construct = result_.construct;
    const auto is_among = [&](std::initializer_list<omp::Directive> kinds) {
      return std::ranges::count(kinds, kind) > 0;
    };
    construct.starts_threads =
        is_among({omp::OMPD_parallel, omp::OMPD_parallel_for,
                  omp::OMPD_parallel_for_simd});
    construct.shares_work =
        is_among({omp::OMPD_for, omp::OMPD_for_simd, omp::OMPD_parallel_for,
                  omp::OMPD_parallel_for_simd});
    construct.may_hold_regions = is_among(
        {omp::OMPD_parallel, omp::OMPD_for, omp::OMPD_parallel_for,
         omp::OMPD_single, omp::OMPD_master, omp::OMPD_masked,
         omp::OMPD_critical, omp::OMPD_sections, omp::OMPD_section,
         omp::OMPD_parallel_sections, omp::OMPD_task, omp::OMPD_taskloop});
    if (!construct.starts_threads && !construct.shares_work &&
        kind != omp::OMPD_simd) {
      result_.problem = "this OpenMP directive is not analysed";
    }
  }

  void Read(const clang::OMPClause& clause) {
    std::vector<const clang::Expr*> operands;
    for (const clang::Stmt* child : clause.children()) {
      if (const auto* operand = llvm::dyn_cast_or_null<clang::Expr>(child)) {
        operands.push_back(AsWritten(operand));
      }
    }
    switch (clause.getClauseKind()) {
      case omp::OMPC_private:
      case omp::OMPC_firstprivate:
        for (const clang::Expr* name : operands) Privatize(name);
        if (isa<clang::OMPPrivateClause>(clause) ||
            std::ranges::all_of(operands, [](const clang::Expr* name) {
              return name->getType()->isScalarType();
            })) {
          return;
        }
        break;
      case omp::OMPC_reduction:
        for (const clang::Expr* name : operands) {
          result_.construct.reorders_floats |=
              !name->getType()->isIntegerType();
        }
        if (IsPlainReduction(llvm::cast<clang::OMPReductionClause>(clause)))
          return;
        break;
      case omp::OMPC_shared:
      case omp::OMPC_lastprivate:
      case omp::OMPC_default:
      case omp::OMPC_nowait:
      case omp::OMPC_collapse:
      case omp::OMPC_safelen:
      case omp::OMPC_simdlen:
      case omp::OMPC_aligned:
      case omp::OMPC_order:
        return;
      default:
        break;
    }
    bool is_pure = true;
    for (const clang::Expr* operand : operands) {
      result_.expressions.push_back(expressions_.Convert(operand));
      is_pure &= !operand->HasSideEffects(context_);
    }
    if (is_pure && ReadCount(clause)) return;
    result_.problem = absl::StrCat(
        "its clause ",
        std::string_view(omp::getOpenMPClauseName(clause.getClauseKind())),
        " is not analysed");
  }

  // Not one that the user has declared, nor a scan.
  static bool IsPlainReduction(const clang::OMPReductionClause& clause) {
    return clause.getModifier() == clang::OMPC_REDUCTION_unknown &&
           std::ranges::all_of(
               clause.reduction_ops(), [](const clang::Expr* op) {
                 return op != nullptr && !isa<clang::CallExpr>(op);
               });
  }

  // False unless the clause only says how many threads there are, or which of
  // them takes what.
  bool ReadCount(const clang::OMPClause& clause) {
    if (const auto* count = dyn_cast<clang::OMPNumThreadsClause>(&clause)) {
      threads_ = TextFrom(count->getLParenLoc(), clause);
      return !threads_.empty();
    }
    if (const auto* test = dyn_cast<clang::OMPIfClause>(&clause)) {
      condition_ = TextFrom(test->getLParenLoc(), clause);
      return !condition_.empty() && result_.construct.starts_threads &&
             test->getNameModifier() == omp::OMPD_unknown;
    }
    return isa<clang::OMPScheduleClause>(clause);
  }

  // With its parentheses. Empty unless it can stand in a line of code.
  std::string TextFrom(clang::SourceLocation opening,
                       const clang::OMPClause& clause) const {
    if (opening.isMacroID() || clause.getEndLoc().isMacroID()) return "";
    const llvm::StringRef text = clang::Lexer::getSourceText(
        clang::CharSourceRange::getTokenRange(opening, clause.getEndLoc()),
        context_.getSourceManager(), context_.getLangOpts());
    return text.find_first_of("\r\n:") == text.npos ? text.str() : "";
  }

  void Privatize(const clang::Expr* source) {
    const auto* name = llvm::dyn_cast_or_null<clang::DeclRefExpr>(source);
    if (const auto* decl =
            name ? dyn_cast<clang::VarDecl>(name->getDecl()) : nullptr;
        decl != nullptr && !decl->getType()->isReferenceType() &&
        !(context_.getLangOpts().CPlusPlus &&
          decl->getType()->isRecordType())) {
      result_.construct.privates.push_back(&expressions_.VariableOf(*decl));
    } else {
      result_.problem = "what it makes private is no plain variable";
    }
  }

  const clang::ASTContext& context_;
  ExpressionConverter& expressions_;
  Stmt result_ = {Stmt::Kind::kOpenMp};
  std::string threads_;
  std::string condition_;
};

}  // namespace

Stmt ConvertDirective(const clang::ASTContext& context,
                      const clang::OMPExecutableDirective& directive,
                      ExpressionConverter& expressions) {
  return DirectiveConverter(context, expressions).Convert(directive);
}

}  // namespace polyloom::c_frontend
