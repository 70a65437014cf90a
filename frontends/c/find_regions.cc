#include "frontends/c/find_regions.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "frontends/c/syntax/walk.h"

namespace polyloom::c_frontend {
namespace {

// Growing a run takes quadratic time.
constexpr size_t kLongestRun = 48;

using Judge = absl::FunctionRef<absl::Status(Region&)>;

bool HoldsLoop(const Stmt& stmt) { return AnyStatement(stmt, IsLoop); }

bool Computes(const Stmt& loop) {
  const auto is_element = [](const Expr& part) {
    return part.kind == Expr::Kind::kLoad && part.dtype &&
           part.operands[0].variable == nullptr;
  };
  const auto is_arithmetic = [&](const Expr& part) {
    return part.kind == Expr::Kind::kApply && part.op >= ScalarOp::kNeg &&
           part.op <= ScalarOp::kPow && AnyPart(part, is_element);
  };
  // Nothing is known of a template's.
  return (loop.kind == Stmt::Kind::kFor && loop.expressions.empty()) ||
         AnyPart(loop, [&](const Expr& part) {
           return part.kind == Expr::Kind::kAssign &&
                  part.operands[1].kind != Expr::Kind::kOpaque &&
                  AnyPart(part.operands[1], is_arithmetic);
         });
}

// What the OpenMP directives around a statement mean for it.
struct Surroundings {
  int governed_loops = 0;  // No brace may come between these.
  bool is_in_team = false;
};

class Finder {
 public:
  Finder(const File& file, int64_t least_work, Judge judge)
      : file_(file), least_work_(least_work), judge_(judge) {}

  Findings Find() && {
    FindScops();
    for (const Function& function : file_.functions) {
      const Stmt& body = function.body;
      if (body.problem.empty()) {
        Search(body, body.range.begin, function, {});
        continue;
      }
      Leave(body, body.problem);
      if (AnyStatement(body, [&](const Stmt& stmt) {
            return IsLoop(stmt) && IsWanted(stmt);
          })) {
        Remark(body.location, body.problem);
      }
    }
    return std::move(findings_);
  }

 private:
  void FindScops() {
    const Directive* open = nullptr;
    for (const Directive& directive : file_.directives) {
      if (directive.kind == Directive::Kind::kScop && open == nullptr) {
        open = &directive;
      } else if (directive.kind == Directive::Kind::kEndScop && open) {
        scops_.push_back({open->offset, directive.offset});
        open = nullptr;
      }
    }
    if (open != nullptr) Remark(open->location, "#pragma scop has no endscop");
    has_scops_ = open != nullptr || !scops_.empty();
  }

  bool IsWanted(const Stmt& stmt) const {
    return !has_scops_ || std::ranges::any_of(scops_, [&](TextRange scop) {
      return scop.begin <= stmt.range.begin && stmt.range.end <= scop.end;
    });
  }

  using Directives = absl::Span<const Directive>;

  Directives DirectivesIn(TextRange range) const {
    const Directives all = file_.directives;
    const auto from = [&](size_t offset) {
      return std::ranges::lower_bound(all, offset, {}, &Directive::offset);
    };
    return absl::MakeConstSpan(from(range.begin),
                               from(std::max(range.begin, range.end)));
  }

  bool HasDirective(TextRange range, Directive::Kind kind) const {
    return std::ranges::count(DirectivesIn(range), kind, &Directive::kind) > 0;
  }

  static bool AreOfOpenMp(Directives directives) {
    return std::ranges::count(directives, Directive::Kind::kOpenMp,
                              &Directive::kind) == std::ssize(directives);
  }

  // The directives in `gap`, from the first on that OpenMP would heed.
  Directives InertPragmas(TextRange gap) const {
    if (file_.has_openmp) return {};
    const Directives all = DirectivesIn(gap);
    return absl::MakeConstSpan(
        std::ranges::find(all, Directive::Kind::kOpenMp, &Directive::kind),
        all.end());
  }

  // Why the text of `stmt`, which follows `gap`, cannot be put in braces.
  std::optional<std::string_view> Obstacle(const Stmt& stmt,
                                           TextRange gap) const {
    if (HasDirective(gap, Directive::Kind::kUnknown)) {
      return "it is under a pragma that may start threads";
    }
    if (HasDirective(gap, Directive::Kind::kPragma) ||
        !AreOfOpenMp(InertPragmas(gap))) {
      return "a pragma governs it";
    }
    if (stmt.kind == Stmt::Kind::kDoWhile) return stmt.problem;
    if (!stmt.owns_range) return "it begins or ends inside a macro";
    if (!AreOfOpenMp(DirectivesIn(stmt.range))) {
      return "it holds a preprocessor directive";
    }
    return std::nullopt;
  }

  // Those of the children of `stmt`, which follows `gap`.
  Surroundings Inside(const Stmt& stmt, TextRange gap,
                      Surroundings outer) const {
    int& loops = outer.governed_loops;
    if (stmt.kind == Stmt::Kind::kOpenMp || !file_.has_openmp) {
      for (const Directive& directive : DirectivesIn(gap)) {
        if (directive.kind != Directive::Kind::kOpenMp) continue;
        loops = std::max(loops, directive.loops);
      }
    }
    if (IsLoop(stmt)) {
      loops = std::max(loops - 1, 0);
    } else if (stmt.children.size() > 1) {
      loops = 0;
    }
    outer.is_in_team |=
        stmt.construct.starts_threads || stmt.construct.shares_work;
    return outer;
  }

  // `lead` is where the text before `parent` ends.
  void Search(const Stmt& parent, size_t lead, const Function& function,
              Surroundings around) {
    const Run children = parent.children;
    // Clang wraps a loop in a statement for the pragma before it.
    size_t after =
        parent.kind == Stmt::Kind::kOpaque ? lead : parent.range.begin;
    for (size_t i = 0; i < children.size();) {
      const Stmt& stmt = children[i];
      // A macro can start with a pragma, and go on with the statement.
      const TextRange gap = {after, stmt.range.begin + 1};
      const bool is_block = parent.kind == Stmt::Kind::kBlock;
      const bool is_closed = HasDirective(gap, Directive::Kind::kUnknown) ||
                             (stmt.kind == Stmt::Kind::kOpenMp &&
                              !stmt.construct.may_hold_regions);
      size_t taken = 0;
      if (!IsWanted(stmt)) {
        if (IsLoop(stmt)) {
          Leave(stmt, "it is not between #pragma scop and #pragma endscop");
        }
      } else if (around.governed_loops == 0 &&
                 (HoldsLoop(stmt) || (has_scops_ && is_block))) {
        if (const auto obstacle = Obstacle(stmt, gap)) {
          if (IsLoop(stmt)) Remark(stmt.location, *obstacle);
          if (IsLoop(stmt) || is_closed) Leave(stmt, *obstacle);
        } else {
          taken = Take(children.subspan(i, is_block ? Run::npos : 1), gap,
                       function, around.is_in_team);
        }
      }
      if (taken == 0 && HoldsLoop(stmt) && !is_closed) {
        Search(stmt, after, function, Inside(stmt, gap, around));
      }
      i += std::max<size_t>(taken, 1);
      after = std::max(after, children[i - 1].range.end);
    }
  }

  // The lengths at which a run from the start of `rest` could end.
  std::vector<size_t> Lengths(Run rest) const {
    std::vector<size_t> lengths;
    bool has_loop = false;
    bool declares = false;
    for (size_t i = 0; i < std::min(rest.size(), kLongestRun); ++i) {
      const Stmt& stmt = rest[i];
      if (i > 0) {
        const TextRange gap = {rest[i - 1].range.end, stmt.range.begin};
        if (!AreOfOpenMp(DirectivesIn(gap)) || Obstacle(stmt, gap)) break;
      }
      has_loop |= HoldsLoop(stmt);
      declares |= stmt.kind == Stmt::Kind::kDeclaration;
      // Braces would hide a declaration from the rest of its block.
      if ((has_scops_ ? has_loop : HoldsLoop(stmt)) &&
          (!declares || i + 1 == rest.size())) {
        lengths.push_back(i + 1);
      }
    }
    return lengths;
  }

  // Makes a region of the first statements of `rest`, and returns how many.
  size_t Take(Run rest, TextRange gap, const Function& function,
              bool is_in_team) {
    const std::vector<size_t> lengths = Lengths(rest);
    if (lengths.empty()) return 0;
    size_t taken = lengths.back();
    absl::StatusOr<Region> region = BuildRegion(rest.first(taken), function);
    if (!region.ok()) {
      for (const size_t length : lengths) {
        absl::StatusOr<Region> longer =
            BuildRegion(rest.first(length), function);
        if (region.ok() && !longer.ok()) break;
        region = std::move(longer);
        taken = length;
        if (!region.ok()) break;
      }
    }
    if (!region.ok()) {
      // A later loop may yet do without this statement.
      const std::string reason(region.status().message());
      const bool is_loop =
          IsLoop(rest[0]) || rest[0].kind == Stmt::Kind::kOpenMp;
      if (is_loop || reason.starts_with(rest[0].location.ToString() + ":"))
        Remark(reason);
      if (is_loop) Leave(rest[0], reason);
      return 0;
    }
    if (region->contract.work.Bounds().max <
        std::max<int64_t>(least_work_, 1)) {
      constexpr std::string_view kSmall = "it does too little work";
      if (has_scops_) Remark(region->location, kSmall);
      for (const Stmt& stmt : rest.first(taken)) Leave(stmt, kSmall);
      return taken;
    }
    region->threading.is_in_team = is_in_team;
    if (rest[0].kind == Stmt::Kind::kOpenMp) {
      region->line_of_directive = rest[0].location.line;
    } else if (const Directives pragmas = InertPragmas(gap); !pragmas.empty()) {
      region->range.begin = pragmas[0].offset;
      region->line_of_directive = pragmas[0].location.line;
    }
    const absl::Status verdict = judge_(*region);
    if (verdict.ok()) {
      findings_.regions.push_back(*std::move(region));
      return taken;
    }
    // What each of the program's own threads runs may still gain.
    const bool has_team = !region->threading.shared.empty();
    if (has_team && taken > 1)
      return Take(rest.first(1), gap, function, is_in_team);
    Remark(region->location, verdict.message());
    for (const Stmt& stmt : rest.first(taken)) Leave(stmt, verdict.message());
    return has_team ? 0 : taken;
  }

  // Notes the outermost loops of `stmt`.
  void Leave(const Stmt& stmt, std::string_view reason) {
    if (!IsLoop(stmt)) {
      for (const Stmt& child : stmt.children) Leave(child, reason);
    } else if (stmt.range.begin >= end_of_left_ ||
               findings_.left.back().reason != reason) {
      findings_.left.push_back(
          {stmt.location, std::string(reason), Computes(stmt)});
      end_of_left_ = stmt.range.end;
    }
  }

  void Remark(const SourceLocation& location, std::string_view reason) {
    Remark(absl::StrCat(location.ToString(), ": ", reason));
  }

  // The loops of a nest often fail for one reason.
  void Remark(std::string remark) {
    if (std::ranges::count(findings_.remarks, remark) == 0) {
      findings_.remarks.push_back(std::move(remark));
    }
  }

  const File& file_;
  int64_t least_work_;
  Judge judge_;
  std::vector<TextRange> scops_;
  bool has_scops_ = false;
  Findings findings_;
  size_t end_of_left_ = 0;  // Of the last loop that was left.
};

}  // namespace

Findings FindRegions(const File& file, int64_t least_work, Judge judge) {
  return Finder(file, least_work, judge).Find();
}

}  // namespace polyloom::c_frontend
