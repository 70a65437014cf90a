#include "passes/polyhedral/generate_loops.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "isl/ast.h"
#include "isl/ast_build.h"
#include "passes/polyhedral/isl_schedule.h"
#include "passes/polyhedral/localize.h"
#include "passes/polyhedral/plan_remarks.h"
#include "passes/polyhedral/specialize.h"
#include "sdfg/masked.h"
#include "sdfg/traverse.h"

namespace polyloom {
namespace {

// isl numbers its own names by a depth that counts the dimensions it inserts,
// as it does to interleave statements that run on different residues. Names
// that it is given stay with their loops.
constexpr char kDepthLetter = 'd';

isl::ast_build WithNamedIterators(const IslContext& isl, isl::ast_build build,
                                  const ScheduleTree& tree) {
  size_t depth = 0;
  for (const Piece& piece : tree.pieces) {
    depth = std::max(depth, piece.loops.size() + piece.points.tuple_dim());
  }
  isl::id_list names(isl.get(), static_cast<int>(depth));
  for (size_t i = 0; i < depth; ++i) {
    names = names.add(isl.Id(kDepthLetter + std::to_string(i)));
  }
  return isl::manage(
      isl_ast_build_set_iterators(build.release(), names.release()));
}

constexpr int64_t kMostLanes = 64;
// Scratch memory whose size is not known cannot be on a thread's stack. It has
// so many copies instead, each for every so many iterations of a parallel loop.
constexpr int64_t kMostSlots = 64;

bool IsVectorLength(int64_t extent) {
  return extent > 1 && std::has_single_bit(static_cast<uint64_t>(extent));
}

bool IsFitFor(Schedule schedule, const Dimension& dimension, const Body& body) {
  const int64_t extent = dimension.extent().AsConstant().value_or(0);
  if (schedule == Schedule::kUnrolled) return extent > 0;
  return schedule != Schedule::kVector ||
         (IsVectorLength(extent) && RunsInLanes(body));
}

// The lanes of the masked vector that a loop of `extent` points needs, if any.
std::optional<int64_t> MaskedLanes(const SymInt& value, const SymInt& extent) {
  const Interval values = value.Bounds();
  const std::optional<int64_t> known = extent.AsConstant();
  if (IsVectorLength(known.value_or(0)) ||
      !Interval{0, kMostLanes - 1}.Contains(values)) {
    return std::nullopt;
  }
  return std::bit_ceil(static_cast<uint64_t>(known.value_or(values.max + 1)));
}

// Joins a map with the one that is its whole body, if their points form a box.
// Threads share only the dimensions of one map, so theirs are joined even where
// the rest is no box.
Map Enclose(const Dimension& dimension, Body body) {
  Map* inner = body.size() == 1 ? body.front().As<Map>() : nullptr;
  if (inner == nullptr) return {{dimension}, std::move(body)};
  const auto has_own_bounds = [&](const Dimension& other) {
    return !Uses(other.begin, dimension.iterator.name) &&
           !Uses(other.end, dimension.iterator.name);
  };
  Dimensions& rest = inner->dimensions;
  if (std::ranges::all_of(rest, has_own_bounds)) {
    rest.insert(rest.begin(), dimension);
    return std::move(*inner);
  }
  Dimensions joined = {dimension};
  while (IsThreaded(dimension.schedule) && IsThreaded(rest.front().schedule) &&
         has_own_bounds(rest.front())) {
    joined.push_back(rest.front());
    rest.erase(rest.begin());
  }
  return {std::move(joined), std::move(body)};
}

class AstReader {
 public:
  AstReader(IslContext& isl, Sdfg& sdfg, absl::Span<const Nest> nests,
            const std::vector<Piece>& pieces,
            std::vector<const ScheduleNode*> marked)
      : isl_(isl),
        sdfg_(sdfg),
        nests_(nests),
        pieces_(pieces),
        marked_(std::move(marked)) {}

  absl::StatusOr<Body> Read(const isl::ast_node& node) {
    Body body;
    if (node.isa<isl::ast_node_block>()) {
      const isl::ast_node_list parts =
          node.as<isl::ast_node_block>().children();
      for (int i = 0; i < static_cast<int>(parts.size()); ++i) {
        ASSIGN_OR_RETURN(Body part, Read(parts.at(i)));
        std::ranges::move(part, std::back_inserter(body));
      }
      return body;
    }
    if (node.isa<isl::ast_node_for>()) {
      return ReadFor(node.as<isl::ast_node_for>());
    }
    if (node.isa<isl::ast_node_if>())
      return ReadIf(node.as<isl::ast_node_if>());
    if (node.isa<isl::ast_node_user>()) {
      return ReadCall(
          node.as<isl::ast_node_user>().expr().as<isl::ast_expr_op>());
    }
    const auto mark = node.as<isl::ast_node_mark>();
    const ScheduleNode* scope = marked_[NumberIn(mark.id())];
    ASSIGN_OR_RETURN(body, Read(mark.node()));
    const std::vector<Scope> too_large = Localize(sdfg_, scope->scopes, body);
    for (const Scope& left : too_large) {
      if (sdfg_[left.container].role != Role::kLocal) continue;
      return Unsupported(sdfg_[left.container].name, " cannot be local");
    }
    Reuse(too_large, body);
    return body;
  }

  const GeneratedLoops& generated() const { return generated_; }

 private:
  // Lets the runs of `body` share their memory, as far as they run in turn.
  void Reuse(absl::Span<const Scope> scopes, Body& body) {
    const auto threaded = std::ranges::find_if(open_, &OpenLoop::is_threaded);
    if (threaded == open_.end()) {
      if (!Shrink(sdfg_, scopes, body)) return;
      for (OpenLoop& loop : open_) loop.is_ordered = true;
      return;
    }
    // A slot's count goes into a shape, where not every symbol may stand.
    const Dimension slots = threaded->slots.value_or(MakeDimension(
        UnusedName("slot"), Min(Max(threaded->extent, 0), kMostSlots)));
    const auto is_in_shapes = [&](const Symbol& symbol) {
      return std::ranges::all_of(scopes, [&](const Scope& scope) {
        return std::ranges::any_of(
            sdfg_[scope.container].shape,
            [&](const SymInt& size) { return Uses(size, symbol.name); });
      });
    };
    if (threaded->is_ordered ||
        std::ranges::count_if(open_, &OpenLoop::is_threaded) > 1 ||
        !std::ranges::all_of(SymbolsOf(slots.end), is_in_shapes) ||
        !Shrink(sdfg_, scopes, body, {slots})) {
      return;
    }
    threaded->slots = slots;
    for (OpenLoop& loop : open_) loop.is_ordered |= &loop != &*threaded;
  }

  // The first statement inside `node`, which tells its place in the plan.
  const Piece& FirstPiece(const isl::ast_node& node) const {
    if (node.isa<isl::ast_node_block>()) {
      return FirstPiece(node.as<isl::ast_node_block>().children().at(0));
    }
    if (node.isa<isl::ast_node_for>()) {
      return FirstPiece(node.as<isl::ast_node_for>().body());
    }
    if (node.isa<isl::ast_node_if>()) {
      return FirstPiece(node.as<isl::ast_node_if>().then_node());
    }
    if (node.isa<isl::ast_node_mark>()) {
      return FirstPiece(node.as<isl::ast_node_mark>().node());
    }
    return PieceOf(node.as<isl::ast_node_user>().expr().as<isl::ast_expr_op>());
  }

  const Piece& PieceOf(const isl::ast_expr_op& call) const {
    return pieces_[NumberIn(call.arg(0).as<isl::ast_expr_id>().id())];
  }

  std::string UnusedName(const std::string& stem) const {
    const std::string name = polyloom::UnusedName(sdfg_, stem);
    return std::ranges::count(open_, name, &OpenLoop::name) > 0
               ? UnusedName(name + "_")
               : name;
  }

  absl::StatusOr<Body> ReadFor(const isl::ast_node_for& loop) {
    const isl::id id = loop.iterator().as<isl::ast_expr_id>().id();
    ASSIGN_OR_RETURN(const SymInt begin, ReadInteger(loop.init()));
    if (loop.is_degenerate()) {
      iterators_[id.name()] = begin;
      return Read(loop.body());
    }
    const auto condition = loop.cond().as<isl::ast_expr_op>();
    ASSIGN_OR_RETURN(const SymInt bound, ReadInteger(condition.arg(1)));
    const SymInt end = bound + (condition.isa<isl::ast_expr_op_le>() ? 1 : 0);
    const int64_t step = ToInt(loop.inc().as<isl::ast_expr_int>().val());

    // isl adds loops of its own where the plan leaves points unordered.
    const Piece& piece = FirstPiece(loop);
    const bool is_inserted = id.name().front() != kDepthLetter;
    const size_t depth = is_inserted ? piece.loops.size() : NumberIn(id);
    const bool is_planned = depth < piece.loops.size();
    const PlannedLoop planned =
        is_planned ? *piece.loops[depth] : PlannedLoop{"i"};

    // Counting from zero turns a step into one, and gives a lane the tight
    // range that lets subscripts simplify. Elsewhere it would only copy `begin`
    // into all of them.
    const bool counts_from_zero = step != 1 ||
                                  planned.schedule == Schedule::kVector ||
                                  planned.schedule == Schedule::kUnrolled;
    const std::string name = UnusedName(planned.name);
    const SymInt extent = CeilDiv(end - begin, step);
    const std::optional<int64_t> lanes =
        planned.schedule == Schedule::kVector
            ? MaskedLanes(planned.ValueFor(piece.nest), extent)
            : std::nullopt;
    Dimension dimension =
        counts_from_zero
            ? MakeDimension(name, lanes ? *lanes : extent)
            : Dimension{MakeIterator(name, begin, end), begin, end};
    iterators_[id.name()] = counts_from_zero ? begin + dimension.iterator * step
                                             : dimension.iterator;
    open_.push_back(
        {dimension.iterator.name, IsThreaded(planned.schedule),
         is_inserted || (is_planned && piece.loop_is_ordered[depth]),
         dimension.extent()});
    generated_.Open(dimension, planned);
    ASSIGN_OR_RETURN(Body body, Read(loop.body()));
    // A target shares a map among threads only if no other map surrounds it.
    const bool is_ordered =
        open_.back().is_ordered ||
        (!open_.back().is_threaded && std::ranges::any_of(body, UsesThreads));
    std::optional<Dimension> slots = open_.back().slots;
    open_.pop_back();

    const SourceLocation& location = nests_[piece.nest].location;
    if (lanes) {
      body = {{Branch{Scalar::Holds(Less(dimension.iterator, extent)),
                      std::move(body)},
               location}};
    }
    if (!is_ordered && IsFitFor(planned.schedule, dimension, body)) {
      dimension.schedule = planned.schedule;
    }
    generated_.Close(dimension.schedule);
    if (slots) {
      slots->schedule = dimension.schedule;
      Loop turns = {dimension.iterator, dimension.begin + slots->iterator,
                    dimension.end, kMostSlots, std::move(body)};
      return Body{{Map{{*slots}, {{std::move(turns), location}}}, location}};
    }
    if (is_ordered) {
      return Body{{Loop{dimension.iterator, dimension.begin, dimension.end, 1,
                        std::move(body)},
                   location}};
    }
    return Body{{Enclose(dimension, std::move(body)), location}};
  }

  absl::StatusOr<Body> ReadIf(const isl::ast_node_if& node) {
    ASSIGN_OR_RETURN(Scalar condition, ReadCondition(node.cond()));
    Branch branch{std::move(condition)};
    ASSIGN_OR_RETURN(branch.then_body, Read(node.then_node()));
    if (node.has_else_node()) {
      ASSIGN_OR_RETURN(branch.else_body, Read(node.else_node()));
    }
    return Body{{std::move(branch), nests_[FirstPiece(node).nest].location}};
  }

  absl::StatusOr<Body> ReadCall(const isl::ast_expr_op& call) {
    const Piece& piece = PieceOf(call);
    generated_.Run(piece);
    Bindings point;
    if (piece.kernel) {
      for (int i = 0; i < std::ssize(piece.loops); ++i) {
        ASSIGN_OR_RETURN(const SymInt value, ReadInteger(call.arg(i + 1)));
        point[KernelVariable(piece.loops[i]->name)] = value;
        if (const Symbol* fixed =
                piece.loops[i]->ValueFor(piece.nest).AsSymbol()) {
          point[fixed->name] = value;
        }
      }
      return piece.kernel(point);
    }
    const Nest nest = Specialize(isl_, nests_[piece.nest], piece.points);
    for (int i = 0; i < std::ssize(nest.dimensions); ++i) {
      ASSIGN_OR_RETURN(point[nest.dimensions[i].iterator.name],
                       ReadInteger(call.arg(i + 1)));
    }
    Body run = {{Substitute(nest.tasklet, point), nest.location}};
    if (!nest.condition) return run;
    return Body{{Branch{Substitute(*nest.condition, point), std::move(run)},
                 nest.location}};
  }

  absl::StatusOr<SymInt> ReadInteger(const isl::ast_expr& expression) const {
    if (expression.isa<isl::ast_expr_int>()) {
      return ToInt(expression.as<isl::ast_expr_int>().val());
    }
    if (expression.isa<isl::ast_expr_id>()) {
      const std::string name = expression.as<isl::ast_expr_id>().id().name();
      const auto found = iterators_.find(name);
      return found == iterators_.end() ? isl_.Parameter(name) : found->second;
    }
    const auto operation = expression.as<isl::ast_expr_op>();
    const isl_ast_expr_op_type type = isl_ast_expr_op_get_type(operation.get());
    ASSIGN_OR_RETURN(SymInt result, ReadInteger(operation.arg(0)));
    if (type == isl_ast_expr_op_minus) return -result;
    for (int i = 1; i < static_cast<int>(operation.n_arg()); ++i) {
      ASSIGN_OR_RETURN(const SymInt next, ReadInteger(operation.arg(i)));
      ASSIGN_OR_RETURN(result, Combine(type, result, next));
    }
    return result;
  }

  static absl::StatusOr<SymInt> Combine(isl_ast_expr_op_type type,
                                        const SymInt& a, const SymInt& b) {
    switch (type) {
      case isl_ast_expr_op_add:
        return a + b;
      case isl_ast_expr_op_sub:
        return a - b;
      case isl_ast_expr_op_mul:
        return a * b;
      case isl_ast_expr_op_min:
        return Min(a, b);
      case isl_ast_expr_op_max:
        return Max(a, b);
      case isl_ast_expr_op_div:
      case isl_ast_expr_op_fdiv_q:
      case isl_ast_expr_op_pdiv_q:
        return FloorDiv(a, b);
      case isl_ast_expr_op_pdiv_r:
      case isl_ast_expr_op_zdiv_r:  // Only ever compared with zero.
        return Mod(a, b);
      default:
        return Unsupported("isl generated a conditional index");
    }
  }

  absl::StatusOr<Scalar> ReadCondition(const isl::ast_expr& expression) const {
    if (expression.isa<isl::ast_expr_int>()) {
      ASSIGN_OR_RETURN(const SymInt truth, ReadInteger(expression));
      return Scalar::Holds(Less(0, truth));
    }
    const auto operation = expression.as<isl::ast_expr_op>();
    const isl_ast_expr_op_type type = isl_ast_expr_op_get_type(operation.get());
    const bool is_and =
        type == isl_ast_expr_op_and || type == isl_ast_expr_op_and_then;
    if (is_and || type == isl_ast_expr_op_or ||
        type == isl_ast_expr_op_or_else) {
      ASSIGN_OR_RETURN(const Scalar a, ReadCondition(operation.arg(0)));
      ASSIGN_OR_RETURN(const Scalar b, ReadCondition(operation.arg(1)));
      return Scalar::Apply(is_and ? ScalarOp::kAnd : ScalarOp::kOr, {a, b});
    }
    ASSIGN_OR_RETURN(const SymInt a, ReadInteger(operation.arg(0)));
    ASSIGN_OR_RETURN(const SymInt b, ReadInteger(operation.arg(1)));
    switch (type) {
      case isl_ast_expr_op_eq:
        return Scalar::Holds(LessEqual(a, b) && LessEqual(b, a));
      case isl_ast_expr_op_le:
        return Scalar::Holds(LessEqual(a, b));
      case isl_ast_expr_op_lt:
        return Scalar::Holds(Less(a, b));
      case isl_ast_expr_op_ge:
        return Scalar::Holds(LessEqual(b, a));
      case isl_ast_expr_op_gt:
        return Scalar::Holds(Less(b, a));
      default:
        return Unsupported("isl generated an unknown kind of condition");
    }
  }

  IslContext& isl_;
  Sdfg& sdfg_;
  absl::Span<const Nest> nests_;
  const std::vector<Piece>& pieces_;
  std::vector<const ScheduleNode*> marked_;
  Bindings iterators_;  // By isl's names.
  struct OpenLoop {
    std::string name;
    bool is_threaded;
    bool is_ordered;
    SymInt extent;
    std::optional<Dimension> slots;
  };
  std::vector<OpenLoop> open_;
  GeneratedLoops generated_;
};

}  // namespace

absl::StatusOr<Body> GenerateLoops(IslContext& isl, Sdfg& sdfg,
                                   absl::Span<const Nest> nests,
                                   const ScheduleTree& tree,
                                   const Remarks& remarks) {
  if (tree.pieces.empty()) return Body{};
  const IslSchedule schedule = ToIslSchedule(isl, tree);
  ASSIGN_OR_RETURN(
      const isl::ast_node ast,
      BuildAst(
          WithNamedIterators(
              isl, isl::ast_build::from_context(isl.ParameterRanges()), tree),
          schedule, tree));
  AstReader reader(isl, sdfg, nests, tree.pieces, schedule.marked);
  const size_t mark = remarks.Mark();
  ASSIGN_OR_RETURN(Body body, reader.Read(ast));
  // Kernels know only what they do in one call.
  for (Remark& remark : remarks.TakeSince(mark)) {
    remark.runs = 0;
    remarks.Add(std::move(remark));
  }
  if (remarks.wants_all()) reader.generated().Report(nests, remarks);
  return body;
}

}  // namespace polyloom
