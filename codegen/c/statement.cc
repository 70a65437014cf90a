#include "codegen/c/statement.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <variant>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/log/check.h"
#include "absl/log/log.h"
#include "absl/strings/str_cat.h"
#include "codegen/c/index.h"
#include "codegen/c/masks.h"
#include "codegen/c/tasklet.h"
#include "sdfg/masked.h"
#include "sdfg/traverse.h"

namespace polyloom::c {
namespace {

int64_t ConstantOf(const SymInt& value) {
  const std::optional<int64_t> constant = value.AsConstant();
  CHECK(constant.has_value()) << value;
  return *constant;
}

// Vector code runs tasklet by tasklet instead of lane by lane. That changes the
// order in which two tasklets reduce into one element, unless each lane has an
// element of its own.
bool ReordersFloatReduction(const Map& map) {
  const std::string& lane = map.dimensions.back().iterator.name;
  const auto tells_lanes_apart = [&](const SymInt& subscript) {
    return Coefficient(subscript, lane).value_or(0) != 0;
  };
  absl::flat_hash_map<ContainerId, const Indices*> elements;
  bool reorders = false;
  const auto note = [&](const Node& node) {
    const auto* tasklet = node.As<Tasklet>();
    if (tasklet == nullptr || !tasklet->output.reduction ||
        !IsFloat(tasklet->value.dtype())) {
      return;
    }
    const Indices& element = tasklet->output.subscripts;
    const auto [first, is_new] =
        elements.try_emplace(tasklet->output.container, &element);
    reorders |= !is_new && (*first->second != element ||
                            std::ranges::none_of(element, tells_lanes_apart));
  };
  for (const Node& node : map.body) ForEachNode(node, note);
  return reorders;
}

// GCC's vectorizer takes a square root and a conversion to an integer for
// operations that cannot trap, and runs them where their guard is false.
bool MayLoseItsGuard(const Scalar& value, bool is_in_branch) {
  const std::vector<Scalar> parts = PostOrder(value);
  const auto is_at_risk = [](const Scalar& part) {
    return part.op() == ScalarOp::kSqrt ||
           (part.op() == ScalarOp::kCast && IsInteger(part.dtype()) &&
            IsFloat(part.operands()[0].dtype()));
  };
  return std::ranges::any_of(parts, is_at_risk) &&
         (is_in_branch ||
          std::ranges::count(parts, ScalarOp::kSelect, &Scalar::op) > 0);
}

bool HasLet(const Body& body) {
  return std::ranges::any_of(
      body, [](const Node& node) { return node.As<Let>() != nullptr; });
}

}  // namespace

void StatementPrinter::Print(const Node& node) {
  std::visit([&](const auto& content) { this->Visit(content); }, node.content);
}

void StatementPrinter::DeclareLocal(ContainerId id, int64_t copies) {
  const Container& local = function_.sdfg()[id];
  const int64_t size = ConstantOf(Product(local.shape)) * copies;
  out_.Line(function_.prelude().TypeName({local.dtype}), " ",
            function_.NameOf(id), "[", std::max<int64_t>(size, 1),
            "] __attribute__((aligned(64)));");
}

void StatementPrinter::PrintContents(const Map& map, const Lanes& lanes) {
  for (const ContainerId id : map.locals) DeclareLocal(id, lanes.count);
  if (lanes.count == 1) return PrintBody(map.body);
  PrintInLanes(SubstituteInLanes(map.body, bindings_), lanes);
}

void StatementPrinter::DeclareIterators(absl::Span<const Dimension> box,
                                        SymInt number) {
  for (size_t i = box.size(); i-- > 0;) {
    // Nothing runs where an extent is less.
    const SymInt extent = Max(box[i].extent(), 1);
    const SymInt value = Substitute(box[i].begin, bindings_) +
                         (i == 0 ? number : Mod(number, extent));
    DeclareSymbol(function_, box[i].iterator, PrintIndex(function_, value));
    number = FloorDiv(number, extent);
  }
}

void StatementPrinter::PrintInLanes(const Body& body, const Lanes& lanes) {
  for (const Node& node : body) {
    if (const auto* branch = node.As<Branch>()) {
      PrintInLanes(*branch, lanes);
    } else {
      PrintTasklet(function_, *node.As<Tasklet>(), lanes);
    }
  }
}

// Each side runs under its mask.
void StatementPrinter::PrintInLanes(const Branch& branch, const Lanes& lanes) {
  const Typed holds = DeclareCondition(function_, branch.condition, lanes);
  for (const bool truth : {true, false}) {
    const Body& side = truth ? branch.then_body : branch.else_body;
    if (side.empty()) continue;
    const Lanes active = OpenLanes(function_, lanes, branch, holds, truth);
    PrintInLanes(side, active);
    out_.Close();
  }
}

void StatementPrinter::PrintBody(const Body& body) {
  for (const Node& node : body) Print(node);
}

// For a body that gets no block of its own otherwise.
void StatementPrinter::PrintScoped(const Body& body) {
  if (HasLet(body)) out_.Open();
  PrintBody(body);
  if (HasLet(body)) out_.Close();
}

void StatementPrinter::Visit(const Tasklet& tasklet) {
  if (Prelude& prelude = function_.prelude();
      !prelude.is_cuda() && MayLoseItsGuard(tasklet.value, is_guarded_)) {
    out_.Line(KeepScalar(prelude), "();");
  }
  PrintTasklet(function_, Substitute(tasklet, bindings_));
}

void StatementPrinter::Visit(const Loop& loop) {
  Open(loop.iterator, loop.begin, loop.end, loop.step);
  PrintBody(loop.body);
  out_.Close();
}

void StatementPrinter::Visit(const While& loop) {
  out_.Open("while (true)");
  const Code holds =
      PrintScalar(function_, Substitute(loop.condition, bindings_));
  out_.Line("if (", Prefix("!", holds), ") break;");
  PrintBody(loop.body);
  out_.Close();
}

void StatementPrinter::Visit(const Branch& branch) {
  const Scalar condition = Substitute(branch.condition, bindings_);
  if (condition.op() == ScalarOp::kHolds) {
    if (condition.predicate().always()) return PrintScoped(branch.then_body);
    if (condition.predicate().never()) return PrintScoped(branch.else_body);
  }
  const bool was_guarded = is_guarded_;
  is_guarded_ |= condition.op() != ScalarOp::kHolds;
  out_.Open("if (", PrintScalar(function_, condition), ")");
  PrintBody(branch.then_body);
  if (!branch.else_body.empty()) out_.Else();
  PrintBody(branch.else_body);
  is_guarded_ = was_guarded;
  out_.Close();
}

void StatementPrinter::Visit(const Let& let) {
  PrintLet(function_,
           {let.symbol, Substitute(let.least, bindings_),
            Substitute(let.most, bindings_), Substitute(let.value, bindings_)});
}

// In integers, since C allows no pointer beyond its array.
void StatementPrinter::Visit(const Prefetch& prefetch) {
  if (function_.row_steps().contains(prefetch.from.container)) return;
  const Container& container = function_.sdfg()[prefetch.from.container];
  const SymInt element =
      container.Offset(prefetch.from.subscripts) + prefetch.ahead;
  const SymInt byte =
      Substitute(element, bindings_) * ByteSize(container.dtype);
  const bool is_cuda = function_.prelude().is_cuda();
  out_.Line(is_cuda ? "pl_prefetch" : "__builtin_prefetch",
            "((const void*)((uint64_t)",
            function_.NameOf(prefetch.from.container), " + (uint64_t)(",
            PrintWideIndex(function_, byte), is_cuda ? ")));" : ")), 0, 2);");
}

void StatementPrinter::Visit(const LibraryNode& call) {
  LOG(FATAL) << call.op << " has not been expanded";
}

// Prints the dimensions from `level` inwards.
void StatementPrinter::Visit(const Map& map, size_t level) {
  if (level == map.dimensions.size()) return PrintIteration(map, {});
  const auto& [iterator, begin, end, schedule] = map.dimensions[level];
  if (schedule == Schedule::kUnrolled) {
    if (level + 2 == map.dimensions.size() && PrintSquare(map)) return;
    for (int64_t i = 0, count = ConstantOf(end - begin); i < count; ++i) {
      Bind(iterator, begin, i, [&] { Visit(map, level + 1); });
    }
  } else if (schedule == Schedule::kVector && ConstantOf(end - begin) > 1 &&
             !(function_.strict() && ReordersFloatReduction(map))) {
    const int64_t count = ConstantOf(end - begin);
    const Lanes lanes = {MakeIterator(iterator.name, 0, count), count,
                         map.locals};
    Bind(iterator, begin, lanes.lane, [&] { PrintIteration(map, lanes); });
  } else {
    Open(iterator, begin, end, 1);
    Visit(map, level + 1);
    out_.Close();
  }
}

// For the last two dimensions of `map`, if they are a square to be transposed.
bool StatementPrinter::PrintSquare(const Map& map) {
  const Dimension& down = map.dimensions.end()[-2];
  const Dimension& across = map.dimensions.back();
  if (across.schedule != Schedule::kVector || down.begin != 0 ||
      across.begin != 0 || down.end != across.end || !map.locals.empty() ||
      map.body.size() != 1 || map.body[0].As<Tasklet>() == nullptr) {
    return false;
  }
  const int64_t count = ConstantOf(across.end);
  return PrintTransposed(function_,
                         Substitute(*map.body[0].As<Tasklet>(), bindings_),
                         {down.iterator, count}, {across.iterator, count});
}

void StatementPrinter::PrintIteration(const Map& map, const Lanes& lanes) {
  const bool in_own_block =
      !map.dimensions.empty() &&
      map.dimensions.back().schedule != Schedule::kUnrolled && lanes.count == 1;
  const bool needs_block =
      (!map.locals.empty() || HasLet(map.body)) && !in_own_block;
  if (needs_block) out_.Open();
  PrintContents(map, lanes);
  if (needs_block) out_.Close();
}

// Runs `print` with `iterator` standing for `begin + step`.
void StatementPrinter::Bind(const Symbol& iterator, const SymInt& begin,
                            const SymInt& step,
                            absl::FunctionRef<void()> print) {
  const SymInt value = Substitute(begin, bindings_) + step;
  bindings_.emplace(iterator.name, value);
  print();
  bindings_.erase(iterator.name);
}

void StatementPrinter::Open(const Symbol& iterator, const SymInt& begin,
                            const SymInt& end, int64_t step) {
  OpenLoop(function_, {iterator, Substitute(begin, bindings_),
                       Substitute(end, bindings_), step});
}

void DeclareSymbol(Function& function, const Symbol& symbol,
                   const Code& value) {
  const std::string name = function.DeclareIterator(symbol, symbol.range);
  function.out().Line(
      function.prelude().is_cuda() ? "" : "__attribute__((unused)) ", "const ",
      function.TypeOf(symbol), " ", name, " = ", value, ";");
}

void PrintLet(Function& function, const Let& let) {
  DeclareSymbol(function, let.symbol, PrintScalar(function, let.Clamped()));
}

void OpenLoop(Function& function, const Loop& loop) {
  // The variable starts at `begin` even if the loop is empty, and ends one step
  // beyond its range.
  const Interval first = loop.begin.Bounds();
  const Interval next = loop.iterator.range + Interval{loop.step, loop.step};
  const std::string name = function.DeclareIterator(
      loop.iterator,
      {std::min(first.min, next.min), std::max(first.max, next.max)});
  const Code begin = PrintIndex(function, loop.begin);
  const Code end = PrintIndex(function, loop.end);
  function.out().Open(
      "for (", function.TypeOf(loop.iterator), " ", name, " = ", begin, "; ",
      name, loop.step > 0 ? " < " : " > ", end, "; ",
      loop.step == 1 ? "++" + name
                     : absl::StrCat(name, " += ", Integer(loop.step)),
      ")");
}

}  // namespace polyloom::c
