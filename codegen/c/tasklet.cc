#include "codegen/c/tasklet.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "codegen/c/index.h"
#include "codegen/c/masks.h"
#include "codegen/c/operations.h"
#include "codegen/c/transpose.h"
#include "sdfg/masked.h"
#include "sdfg/words.h"

namespace polyloom::c {
namespace {

using enum ScalarOp;

// A longer operand gets a name. That keeps lines readable, and deep expressions
// within compilers' limits on nesting.
constexpr size_t kLongestOperand = 60;
// In bytes, for a streamed container whose size varies.
constexpr int64_t kLeastStreamed = 16 << 20;
constexpr int64_t kMostLanesOneByOne = 3;
constexpr int64_t kPointerBytes = 8;

// A memlet, with its predicate split by whether it depends on the lane.
struct Place {
  ContainerId container;
  DType dtype;
  SymInt offset;
  Predicate uniform;
  Predicate varying;
  int64_t width = 1;  // The elements in one value of `dtype`.
  // The pointers that lead to the row in which `offset` counts, if any do.
  Indices row;
};

using Mask = std::optional<Typed>;

// Whether compilers may compute a power by products and a root.
bool IsProduct(const Scalar& power) {
  const Scalar& exponent = power.operands()[1];
  return exponent.op() == kLiteral &&
         std::remainder(exponent.literal().AsDouble(), 0.5) == 0;
}

// An extreme that passes over NaN takes one comparison, and not three.
void SpellOutExtremeOfNumbers(Tasklet& tasklet) {
  const Combiner combiner = *tasklet.output.reduction;
  const Scalar value = tasklet.value;
  if ((combiner != Combiner::kMin && combiner != Combiner::kMax) ||
      value.op() != kSelect || !IsFloat(value.dtype())) {
    return;
  }
  const Scalar& term = value.operands()[1];
  if (value != Select(Scalar::Apply(kEq, {term, term}), term,
                      Scalar::Of(Identity(combiner, term.dtype())))) {
    return;
  }
  tasklet.output.reduction.reset();
  const Scalar old = Scalar::Read(tasklet.output, term.dtype());
  const bool is_min = combiner == Combiner::kMin;
  tasklet.value =
      Select(Scalar::Apply(kLt, {is_min ? term : old, is_min ? old : term}),
             term, old);
}

class TaskletPrinter {
 public:
  TaskletPrinter(Function& function, const Lanes& lanes)
      : function_(function), lanes_(lanes), operations_(function.prelude()) {}

  void Print(Tasklet tasklet) {
    const Place place = Locate(tasklet.output);
    if (tasklet.output.reduction && Stride(place.offset) == 1) {
      SpellOutExtremeOfNumbers(tasklet);
    }
    // A reduction's own operation has to be masked too, or is part of a dot
    // product's instruction.
    if (Memlet& output = tasklet.output;
        output.reduction && (lanes_.mask || IsDot(tasklet.value.op())) &&
        Stride(place.offset) == 1) {
      const ScalarOp op = OpOf(*output.reduction, place.dtype);
      output.reduction.reset();
      tasklet.value =
          Scalar::Apply(op, {Scalar::Read(output, place.dtype), tasklet.value});
    }
    If(place.uniform, [&] {
      Write(place, tasklet.output.reduction, Evaluate(tasklet.value));
    });
  }

  void Print(const Memlet& output, const Typed& value) {
    const Place place = Locate(output);
    If(place.uniform, [&] { Write(place, output.reduction, value); });
  }

  Typed Evaluate(const Scalar& value) {
    // The elements of locals that lanes own are no neighbours, nor are rows
    // that lie apart.
    const Scalar root = function_.prelude().is_cuda() ||
                                !lanes_.locals.empty() ||
                                !function_.row_steps().empty()
                            ? Rewrite(value, SpelledOut)
                            : WithWideReads(function_.sdfg(), value);
    // It stands for the mask, which is no expression of the graph.
    const Scalar mask = Scalar::Holds(Predicate());
    const Scalar masked = lanes_.mask ? Masked(mask, root) : root;
    const std::vector<Scalar> nodes = PostOrder(masked);
    absl::flat_hash_map<const void*, int> uses;
    absl::flat_hash_map<const void*, Typed> values;
    for (const Scalar& node : nodes) {
      if (const std::optional<Typed> index = NarrowIndex(node)) {
        values.emplace(node.identity(), *index);
        continue;
      }
      for (const Scalar& operand : node.operands()) ++uses[operand.identity()];
    }
    if (lanes_.mask) values.emplace(mask.identity(), *lanes_.mask);
    for (const Scalar& node : nodes) {
      if (values.contains(node.identity())) continue;
      if (node.op() == kAdd && IsDot(node.operands()[1].op())) {
        const Scalar& dot = node.operands()[1];
        values.emplace(node.identity(),
                       operations_.AddDot(
                           dot.op(), values.at(node.operands()[0].identity()),
                           values.at(dot.operands()[0].identity()),
                           values.at(dot.operands()[1].identity())));
        continue;
      }
      std::vector<Typed> operands;
      for (const Scalar& operand : node.operands()) {
        const Typed& part = values.at(operand.identity());
        // C contracts a multiply-add only within one expression.
        const bool contracts =
            operand.op() == kMul &&
            (node.op() == kAdd || node.op() == kSub || node.op() == kNeg);
        const bool is_long = part.code.text.size() > kLongestOperand;
        operands.push_back(
            is_long && !contracts && !IsDot(node.op()) ? Declare(part) : part);
      }
      const Typed result = Evaluate(node, std::move(operands));
      const bool is_shared = uses[node.identity()] > 1 && node.op() != kLiteral;
      values.emplace(node.identity(), is_shared ? Declare(result) : result);
    }
    return values.at(masked.identity());
  }

  // Whether `body` is cheap, and safe, even with a mask that is empty.
  bool IsLight(const Body& body) const {
    const auto is_light = [&](const Scalar& part) {
      if (part.op() != kRead) return part.op() < kDiv || part.op() >= kNot;
      const Memlet& read = part.memlet();
      return read.subscripts.empty() ||
             std::ranges::count(lanes_.loaded, read) > 0 ||
             IsPlainVector(Locate(read));
    };
    return std::ranges::all_of(body, [&](const Node& node) {
      const auto* tasklet = node.As<Tasklet>();
      return tasklet != nullptr && IsPlainVector(Locate(tasklet->output)) &&
             std::ranges::all_of(PostOrder(tasklet->value), is_light);
    });
  }

  bool IsPlainVector(const Place& place) const {
    return place.row.empty() && Stride(place.offset) == 1;
  }

  // Whether each read of `value` is one vector in memory, or one element.
  bool IsContiguous(const Scalar& value) const {
    return std::ranges::all_of(
        PostOrder(WithWideReads(function_.sdfg(), value)),
        [&](const Scalar& part) {
          return part.op() != kRead || IsContiguous(Locate(part));
        });
  }
  bool IsContiguous(const Memlet& memlet) const {
    return IsContiguous(Locate(memlet));
  }
  bool IsContiguous(const Place& place) const {
    const std::optional<int64_t> stride = Step(place);
    return stride == 0 || stride == 1;
  }

  Typed Declare(const Typed& value) {
    const std::string name = function_.NewTemporary();
    function_.out().Line("const ", function_.prelude().TypeName(value.type),
                         " ", name, " = ", value.code, ";");
    return {{name}, value.type};
  }

 private:
  Typed Evaluate(const Scalar& node, std::vector<Typed> operands) {
    switch (node.op()) {
      case kLiteral:
        return operations_.Number(node.literal());
      case kIndex:
        return Index(node.index());
      case kHolds:
        return Holds(node.predicate());
      case kRead:
        return Read(Locate(node), MaskOfRead(node.memlet()));
      case kCast:
        if (operands[0].type.dtype == node.dtype())
          return operations_.Rounded(operands[0]);
        return operations_.Cast(operands[0], node.dtype());
      case kBitcast:
        return operations_.Bitcast(operands[0], node.dtype());
      case kPow:
        // GCC's vectorizer would take that power for a root, which it is not at
        // -0 and at -infinity.
        if (node.operands()[1] == LiteralLike(node, 0.5)) {
          operands[1] = operations_.Rounded(operands[1]);
        }
        return function_.strict() || IsProduct(node)
                   ? Power(operands[0], operands[1])
                   : operations_.Apply(kPow, std::move(operands));
      default:
        return operations_.Apply(node.op(), std::move(operands));
    }
  }

  // Each call has to show a literal operand, since compilers then compute in
  // another way, as pow(x, 2) by a product.
  Typed Power(const Typed& base, const Typed& exponent) {
    if (base.is_number == exponent.is_number ||
        (!base.type.is_vector() && !exponent.type.is_vector())) {
      return operations_.Apply(kPow, {base, exponent});
    }
    const Typed a = base.is_number ? base : Declare(base);
    const Typed b = exponent.is_number ? exponent : Declare(exponent);
    return Gather([&](int64_t lane) {
      return operations_.Apply(
          kPow, {operations_.Lane(a, lane), operations_.Lane(b, lane)});
    });
  }

  Typed Index(const SymInt& index) {
    if (const std::optional<int64_t> constant = index.AsConstant()) {
      return PrintLiteral(Literal::Int(DType::kInt64, *constant));
    }
    if (!Varies(index))
      return {PrintWideIndex(function_, index), {DType::kInt64}};
    const SymInt first = Stride(index) ? AtLane(index, 0) : 0;
    const Typed steps = Gather([&](int64_t lane) -> Typed {
      return {PrintIndex(function_, AtLane(index, lane) - first),
              {DType::kInt64}};
    });
    return first == 0 ? steps : operations_.Apply(kAdd, {Index(first), steps});
  }

  // The cast of an index to 32 bits, without lanes of 64 on the way.
  std::optional<Typed> NarrowIndex(const Scalar& node) {
    if (node.op() != kCast || node.operands()[0].op() != kIndex ||
        !IsInteger(node.dtype()) || ByteSize(node.dtype()) != 4 ||
        function_.prelude().is_cuda()) {
      return std::nullopt;
    }
    const SymInt& index = node.operands()[0].index();
    const int64_t stride = Stride(index).value_or(0);
    if (stride == 0) return std::nullopt;
    const Typed steps = Gather([&](int64_t lane) {
      return PrintLiteral(Literal::Int(node.dtype(), stride * lane));
    });
    return operations_.Apply(
        kAdd, {operations_.Cast(Index(AtLane(index, 0)), node.dtype()), steps});
  }

  // In lanes of 32 bits where that is exact, as a mask has them.
  Typed IsNotNegative(const SymInt& index) {
    const int64_t stride = Stride(index).value_or(0);
    if (stride != 1 && stride != -1) {
      return operations_.Apply(kLe, {Index(0), Index(index)});
    }
    const SymInt first =
        Max(Min(AtLane(index, 0), lanes_.count), -lanes_.count);
    const Typed steps = Gather([&](int64_t lane) {
      return PrintLiteral(Literal::Int(DType::kInt32, -stride * lane));
    });
    return operations_.Apply(
        kLe, {steps, operations_.Cast(Index(first), DType::kInt32)});
  }

  Typed Holds(const Predicate& predicate) {
    const auto [uniform, varying] = Split(predicate);
    Typed holds = {PrintPredicate(function_, uniform), {DType::kBool}};
    bool is_first = uniform.always();
    for (const SymInt& condition : varying.conditions()) {
      const Typed mask = IsNotNegative(condition);
      holds = std::exchange(is_first, false)
                  ? mask
                  : operations_.Apply(kAnd, {holds, mask});
    }
    return holds;
  }

  Mask MaskOfRead(const Memlet& memlet) const {
    return std::ranges::count(lanes_.loaded, memlet) > 0 ? Mask() : lanes_.mask;
  }

  // Whether the lanes of `place` are one vector in memory, to be moved with a
  // mask. A few lanes that are known are better off without.
  bool TakesMask(const Place& place, const Mask& mask) const {
    if (Step(place) != 1) return false;
    for (int64_t lane = 0, taken = 0; !mask && lane < lanes_.count; ++lane) {
      const Predicate known = AtLane(place, lane).uniform;
      if (known.never()) continue;
      if (!known.always() || ++taken > kMostLanesOneByOne) return true;
    }
    return mask.has_value();
  }

  // The lanes of `mask` in which the predicate of `place` holds.
  Typed Active(const Place& place, const Mask& mask) {
    if (mask && place.varying.always()) return *mask;
    const Typed holds = Holds(place.varying);
    return mask ? operations_.Apply(kAnd, {*mask, holds}) : holds;
  }

  // Whether all lanes of `place` exist, and no other thread can see them. They
  // can then be moved whole, which lets compilers keep them in registers.
  bool IsOwn(const Place& place) const {
    const Container& container = function_.sdfg()[place.container];
    if (container.role != Role::kLocal) return false;
    const int64_t copies =
        std::ranges::count(lanes_.locals, place.container) ? lanes_.count : 1;
    const int64_t size = Product(container.shape).constant_term() * copies;
    return Interval{0, size - place.width}.Contains(place.offset.Bounds());
  }

  Typed Read(const Place& place, const Mask& mask) {
    const Typed zero = PrintLiteral(Literal::Int(place.dtype, 0));
    if (place.uniform.never()) return zero;
    const Typed value = ReadLanes(place, mask, zero);
    if (place.uniform.always()) return value;
    return operations_.Apply(kSelect, {Holds(place.uniform), value, zero});
  }

  Typed ReadLanes(const Place& place, const Mask& mask, const Typed& zero) {
    const std::optional<int64_t> stride = Stride(place);
    if (stride == 0) return Load(place, 1);
    if (stride == 1 && (!mask || IsOwn(place))) {
      return Load(AtLane(place, 0), lanes_.count);
    }
    if (TakesMask(place, mask)) {
      const Type type = InMemory(place, lanes_.count);
      const Code load = Call(MaskedLoad(function_.prelude(), type),
                             {Address(place), Active(place, mask).code});
      return operations_.Cast({load, type}, place.dtype);
    }
    return Gather([&](int64_t lane) {
      const Typed value = Read(AtLane(place, lane), {});
      if (!mask) return value;
      return operations_.Apply(kSelect,
                               {operations_.Lane(*mask, lane), value, zero});
    });
  }

  void Write(const Place& place, std::optional<Combiner> reduction,
             Typed value) {
    const Mask& mask = lanes_.mask;
    const std::optional<int64_t> stride = Stride(place);
    if (lanes_.count == 1) return Store(place, reduction, value);
    const auto vector = [&] {
      return operations_.Broadcast(value, lanes_.count);
    };
    if (stride == 1 && !mask) {
      return Store(AtLane(place, 0), reduction, vector());
    }
    if (stride == 0 && !mask && reduction &&
        !(function_.strict() && IsFloat(place.dtype))) {
      return Store(place, reduction,
                   operations_.Reduce(OpOf(*reduction, place.dtype), vector()));
    }
    if (!reduction && TakesMask(place, mask)) {
      return StoreWhere(Active(place, mask), place, vector());
    }
    value = Declare(value);
    for (int64_t lane = 0; lane < lanes_.count; ++lane) {
      const Place element = AtLane(place, lane);
      if (mask) function_.out().Open("if (", mask->code, "[", lane, "])");
      If(element.uniform,
         [&] { Store(element, reduction, operations_.Lane(value, lane)); });
      if (mask) function_.out().Close();
    }
  }

  void StoreWhere(const Typed& mask, const Place& place, const Typed& vector) {
    if (IsOwn(place)) {
      const Place first = AtLane(place, 0);
      const Typed old = Load(first, lanes_.count);
      return Store(first, {}, operations_.Apply(kSelect, {mask, vector, old}));
    }
    const Type type = InMemory(place, lanes_.count);
    function_.out().Line(Call(MaskedStore(function_.prelude(), type),
                              {Address(place), mask.code,
                               operations_.Cast(vector, type.dtype).code}),
                         ";");
  }

  // Of the first lane. In integers, since C allows no pointer beyond its array.
  Code Address(const Place& place) {
    const SymInt byte =
        AtLane(place.offset, 0) * (ByteSize(place.dtype) / place.width);
    return {absl::StrCat("(uint64_t)", RowOf(place), " + (uint64_t)(",
                         PrintIndex(function_, byte), ")"),
            Precedence::kSum};
  }

  // The pointer from which the offset counts.
  std::string RowOf(const Place& place) {
    std::string pointer = function_.NameOf(place.container);
    if (place.row.empty()) return pointer;
    const std::string type = function_.prelude().TypeName({place.dtype});
    for (const SymInt& entry : place.row) {
      pointer = absl::StrCat("((", type, "* const*)", pointer, ")[",
                             PrintIndex(function_, entry), "]");
    }
    return pointer;
  }

  // A vector of bools is bytes in memory.
  static Type InMemory(const Place& place, int64_t count) {
    return {place.dtype == DType::kBool ? DType::kInt8 : place.dtype, count};
  }

  // The lvalue for `count` elements.
  Typed Memory(const Place& place, int64_t count, const char* qualifier) {
    const std::string name = RowOf(place);
    const std::string element =
        absl::StrCat(name, "[", PrintIndex(function_, place.offset), "]");
    if (count == 1 && place.width == 1) return {{element}, {place.dtype}};
    const Type type = InMemory(place, count);
    return {
        {absl::StrCat("*(", qualifier, function_.prelude().LooseTypeName(type),
                      "*)&", element),
         Precedence::kUnary},
        type};
  }

  Typed Load(const Place& place, int64_t count) {
    Typed memory = Memory(place, count, "const ");
    if (!function_.loader().empty()) {
      memory.code =
          Call(function_.loader(), {{function_.prelude().TypeName(memory.type)},
                                    Prefix("&", memory.code)});
    }
    return operations_.Cast(memory, place.dtype);
  }

  void Store(const Place& place, std::optional<Combiner> reduction,
             Typed value) {
    const Typed memory = Memory(place, value.type.lanes, "");
    if (const Container& container = function_.sdfg()[place.container];
        container.layout.is_streamed && memory.type.is_vector() && !reduction) {
      const SymInt bytes = container.ByteCount();
      const Predicate is_large =
          bytes.AsConstant() ? Predicate() : LessEqual(kLeastStreamed, bytes);
      return function_.out().Line(
          function_.prelude().StreamingStore(memory.type), "(&",
          Memory(place, 1, "").code, ", ",
          operations_.Cast(value, memory.type.dtype).code, ", ",
          PrintPredicate(function_, is_large), ");");
    }
    const char* assign = " = ";
    if (IsFloat(place.dtype) && reduction == Combiner::kAdd) {
      assign = " += ";
    } else if (reduction) {
      value =
          operations_.Merge(*reduction, Load(place, value.type.lanes), value);
    }
    function_.out().Line(memory.code, assign,
                         operations_.Cast(value, memory.type.dtype).code, ";");
  }

  void If(const Predicate& predicate, absl::FunctionRef<void()> print) {
    if (predicate.never()) return;
    if (predicate.always()) return print();
    function_.out().Open("if (", PrintPredicate(function_, predicate), ")");
    print();
    function_.out().Close();
  }

  Typed Gather(absl::FunctionRef<Typed(int64_t lane)> scalar) {
    std::vector<Typed> scalars;
    scalars.reserve(lanes_.count);
    for (int64_t lane = 0; lane < lanes_.count; ++lane) {
      scalars.push_back(scalar(lane));
    }
    return operations_.Gather(scalars);
  }

  Place Locate(const Memlet& memlet) const {
    const Container& container = function_.sdfg()[memlet.container];
    SymInt offset = container.Offset(memlet.subscripts);
    if (std::ranges::count(lanes_.locals, memlet.container) != 0) {
      offset = offset * lanes_.count + lanes_.lane;
    }
    const auto [uniform, varying] = Split(memlet.predicate);
    Place place = {memlet.container, container.dtype, offset, uniform, varying};
    const auto steps = function_.row_steps().find(memlet.container);
    if (steps == function_.row_steps().end()) return place;
    place.offset = memlet.subscripts.back();
    for (size_t level = 0; const int64_t bytes : steps->second) {
      place.row.push_back(memlet.subscripts[level++] * (bytes / kPointerBytes));
    }
    return place;
  }

  Place Locate(const Scalar& read) const {
    Place place = Locate(read.memlet());
    place.dtype = read.dtype();
    place.width = ElementsInRead(function_.sdfg(), read);
    return place;
  }

  std::pair<Predicate, Predicate> Split(const Predicate& predicate) const {
    std::vector<SymInt> uniform;
    std::vector<SymInt> varying;
    for (const SymInt& condition : predicate.conditions()) {
      (Varies(condition) ? varying : uniform).push_back(condition);
    }
    return {Predicate(uniform), Predicate(varying)};
  }

  bool Varies(const SymInt& index) const {
    return lanes_.count > 1 && Uses(index, lanes_.lane.name);
  }

  // The step from lane to lane, if there is just one.
  std::optional<int64_t> Stride(const SymInt& index) const {
    return Varies(index) ? Coefficient(index, lanes_.lane.name) : 0;
  }
  std::optional<int64_t> Stride(const Place& place) const {
    return place.varying.always() ? Step(place) : std::nullopt;
  }
  // In values, whatever the predicate.
  std::optional<int64_t> Step(const Place& place) const {
    const std::optional<int64_t> stride = Stride(place.offset);
    if (!stride ||
        std::ranges::any_of(place.row,
                            [&](const SymInt& x) { return Varies(x); }) ||
        *stride % place.width != 0)
      return std::nullopt;
    return *stride / place.width;
  }

  SymInt AtLane(const SymInt& index, int64_t lane) const {
    return Substitute(index, {{lanes_.lane.name, lane}});
  }
  // One lane's element, given that `place.uniform` holds.
  Place AtLane(const Place& place, int64_t lane) const {
    Indices row = place.row;
    for (SymInt& entry : row) entry = AtLane(entry, lane);
    return {place.container,
            place.dtype,
            AtLane(place.offset, lane),
            Substitute(place.varying, {{lanes_.lane.name, lane}}),
            {},
            place.width,
            std::move(row)};
  }

  Function& function_;
  const Lanes& lanes_;
  Operations operations_;
};

}  // namespace

void PrintTasklet(Function& function, const Tasklet& tasklet,
                  const Lanes& lanes) {
  TaskletPrinter(function, lanes).Print(tasklet);
}

bool PrintTransposed(Function& function, const Tasklet& tasklet,
                     const Lanes& down, const Lanes& across) {
  TaskletPrinter reader(function, down);
  TaskletPrinter writer(function, across);
  const Type vector = {tasklet.value.dtype(), across.count};
  if (vector.dtype == DType::kBool || tasklet.output.reduction ||
      writer.IsContiguous(tasklet.value) ||
      !reader.IsContiguous(tasklet.value) ||
      !writer.IsContiguous(tasklet.output)) {
    return false;
  }
  Prelude& prelude = function.prelude();
  Writer& out = function.out();
  const std::string square = function.NewTemporary();
  const auto row = [&](int64_t i) { return absl::StrCat(square, "[", i, "]"); };
  out.Line(prelude.TypeName(vector), " ", row(vector.lanes), ";");
  for (int64_t i = 0; i < vector.lanes; ++i) {
    const Typed column =
        reader.Evaluate(Substitute(tasklet.value, {{across.lane.name, i}}));
    out.Line(row(i), " = ",
             Operations(prelude).Broadcast(column, vector.lanes).code, ";");
  }
  out.Line(Transpose(prelude, vector), "(", square, ");");
  for (int64_t i = 0; i < vector.lanes; ++i) {
    writer.Print(Substitute(tasklet.output, {{down.lane.name, i}}),
                 {{row(i)}, vector});
  }
  return true;
}

Typed DeclareCondition(Function& function, const Scalar& condition,
                       const Lanes& lanes) {
  TaskletPrinter printer(function, lanes);
  return printer.Declare(printer.Evaluate(condition));
}

Lanes OpenLanes(Function& function, Lanes lanes, const Branch& branch,
                const Typed& holds, bool truth) {
  Operations operations(function.prelude());
  Typed taken = truth ? holds : operations.Apply(kNot, {holds});
  if (!taken.type.is_vector()) {
    function.out().Open("if (", taken.code, ")");
    return lanes;
  }
  if (lanes.mask) {
    taken = operations.Apply(kAnd, {*lanes.mask, taken});
  } else {
    for (const Scalar& part : PostOrder(branch.condition)) {
      if (part.op() == kRead) lanes.loaded.push_back(part.memlet());
    }
  }
  TaskletPrinter printer(function, lanes);
  const Typed mask = printer.Declare(taken);
  Prelude& prelude = function.prelude();
  const std::string test =
      branch.condition.op() == kHolds &&
              printer.IsLight(truth ? branch.then_body : branch.else_body)
          ? MayRunLightCode(prelude, lanes.count)
          : AnyLane(prelude, lanes.count);
  function.out().Open("if (", Call(test, {mask.code}), ")");
  lanes.mask = mask;
  return lanes;
}

void PrintWrite(Function& function, const Memlet& output, const Typed& value) {
  TaskletPrinter(function, {}).Print(output, value);
}

Code PrintScalar(Function& function, const Scalar& value) {
  return TaskletPrinter(function, {}).Evaluate(value).code;
}

}  // namespace polyloom::c
