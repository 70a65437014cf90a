#include "sdfg/interpreter/execute.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "sdfg/interpreter/tape.h"
#include "sdfg/support/status.h"
#include "sdfg/traverse.h"
#include "sdfg/words.h"

namespace polyloom {
namespace {

absl::Status Located(const SourceLocation& location,
                     const absl::Status& status) {
  const std::string place = location.ToString();
  return place.empty() ? status : At(absl::Utf8SafeCEscape(place), status);
}

class Translator {
 public:
  Translator(const Sdfg& sdfg, const Bindings& symbols, const Memory& memory,
             Tape& tape)
      : sdfg_(sdfg), memory_(memory), tape_(tape) {
    for (const auto& [name, value] : symbols) symbols_[name] = Index(value);
  }

  // Once it is raised, no while goes on.
  void Watch(ContainerId fault) { faults_.push_back(fault); }

  void Emit(const Node& node) {
    const SourceLocation* outer = std::exchange(location_, &node.location);
    std::visit([&](const auto& content) { Emit(content); }, node.content);
    location_ = outer;
  }

  // Stores the value of `root` in `result`, which has rank 0.
  void Emit(const Scalar& root, const Array& result) {
    const Register one = tape_.Constant(1);
    const Register zero = tape_.Constant(0);
    tape_.Effect(Handlers::Store(root.dtype()),
                 {Start(result), zero, one, zero, one, Evaluate(root)});
  }

 private:
  // An element in memory, and how to refuse it.
  struct Place {
    Operands operands;  // Of a load.
    Tape::Error out_of_bounds;
  };

  void Emit(const Body& body) {
    for (const Node& node : body) Emit(node);
  }

  void Emit(const Tasklet& tasklet) {
    const DType dtype = tasklet.value.dtype();
    Register value = Evaluate(tasklet.value);
    Place place = Locate(tasklet.output);
    if (const auto& combiner = tasklet.output.reduction) {
      value = tape_.Pure(Handlers::Of(OpOf(*combiner, dtype), dtype),
                         {Load(place, dtype), value});
    }
    place.operands.back() = value;
    tape_.Effect(Handlers::Store(dtype), place.operands, place.out_of_bounds);
  }

  void Emit(const Map& map, size_t depth = 0) {
    if (depth < map.dimensions.size()) {
      const Dimension& dimension = map.dimensions[depth];
      Iterate(dimension.iterator, dimension.begin, dimension.end, 1,
              [&] { Emit(map, depth + 1); });
      return;
    }
    for (const ContainerId local : map.locals) {
      const auto found = memory_.find(local);
      if (found == memory_.end()) continue;
      const Array& array = found->second;
      tape_.Effect(Handlers::kFill,
                   {Start(array), tape_.Constant(PoisonByte(array.dtype())),
                    tape_.Constant(array.bytes().size())});
    }
    Emit(map.body);
  }

  void Emit(const Loop& loop) {
    Iterate(loop.iterator, loop.begin, loop.end, loop.step,
            [&] { Emit(loop.body); });
  }

  void Emit(const While& loop) {
    Scalar goes_on = loop.condition;
    for (const ContainerId fault : faults_) {
      const Scalar is_raised = Scalar::Read({fault}, DType::kBool);
      goes_on = Select(is_raised, LiteralLike(is_raised, 0), goes_on);
    }
    tape_.While([&] { return Evaluate(goes_on); }, [&] { Emit(loop.body); });
  }

  void Emit(const Branch& branch) {
    tape_.If(
        Evaluate(branch.condition), [&] { Emit(branch.then_body); },
        [&] { Emit(branch.else_body); });
  }

  void Emit(const Let& let) {
    symbols_[let.symbol.name] = Evaluate(let.Clamped());
  }

  static void Emit(const Barrier& /*barrier*/) {}
  static void Emit(const Sync& /*sync*/) {}
  static void Emit(const Prefetch& /*prefetch*/) {}

  static void Emit(const LibraryNode& call) {
    LOG(FATAL) << call.op << " was not expanded";
  }

  void Iterate(const Symbol& iterator, const SymInt& begin, const SymInt& end,
               int64_t step, absl::FunctionRef<void()> body) {
    const Symbol taken = step > 0 ? MakeIterator("", begin, end)
                                  : MakeIterator("", end + 1, begin + 1);
    tape_.For(Index(begin), Index(end), step, [&](Register value) {
      symbols_[iterator.name] = value;
      if (!iterator.range.Contains(taken.range) || iterator.divisor != 1) {
        RequireAllowed(iterator, value);
      }
      body();
    });
  }

  // Expressions were simplified on the promise that the symbol makes.
  void RequireAllowed(const Symbol& iterator, Register value) {
    const Register in_range =
        And(Int(ScalarOp::kLe, tape_.Constant(iterator.range.min), value),
            Int(ScalarOp::kLe, value, tape_.Constant(iterator.range.max)));
    const Register rest =
        tape_.Pure(Handlers::kMod, {value, tape_.Constant(iterator.divisor)});
    tape_.Effect(
        Handlers::kRequire,
        {And(in_range, Int(ScalarOp::kEq, rest, tape_.Constant(0)))},
        [&iterator, value, location = location_](const auto& registers) {
          return Located(
              *location,
              Invalid("iterator ", iterator.name, " takes the value ",
                      static_cast<int64_t>(registers[value]),
                      ", which its range or divisor excludes"));
        });
  }

  Register Evaluate(const Scalar& value) {
    const Scalar root = Rewrite(value, SpelledOut);
    absl::flat_hash_map<const void*, Register> values;
    for (const Scalar& node : PostOrder(root)) {
      Operands operands{};
      std::ranges::transform(
          node.operands(), operands.begin(),
          [&](const Scalar& operand) { return values.at(operand.identity()); });
      values[node.identity()] = Evaluate(node, operands);
    }
    return values.at(root.identity());
  }

  Register Evaluate(const Scalar& node, const Operands& operands) {
    switch (node.op()) {
      case ScalarOp::kLiteral:
        return tape_.Constant(ToWord(node.literal()));
      case ScalarOp::kIndex:
        return Index(node.index());
      case ScalarOp::kHolds:
        return Holds(node.predicate());
      case ScalarOp::kRead:
        return Load(Locate(node.memlet()), node.dtype());
      case ScalarOp::kCast:
        return tape_.Pure(
            Handlers::Cast(node.operands()[0].dtype(), node.dtype()), operands);
      default:
        return tape_.Pure(
            Handlers::Of(node.op(), node.operands().back().dtype()), operands);
    }
  }

  Register Load(const Place& place, DType dtype) {
    return tape_.Effect(Handlers::Load(dtype), place.operands,
                        place.out_of_bounds);
  }

  Place Locate(const Memlet& memlet) {
    const Array& array = memory_.at(memlet.container);
    std::vector<Register> subscripts(memlet.subscripts.size());
    std::vector<Operands> steps;
    Word stride = ByteSize(array.dtype());
    for (size_t axis = subscripts.size(); axis-- > 0;) {
      subscripts[axis] = Index(memlet.subscripts[axis]);
      steps.push_back({0, subscripts[axis], tape_.Constant(array.shape()[axis]),
                       tape_.Constant(stride)});
      stride *= array.shape()[axis];
    }
    const auto out_of_bounds = [&container = sdfg_[memlet.container], &array,
                                subscripts, location = location_](
                                   const std::vector<Word>& registers) {
      const auto print = [&](std::string* out, Register subscript) {
        absl::StrAppend(out, static_cast<int64_t>(registers[subscript]));
      };
      return Located(*location,
                     Invalid(absl::Utf8SafeCEscape(container.name), "[",
                             absl::StrJoin(subscripts, ", ", print),
                             "] is out of bounds of a ", array.TypeString()));
    };
    // The access itself takes the last step, which saves an instruction.
    if (steps.empty()) steps.push_back({0, 0, tape_.Constant(1)});
    SortByDepth(steps);
    Operands access = steps.back();
    steps.pop_back();
    access[0] = Chain(Handlers::kSubscript, Start(array), std::move(steps));
    access[4] = Holds(memlet.predicate);
    return {access, out_of_bounds};
  }

  Register Start(const Array& array) {
    return tape_.Constant(reinterpret_cast<Word>(array.bytes().data()));
  }

  // Puts those first whose second operand changes least often, so that they
  // leave the inner loops.
  void SortByDepth(std::vector<Operands>& steps) const {
    std::ranges::stable_sort(
        steps, {}, [&](const Operands& step) { return tape_.Depth(step[1]); });
  }

  // Passes `value` through `steps`, in any order, as their first operand.
  Register Chain(Handler handler, Register value, std::vector<Operands> steps) {
    SortByDepth(steps);
    for (Operands& step : steps) {
      step[0] = value;
      value = tape_.Pure(handler, step);
    }
    return value;
  }

  Register Holds(const Predicate& predicate) {
    std::vector<Operands> steps;
    for (const SymInt& condition : predicate.conditions()) {
      steps.push_back(
          {0, Int(ScalarOp::kLe, tape_.Constant(0), Index(condition))});
    }
    return Chain(Handlers::Of(ScalarOp::kAnd, DType::kBool), tape_.Constant(1),
                 std::move(steps));
  }

  Register Index(const SymInt& value) {
    std::vector<Operands> steps;
    for (const Term& term : value.terms()) {
      Register product = Index(*term.factors.front());
      for (size_t i = 1; i < term.factors.size(); ++i) {
        product = Int(ScalarOp::kMul, product, Index(*term.factors[i]));
      }
      if (value.terms().size() == 1 && term.coefficient == 1 &&
          value.constant_term() == 0) {
        return product;
      }
      steps.push_back({0, product, tape_.Constant(term.coefficient)});
    }
    return Chain(Handlers::kAddProduct, tape_.Constant(value.constant_term()),
                 std::move(steps));
  }

  Register Index(const Atom& atom) {
    using enum Atom::Kind;
    if (atom.kind == kSymbol) return symbols_.at(atom.symbol.name);
    const Register a = Index(atom.lhs);
    const Register b = Index(atom.rhs);
    if (atom.kind == kFloorDiv) return tape_.Pure(Handlers::kFloorDiv, {a, b});
    if (atom.kind == kMod) return tape_.Pure(Handlers::kMod, {a, b});
    return Int(atom.kind == kMin ? ScalarOp::kMin : ScalarOp::kMax, a, b);
  }

  Register Int(ScalarOp op, Register a, Register b) {
    return tape_.Pure(Handlers::Of(op, DType::kInt64), {a, b});
  }
  Register And(Register a, Register b) {
    return tape_.Pure(Handlers::Of(ScalarOp::kAnd, DType::kBool), {a, b});
  }

  const Sdfg& sdfg_;
  const Memory& memory_;
  Tape& tape_;
  std::vector<ContainerId> faults_;
  absl::flat_hash_map<std::string, Register> symbols_;
  const SourceLocation nowhere_;
  const SourceLocation* location_ = &nowhere_;
};

}  // namespace

absl::Status Execute(const Sdfg& sdfg, const Node& node,
                     const Bindings& symbols, Memory& memory) {
  Tape tape;
  Translator translator(sdfg, symbols, memory, tape);
  for (const ContainerId id : ContainersOf(node, Access::kWrite)) {
    // The tape writes through bare addresses, so nothing else may share them.
    memory.at(id).mutable_bytes();
    if (sdfg[id].role == Role::kFault) translator.Watch(id);
  }
  translator.Emit(node);
  return std::move(tape).Run();
}

absl::StatusOr<Literal> Evaluate(const Sdfg& sdfg, const Scalar& value,
                                 const Bindings& symbols,
                                 const Memory& memory) {
  const Array result(value.dtype(), {});
  Tape tape;
  Translator translator(sdfg, symbols, memory, tape);
  translator.Emit(value, result);
  RETURN_IF_ERROR(std::move(tape).Run());
  return result.At(0);
}

}  // namespace polyloom
