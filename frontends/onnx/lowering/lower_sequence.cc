// Sequences and optionals, whose structure is known when compiling.

#include <cstdint>
#include <utility>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/fold.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

Values One(Value value) { return std::vector{std::move(value)}; }

absl::StatusOr<Value::Sequence> Elements(const Arguments& a) {
  const auto* sequence = a.value("input_sequence").As<Value::Sequence>();
  if (sequence == nullptr) return Invalid("its input is no sequence");
  return *sequence;
}

// The input "position", which is below `end`, and by default just below.
absl::StatusOr<int64_t> Position(const Arguments& a, int64_t length,
                                 int64_t end) {
  ASSIGN_OR_RETURN(const int64_t given,
                   a.Given("position") ? a.KnownInt("position") : end - 1);
  if (given < -length || given >= end) {
    return Invalid("a sequence of ", length, " has no position ", given);
  }
  return given < 0 ? given + length : given;
}

// A sequence of sequences could double its size with each node.
Values SequenceOf(Value::Sequence elements) {
  for (const Value& element : elements) {
    if (element.As<Value::Sequence>() == nullptr) continue;
    return Invalid("a sequence cannot hold a sequence");
  }
  return One({std::move(elements)});
}

Values ElementAt(Arguments& a) {
  ASSIGN_OR_RETURN(const Value::Sequence all, Elements(a));
  ASSIGN_OR_RETURN(const int64_t position,
                   Position(a, std::ssize(all), std::ssize(all)));
  return One(all[position]);
}

Values Insert(Arguments& a) {
  ASSIGN_OR_RETURN(Value::Sequence all, Elements(a));
  ASSIGN_OR_RETURN(const int64_t position,
                   Position(a, std::ssize(all), std::ssize(all) + 1));
  all.insert(all.begin() + position, a.value("tensor"));
  return SequenceOf(std::move(all));
}

Values Erase(Arguments& a) {
  ASSIGN_OR_RETURN(Value::Sequence all, Elements(a));
  ASSIGN_OR_RETURN(const int64_t position,
                   Position(a, std::ssize(all), std::ssize(all)));
  all.erase(all.begin() + position);
  return One({std::move(all)});
}

Values Length(Arguments& a) {
  ASSIGN_OR_RETURN(const Value::Sequence all, Elements(a));
  return One(ValueOfSizes({}, {std::ssize(all)}));
}

Values Empty(Arguments& a) {
  a.Ignore("dtype");
  return One({Value::Sequence()});
}

Tensor Joined(Arguments& a) {
  ASSIGN_OR_RETURN(const Value::Sequence all, Elements(a));
  const int64_t axis = a.Int("axis");
  const bool is_new = a.Flag("new_axis");
  std::vector<Tensor> parts;
  for (const Value& element : all) {
    parts.push_back(is_new ? Unsqueeze(a.Read(element), axis)
                           : a.Read(element));
  }
  return Join(a, std::move(parts), axis);
}

absl::StatusOr<Shape> SizesOfParts(const Arguments& a, const SymInt& whole) {
  constexpr int64_t kMostParts = 1 << 16;
  if (a.Given("split") && a["split"].rank() > 0) return a.KnownSizes("split");
  ASSIGN_OR_RETURN(const SymInt part,
                   a.Given("split") ? a.KnownSize("split") : SymInt(1));
  const int64_t count = CeilDiv(whole, part).AsConstant().value_or(-1);
  if (count < 0 || count > kMostParts) {
    return Unsupported("the number of parts is dynamic, or too large");
  }
  Shape sizes(count, part);
  if (count > 0) sizes.back() = whole - part * (count - 1);
  return sizes;
}

Values Divided(Arguments& a) {
  const Tensor x = a.x();
  ASSIGN_OR_RETURN(const int axis, ResolveAxis(a.Int("axis", 0), x.rank()));
  const bool keeps_axis = a.Flag("keepdims", true) || a.Given("split");
  ASSIGN_OR_RETURN(const Shape sizes, SizesOfParts(a, x.shape()[axis]));
  ASSIGN_OR_RETURN(const std::vector<Tensor> parts, Divide(a, x, axis, sizes));
  Value::Sequence all;
  for (const Tensor& part : parts) {
    ASSIGN_OR_RETURN(
        all.emplace_back(),
        a.evaluator().Store(keeps_axis ? part : Squeeze(part, {axis})));
  }
  return One({std::move(all)});
}

Values Same(Arguments& a) { return One(a.value("input")); }

Values Wrapped(Arguments& a) {
  a.Ignore("type");
  return Same(a);
}

Tensor HasElement(Arguments& a) {
  return a.builder().Fill({},
                          Literal::Int(DType::kBool, a.Given("input") ? 1 : 0));
}

}  // namespace

std::vector<Lowering> SequenceLowerings() {
  return {
      {"Identity", 1, "input?", Same},
      {"Optional", 15, "input?", Wrapped},
      {"OptionalGetElement", 15, "input", Same},
      {"OptionalHasElement", 15, "input?", HasElement},

      {"SequenceEmpty", 11, "", Empty},
      {"SequenceConstruct", 11, "inputs*",
       +[](Arguments& a) { return SequenceOf(a.inputs()); }},
      {"SplitToSequence", 11, "input split!?", Divided},
      {"SequenceInsert", 11, "input_sequence tensor position!?", Insert},
      {"SequenceErase", 11, "input_sequence position!?", Erase},
      {"SequenceAt", 11, "input_sequence position!", ElementAt},
      {"SequenceLength", 11, "input_sequence", Length},
      {"ConcatFromSequence", 11, "input_sequence", Joined},
  };
}

}  // namespace polyloom::onnx
