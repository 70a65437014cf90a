#include "codegen/c/tasklet.h"

#include <algorithm>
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
#include "codegen/c/operations.h"

namespace polyloom::c {
namespace {

using enum ScalarOp;

// A longer operand gets a name. That keeps lines readable, and deep expressions
// within compilers' limits on nesting.
constexpr size_t kLongestOperand = 60;

// A memlet, with its predicate split by whether it depends on the lane.
struct Place {
  ContainerId container;
  DType dtype;
  SymInt offset;
  Predicate uniform;
  Predicate varying;
};

class TaskletPrinter {
 public:
  TaskletPrinter(Function& function, const Lanes& lanes)
      : function_(function), lanes_(lanes), operations_(function.prelude()) {}

  void Print(const Tasklet& tasklet) {
    const Place place = Locate(tasklet.output);
    If(place.uniform, [&] {
      Write(place, tasklet.output.reduction, Evaluate(tasklet.value));
    });
  }

  void Print(const Memlet& output, const Typed& value) {
    const Place place = Locate(output);
    If(place.uniform, [&] { Write(place, output.reduction, value); });
  }

  Typed Evaluate(const Scalar& root) {
    const std::vector<Scalar> nodes = PostOrder(root);
    absl::flat_hash_map<const void*, int> uses;
    for (const Scalar& node : nodes) {
      for (const Scalar& operand : node.operands()) ++uses[operand.identity()];
    }
    absl::flat_hash_map<const void*, Typed> values;
    for (const Scalar& node : nodes) {
      std::vector<Typed> operands;
      for (const Scalar& operand : node.operands()) {
        const Typed& value = values.at(operand.identity());
        // C contracts a multiply-add only within one expression.
        const bool contracts =
            operand.op() == kMul && (node.op() == kAdd || node.op() == kSub);
        const bool is_long = value.code.text.size() > kLongestOperand;
        operands.push_back(is_long && !contracts ? Declare(value) : value);
      }
      const Typed value = Evaluate(node, std::move(operands));
      const bool is_shared = uses[node.identity()] > 1 && node.op() != kLiteral;
      values.emplace(node.identity(), is_shared ? Declare(value) : value);
    }
    return values.at(root.identity());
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
        return Read(Locate(node.memlet()));
      case kCast:
        return operations_.Cast(operands[0], node.dtype());
      case kBitcast:
        return operations_.Bitcast(operands[0], node.dtype());
      default:
        return operations_.Apply(node.op(), std::move(operands));
    }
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

  Typed Holds(const Predicate& predicate) {
    const auto [uniform, varying] = Split(predicate);
    Typed holds = {PrintPredicate(function_, uniform), {DType::kBool}};
    bool is_first = uniform.always();
    for (const SymInt& condition : varying.conditions()) {
      const Typed mask = operations_.Apply(kLe, {Index(0), Index(condition)});
      holds = std::exchange(is_first, false)
                  ? mask
                  : operations_.Apply(kAnd, {holds, mask});
    }
    return holds;
  }

  Typed Read(const Place& place) {
    const Typed zero = PrintLiteral(Literal::Int(place.dtype, 0));
    if (place.uniform.never()) return zero;
    const int64_t stride = Stride(place).value_or(-1);
    const Typed value =
        stride == 0 ? Load(place, 1)
        : stride == 1
            ? Load(AtLane(place, 0), lanes_.count)
            : Gather([&](int64_t lane) { return Read(AtLane(place, lane)); });
    if (place.uniform.always()) return value;
    return operations_.Apply(kSelect, {Holds(place.uniform), value, zero});
  }

  void Write(const Place& place, std::optional<Combiner> reduction,
             Typed value) {
    const std::optional<int64_t> stride = Stride(place);
    if (lanes_.count == 1) return Store(place, reduction, value);
    if (stride == 1) {
      return Store(AtLane(place, 0), reduction,
                   operations_.Broadcast(value, lanes_.count));
    }
    if (stride == 0 && reduction &&
        !(function_.strict() && IsFloat(place.dtype))) {
      return Store(
          place, reduction,
          operations_.Reduce(OpOf(*reduction, place.dtype),
                             operations_.Broadcast(value, lanes_.count)));
    }
    value = Declare(value);
    for (int64_t lane = 0; lane < lanes_.count; ++lane) {
      const Place element = AtLane(place, lane);
      If(element.uniform,
         [&] { Store(element, reduction, operations_.Lane(value, lane)); });
    }
  }

  // The lvalue for `count` elements. A vector of bools is bytes in memory.
  Typed Memory(const Place& place, int64_t count, const char* qualifier) {
    const std::string name = function_.NameOf(place.container);
    const std::string element =
        absl::StrCat(name, "[", PrintIndex(function_, place.offset), "]");
    if (count == 1) return {{element}, {place.dtype}};
    const Type type = {place.dtype == DType::kBool ? DType::kInt8 : place.dtype,
                       count};
    return {{absl::StrCat("*(", qualifier, function_.prelude().TypeName(type),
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
    if (function_.sdfg()[place.container].layout.is_streamed &&
        memory.type.is_vector() && !reduction) {
      return function_.out().Line(
          function_.prelude().StreamingStore(memory.type), "(&",
          Memory(place, 1, "").code, ", ",
          operations_.Cast(value, memory.type.dtype).code, ");");
    }
    const char* assign = " = ";
    if (IsFloat(place.dtype) && reduction == Combiner::kAdd) {
      assign = " += ";
    } else if (reduction) {
      value = operations_.Apply(OpOf(*reduction, place.dtype),
                                {Load(place, value.type.lanes), value});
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

  Typed Declare(const Typed& value) {
    const std::string name = function_.NewTemporary();
    function_.out().Line("const ", function_.prelude().TypeName(value.type),
                         " ", name, " = ", value.code, ";");
    return {{name}, value.type};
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
    return {memlet.container, container.dtype, offset, uniform, varying};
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
    return place.varying.always() ? Stride(place.offset) : std::nullopt;
  }

  SymInt AtLane(const SymInt& index, int64_t lane) const {
    return Substitute(index, {{lanes_.lane.name, lane}});
  }
  // One lane's element, given that `place.uniform` holds.
  Place AtLane(const Place& place, int64_t lane) const {
    return {place.container, place.dtype, AtLane(place.offset, lane),
            Substitute(place.varying, {{lanes_.lane.name, lane}})};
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

void PrintWrite(Function& function, const Memlet& output, const Typed& value) {
  TaskletPrinter(function, {}).Print(output, value);
}

Code PrintScalar(Function& function, const Scalar& value) {
  return TaskletPrinter(function, {}).Evaluate(value).code;
}

}  // namespace polyloom::c
