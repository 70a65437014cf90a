#include "frontends/c/syntax/doubts.h"

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "clang/AST/DynamicRecursiveASTVisitor.h"
#include "clang/AST/Expr.h"
#include "clang/AST/TypeLoc.h"
#include "frontends/c/syntax/convert.h"

namespace polyloom::c_frontend {
namespace {

std::string LastName(const std::string& path) {
  return std::filesystem::path(path).filename();
}

// Searches a declaration, and all that it uses, directly or not.
class Search : public clang::ConstDynamicRecursiveASTVisitor {
 public:
  explicit Search(const Doubts& doubts) : doubts_(doubts) {}

  std::optional<SourceLocation> From(const clang::Decl& root) && {
    // A prototype may carry attributes.
    for (const clang::Decl* decl : root.redecls()) Add(decl);
    while (!found_ && !pending_.empty()) {
      const clang::Decl* decl = pending_.back();
      pending_.pop_back();
      if (IsSure(decl->getSourceRange())) TraverseDecl(decl);
    }
    return found_;
  }

  // A #line inside a function can take a statement out of its range.
  bool VisitStmt(const clang::Stmt* stmt) override {
    return IsSure(stmt->getBeginLoc());
  }
  bool VisitDeclRefExpr(const clang::DeclRefExpr* name) override {
    const clang::Decl* decl = name->getDecl();
    if (llvm::isa<clang::EnumConstantDecl>(decl)) {
      return Add(llvm::cast<clang::Decl>(decl->getDeclContext()));
    }
    return llvm::isa<clang::FunctionDecl>(decl) || Add(decl);
  }
  bool VisitMemberExpr(const clang::MemberExpr* member) override {
    const clang::Decl* decl = member->getMemberDecl();
    return llvm::isa<clang::FunctionDecl>(decl) || Add(decl);
  }
  bool VisitTypedefTypeLoc(clang::TypedefTypeLoc type) override {
    return Add(type.getDecl());
  }
  bool VisitTagTypeLoc(clang::TagTypeLoc type) override {
    return Add(type.getDecl()->getDefinitionOrSelf());
  }

 private:
  bool Add(const clang::Decl* decl) {
    if (seen_.insert(decl).second) pending_.push_back(decl);
    return true;
  }
  bool IsSure(clang::SourceRange range) {
    found_ = doubts_.Within(range);
    return !found_;
  }

  const Doubts& doubts_;
  std::set<const clang::Decl*> seen_;
  std::vector<const clang::Decl*> pending_;
  std::optional<SourceLocation> found_;
};

}  // namespace

Doubts::Doubts(const clang::SourceManager& sources,
               absl::Span<const SourceLocation> lines)
    : sources_(sources) {
  for (const SourceLocation& line : lines) {
    lines_[{LastName(line.file), line.line}] = line;
  }
}

std::optional<SourceLocation> Doubts::About(const clang::Decl& decl) {
  if (lines_.empty()) return std::nullopt;
  const auto [entry, is_new] = known_.try_emplace(&decl);
  if (is_new) entry->second = Search(*this).From(decl);
  return entry->second;
}

std::optional<SourceLocation> Doubts::Within(clang::SourceRange range) const {
  if (range.isInvalid()) return std::nullopt;
  const clang::CharSourceRange expanded = sources_.getExpansionRange(range);
  const SourceLocation first = LocationOf(sources_, expanded.getBegin());
  const SourceLocation last = LocationOf(sources_, expanded.getEnd());
  const std::string name = LastName(first.file);
  const auto next = lines_.lower_bound({name, first.line});
  const bool is_inside =
      next != lines_.end() && next->first.first == name &&
      (last.file != first.file || next->first.second <= last.line);
  return is_inside ? std::optional(next->second) : std::nullopt;
}

}  // namespace polyloom::c_frontend
