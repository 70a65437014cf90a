#include "frontends/c/syntax/functions.h"

#include <string>
#include <vector>

#include "clang/AST/Attr.h"
#include "clang/AST/DeclTemplate.h"
#include "clang/Basic/SourceManager.h"

namespace polyloom::c_frontend {
namespace {

using llvm::dyn_cast;

bool IsInMainFile(const clang::ASTContext& context,
                  clang::SourceLocation where) {
  const clang::SourceManager& sources = context.getSourceManager();
  return sources.isWrittenInMainFile(sources.getExpansionLoc(where));
}

void AddDefinitions(const clang::ASTContext& context,
                    const clang::DeclContext& scope,
                    std::vector<const clang::DeclaratorDecl*>& found) {
  for (const clang::Decl* decl : scope.decls()) {
    if (const auto* pattern = dyn_cast<clang::TemplateDecl>(decl)) {
      decl = pattern->getTemplatedDecl();
    }
    if (decl == nullptr || decl->isImplicit()) continue;
    // The headers of C++ have thousands of variables that no loop uses.
    const bool matters =
        !context.getLangOpts().CPlusPlus ||
        !context.getSourceManager().isInSystemHeader(decl->getLocation());
    if (const auto* variable = dyn_cast<clang::VarDecl>(decl)) {
      if (matters && variable->hasInit() && !variable->isTemplated()) {
        found.push_back(variable);
      }
    } else if (const auto* function = dyn_cast<clang::FunctionDecl>(decl)) {
      if (function->doesThisDeclarationHaveABody() &&
          function->getBody() != nullptr && !function->isDefaulted() &&
          !function->isTemplateInstantiation() &&
          IsInMainFile(context, function->getBody()->getBeginLoc())) {
        found.push_back(function);
      }
    } else if (const auto* type = dyn_cast<clang::CXXRecordDecl>(decl)) {
      if (matters && !type->isLambda() &&
          type->getTemplateInstantiationPattern() == nullptr) {
        AddDefinitions(context, *type, found);
      }
    } else if (llvm::isa<clang::NamespaceDecl, clang::LinkageSpecDecl>(decl)) {
      AddDefinitions(context, *llvm::cast<clang::DeclContext>(decl), found);
    }
  }
}

}  // namespace

std::vector<const clang::DeclaratorDecl*> Definitions(
    const clang::ASTContext& context) {
  std::vector<const clang::DeclaratorDecl*> found;
  AddDefinitions(context, *context.getTranslationUnitDecl(), found);
  return found;
}

// In a shared library, another definition may take its place.
bool MayBeInlined(const clang::FunctionDecl& function) {
  const clang::LangOptions& language = function.getLangOpts();
  const bool is_shared = language.PICLevel > 0 && !language.PIE;
  return function.hasPrototype() && !function.isVariadic() &&
         !function.isWeak() && !function.hasAttr<clang::NoInlineAttr>() &&
         !(is_shared && function.isExternallyVisible());
}

std::string ProblemOf(const clang::FunctionDecl& function) {
  const clang::ASTContext& context = function.getASTContext();
  const clang::LangOptions& language = context.getLangOpts();
  if (function.isTemplated()) return "a template is not analysed";
  if (function.isConstexpr())
    return "a constexpr function cannot call generated code";
  if (!language.C99 && !language.CPlusPlus11) {
    return language.CPlusPlus ? "generated code needs C++11 or later"
                              : "generated code needs C99 or later";
  }
  if (context.getTypeSize(context.LongTy) != 64)
    return "generated code needs x86-64";
  if (!language.CPlusPlus && function.isInlined() &&
      function.isExternallyVisible()) {
    return "the function is inline but not static";
  }
  if (function.hasAttr<clang::StrictFPAttr>()) {
    return "a pragma gives access to the floating-point environment";
  }
  return "";
}

}  // namespace polyloom::c_frontend
