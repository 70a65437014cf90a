#include "frontends/c/threading.h"

#include <algorithm>
#include <utility>

#include "frontends/c/changes.h"
#include "frontends/c/syntax/walk.h"
#include "sdfg/support/status.h"

namespace polyloom::c_frontend {
namespace {

// The first of the statements below `stmt` that have the most loops around.
std::pair<int, const Stmt*> Innermost(const Stmt& stmt) {
  if (IsLoop(stmt)) {
    const auto [depth, inner] = Innermost(stmt.children.back());
    return {depth + 1, inner};
  }
  const bool assigns =
      stmt.kind == Stmt::Kind::kExpression || stmt.spells_out_call;
  std::pair<int, const Stmt*> best = {assigns ? 0 : -1, &stmt};
  for (const Stmt& child : stmt.children) {
    const auto other = Innermost(child);
    if (other.first > best.first) best = other;
  }
  return best;
}

// Whether nothing in it runs once for each thread.
bool IsAllShared(const Stmt& stmt) {
  return (stmt.construct.shares_work && !stmt.construct.starts_threads) ||
         (stmt.kind == Stmt::Kind::kDeclaration &&
          !AnyPart(stmt, AssignedBy)) ||
         (stmt.kind == Stmt::Kind::kBlock &&
          std::ranges::all_of(stmt.children, IsAllShared));
}

absl::Status CheckPrivate(const Variable& variable, const Stmt& stmt,
                          const Function& function) {
  const Run run = {&stmt, 1};
  const bool is_array = variable.kind == Variable::Kind::kArray;
  if ((!is_array && !Changes(run).Assigns(variable) && !variable.escapes) ||
      IsScratch(variable, run, function)) {
    return absl::OkStatus();
  }
  return Unsupported("its private ", variable.text,
                     " has a value before it or after it");
}

class Reader {
 public:
  Reader(Run run, const Function& function) : run_(run), function_(function) {}

  absl::StatusOr<Threading> Read() && {
    for (const Stmt& stmt : run_) RETURN_IF_ERROR(Read(stmt, false));
    return std::move(threading_);
  }

 private:
  absl::Status Read(const Stmt& stmt, bool has_team) {
    if (stmt.kind == Stmt::Kind::kOpenMp) {
      RETURN_IF_ERROR(At(stmt.location.ToString(), Check(stmt, has_team)));
      const Construct& construct = stmt.construct;
      if (!construct.threads.empty()) threading_.threads = construct.threads;
      if (construct.shares_work) {
        threading_.shared.push_back(Innermost(stmt).second->location);
      }
      has_team |= construct.starts_threads && !construct.shares_work;
    }
    for (const Stmt& child : stmt.children)
      RETURN_IF_ERROR(Read(child, has_team));
    return absl::OkStatus();
  }

  absl::Status Check(const Stmt& stmt, bool has_team) const {
    const Construct& construct = stmt.construct;
    if (construct.shares_work && !construct.starts_threads && !has_team) {
      return Unsupported("the threads of the program's own team share it");
    }
    if (construct.starts_threads && !construct.shares_work &&
        !IsAllShared(stmt.children[0])) {
      return Unsupported("each thread runs a part of it for itself");
    }
    if (!construct.threads.empty() &&
        (run_.size() > 1 || &stmt != run_.data())) {
      return Unsupported("it has a number of threads of its own");
    }
    if (construct.reorders_floats && function_.rules.is_strict) {
      return Unsupported(
          "its reduction may be reordered, and the flags allow that of no "
          "other");
    }
    for (const Variable* variable : construct.privates) {
      RETURN_IF_ERROR(CheckPrivate(*variable, stmt, function_));
    }
    return absl::OkStatus();
  }

  Run run_;
  const Function& function_;
  Threading threading_;
};

}  // namespace

absl::StatusOr<Threading> ReadThreading(Run run, const Function& function) {
  return Reader(run, function).Read();
}

}  // namespace polyloom::c_frontend
