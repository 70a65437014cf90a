// If, Loop and Scan.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "frontends/onnx/lowering/arguments.h"
#include "frontends/onnx/lowering/fold.h"
#include "frontends/onnx/lowering/layers.h"
#include "frontends/onnx/lowering/registry.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/builder/views.h"
#include "sdfg/ops/logic.h"
#include "sdfg/ops/operands.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

constexpr int64_t kMostUnrolledTrips = 1024;
// Memory for a loop's rows is set aside for the most trips that it may make.
constexpr int64_t kMostStackedTrips = int64_t{1} << 31;

absl::StatusOr<const Graph*> GraphNamed(Arguments& a, std::string_view name) {
  const Graph* graph = a.Get<std::shared_ptr<const Graph>>(name).get();
  if (graph == nullptr) return Invalid("it has no ", name);
  return graph;
}

Value Truth(bool holds) {
  return {Value::Constant{Array::Of<bool>({}, {holds}), "condition"}};
}

Tensor Condition(const Arguments& a, const Value& value) {
  const Tensor x = Reshape(a.Read(value), {});
  RETURN_IF_ERROR(x.status());
  RETURN_IF_ERROR(ops::RequireType("condition", x, DType::kBool, {}));
  return x;
}

std::optional<bool> KnownTruth(const Arguments& a, const Value& value) {
  const Tensor x = Condition(a, value);
  if (!x.ok() || x.element().op() != ScalarOp::kLiteral) return std::nullopt;
  return x.element().literal().AsInt() != 0;
}

// The body of a branch or a loop, while it is written.
class Block {
 public:
  explicit Block(const Arguments& a)
      : builder_(a.builder().sdfg(), body_),
        first_container_(builder_.sdfg().containers().size()) {
    builder_.set_location(a.builder().location());
  }

  Body& body() { return body_; }

  absl::Status Assign(const Tensor& target, const Tensor& value) {
    return builder_.Assign(target, value);
  }
  Tensor Copy(const Tensor& value) { return builder_.Materialize(value); }

  // Fails if a size that is known only in here sizes memory, or `results`.
  absl::Status CheckSizes(const std::vector<Tensor>& results) const {
    std::set<std::string> own;
    for (const Node& node : body_) {
      if (const auto* let = node.As<Let>()) own.insert(let->symbol.name);
    }
    Shape sizes;
    const std::vector<Container>& containers = builder_.sdfg().containers();
    for (size_t i = first_container_; i < containers.size(); ++i) {
      sizes.push_back(Product(containers[i].shape));
    }
    for (const Tensor& result : results) {
      RETURN_IF_ERROR(result.status());
      sizes.push_back(Product(result.shape()));
    }
    for (const SymInt& size : sizes) {
      for (const Symbol& symbol : SymbolsOf(size)) {
        if (!own.contains(symbol.name)) continue;
        return Unsupported(
            "a size in its body depends on data, or on the trip");
      }
    }
    return absl::OkStatus();
  }

 private:
  Body body_;
  Builder builder_;
  size_t first_container_;
};

absl::StatusOr<std::vector<Tensor>> ReadAll(const Arguments& a,
                                            const Values& values) {
  RETURN_IF_ERROR(values.status());
  std::vector<Tensor> tensors;
  for (const Value& value : *values) {
    RETURN_IF_ERROR(tensors.emplace_back(a.Read(value)).status());
  }
  return tensors;
}

// The first elements of `x` along each axis, which has at least so many.
Tensor Corner(const Tensor& x, const Shape& shape) {
  RETURN_IF_ERROR(x.status());
  return x.builder().Compute(shape, [&](const Indices& i) { return x(i); });
}

Values Branched(const Arguments& a, const Graph& then_graph,
                const Graph& else_graph) {
  const Tensor condition = Condition(a, a.value("cond"));
  RETURN_IF_ERROR(condition.status());
  Block then_block(a);
  ASSIGN_OR_RETURN(const auto if_true,
                   ReadAll(a, a.Run(then_graph, {}, then_block.body())));
  RETURN_IF_ERROR(then_block.CheckSizes(if_true));
  Block else_block(a);
  ASSIGN_OR_RETURN(const auto if_false,
                   ReadAll(a, a.Run(else_graph, {}, else_block.body())));
  RETURN_IF_ERROR(else_block.CheckSizes(if_false));
  if (if_true.size() != if_false.size()) {
    return Invalid("its branches differ in the number of their outputs");
  }
  std::vector<Value> results;
  for (size_t i = 0; i < if_true.size(); ++i) {
    const Tensor& x = if_true[i];
    const Tensor& y = if_false[i];
    if (x.rank() != y.rank() || x.dtype() != y.dtype()) {
      return Unsupported("its branches give a ", ops::Describe(x), " and a ",
                         ops::Describe(y), ", and its condition is not known; ",
                         "if that depends on a dimension, bound it with --dim");
    }
    Shape room = x.shape();
    Shape shape = x.shape();
    for (int axis = 0; axis < x.rank(); ++axis) {
      const SymInt& one = x.shape()[axis];
      const SymInt& other = y.shape()[axis];
      if (one == other) continue;
      room[axis] = Max(one, other);
      ASSIGN_OR_RETURN(shape[axis],
                       a.builder().Measure(Where(condition, SizeLike(x, one),
                                                 SizeLike(x, other)),
                                           Min(one, other), room[axis]));
    }
    const Tensor slot = a.builder().Temporary(x.dtype(), room);
    RETURN_IF_ERROR(then_block.Assign(Corner(slot, x.shape()), x));
    RETURN_IF_ERROR(else_block.Assign(Corner(slot, y.shape()), y));
    results.push_back(a.Data(Corner(slot, shape)));
  }
  a.builder().Append(Branch{condition.element(), std::move(then_block.body()),
                            std::move(else_block.body())});
  return results;
}

Values If(Arguments& a) {
  ASSIGN_OR_RETURN(const Graph* then_graph, GraphNamed(a, "then_branch"));
  ASSIGN_OR_RETURN(const Graph* else_graph, GraphNamed(a, "else_branch"));
  if (const std::optional<bool> holds = KnownTruth(a, a.value("cond"))) {
    return a.Run(*holds ? *then_graph : *else_graph, {}, a.body());
  }
  Values results = Branched(a, *then_graph, *else_graph);
  if (!results.ok()) {
    a.evaluator().assumptions().FixValues(a.value("cond").sources);
  }
  return results;
}

// Makes trips while a condition holds. Its results are the last carried values,
// and then the rows of all trips, stacked along a first axis.
struct LoopForm {
  SymInt most_trips = Interval::kNoMax;
  std::optional<Tensor> limit;  // A further bound, which is data.
  Value condition = Truth(true);
  std::vector<Value> initial;
  // From the number of a trip and the carried values to the next condition, the
  // next carried values, and the rows. It appends to the body.
  std::function<Values(const SymInt&, std::vector<Value>, Body&)> step;
};

// A loop as one node, whose carried values keep their types and shapes.
class RolledLoop {
 public:
  RolledLoop(const Arguments& a, const LoopForm& form)
      : a_(a),
        form_(form),
        builder_(a.builder()),
        counter_(builder_.Materialize(
            builder_.Fill({}, Literal::Int(DType::kInt64, 0)))),
        more_(builder_.Materialize(Continues(form.condition, 0))),
        trip_(Let::Of(a.evaluator().NewSymbolName("trip"), 0,
                      Max(form.most_trips, 1) - 1, counter_.element())) {}

  Values Run() {
    RETURN_IF_ERROR(more_.status());
    std::vector<Value> results;
    for (const Value& initial : form_.initial) {
      slots_.push_back(builder_.Materialize(a_.Read(initial)));
      RETURN_IF_ERROR(slots_.back().status());
      results.push_back(a_.Data(slots_.back()));
    }
    Block block(a_);
    block.body().push_back({trip_, builder_.location()});
    const Values given = form_.step(trip_.symbol, results, block.body());
    ASSIGN_OR_RETURN(const std::vector<Tensor> next, ReadAll(a_, given));
    RETURN_IF_ERROR(block.CheckSizes(next));
    const Value& condition = given->front();
    const bool is_counted = !form_.limit &&
                            KnownTruth(a_, form_.condition) == true &&
                            KnownTruth(a_, condition) == true;
    if (is_counted && form_.most_trips == Interval::kNoMax) {
      return Invalid("it never ends");
    }
    const absl::Span<const Tensor> outputs = absl::MakeSpan(next).subspan(1);
    RETURN_IF_ERROR(StoreRows(block, outputs.subspan(slots_.size())));
    if (!is_counted) {
      RETURN_IF_ERROR(
          block.Assign(more_, Continues(condition, trip_.symbol + 1)));
      RETURN_IF_ERROR(block.Assign(counter_, counter_ + 1.0));
    }
    RETURN_IF_ERROR(Carry(block, outputs));
    ASSIGN_OR_RETURN(const SymInt trips,
                     Append(std::move(block.body()), is_counted));
    for (const Tensor& stack : stacks_) {
      Shape shape = stack.shape();
      shape[0] = trips;
      results.push_back(a_.Data(Corner(stack, shape)));
    }
    return results;
  }

 private:
  Tensor Continues(const Value& condition, const SymInt& done) const {
    const Tensor count(builder_, {}, Scalar::Index(done));
    Tensor holds = Condition(a_, condition);
    if (form_.limit) holds = holds & (count < *form_.limit);
    if (form_.most_trips == Interval::kNoMax) return holds;
    return holds & (count < SizeLike(count, form_.most_trips));
  }

  absl::Status StoreRows(Block& block, absl::Span<const Tensor> rows) {
    for (const Tensor& row : rows) {
      if (form_.most_trips.Bounds().max > kMostStackedTrips) {
        return Unsupported("a loop with scan outputs needs a bound on its ",
                           "trips that is known when compiling");
      }
      Shape shape = row.shape();
      shape.insert(shape.begin(), form_.most_trips);
      stacks_.push_back(builder_.Temporary(row.dtype(), shape));
      RETURN_IF_ERROR(block.Assign(Row(stacks_.back(), 0, trip_.symbol), row));
    }
    return absl::OkStatus();
  }

  // Values may trade places, so all are read before any is stored.
  absl::Status Carry(Block& block, absl::Span<const Tensor> next) const {
    std::vector<Tensor> values;
    for (size_t i = 0; i < slots_.size(); ++i) {
      if (next[i].shape() != slots_[i].shape()) {
        return Unsupported("a value changes its shape from trip to trip");
      }
      values.push_back(IsInASlot(next[i]) ? block.Copy(next[i]) : next[i]);
    }
    for (size_t i = 0; i < slots_.size(); ++i) {
      RETURN_IF_ERROR(block.Assign(slots_[i], values[i]));
    }
    return absl::OkStatus();
  }

  bool IsInASlot(const Tensor& x) const {
    const std::optional<View> view = x.AsView();
    return view && std::ranges::any_of(slots_, [&](const Tensor& slot) {
             return slot.element().memlet().container == view->memlet.container;
           });
  }

  // Returns the number of rows.
  absl::StatusOr<SymInt> Append(Body body, bool is_counted) {
    if (form_.most_trips == 0) return 0;
    if (is_counted) {
      body.erase(body.begin());
      builder_.Append(
          Loop{trip_.symbol, 0, form_.most_trips, 1, std::move(body)});
      return form_.most_trips;
    }
    builder_.Append(While{more_.element(), std::move(body)});
    if (stacks_.empty()) return 0;
    return builder_.Measure(counter_, 0, form_.most_trips);
  }

  const Arguments& a_;
  const LoopForm& form_;
  Builder& builder_;
  const Tensor counter_;
  const Tensor more_;
  const Let trip_;
  std::vector<Tensor> slots_;
  std::vector<Tensor> stacks_;
};

Tensor Stacked(Builder& builder, const std::vector<Tensor>& rows) {
  RETURN_IF_ERROR(rows.front().status());
  Shape shape = rows.front().shape();
  shape.insert(shape.begin(), std::ssize(rows));
  Tensor stack = builder.Temporary(rows.front().dtype(), shape);
  for (int64_t i = 0; i < std::ssize(rows); ++i) {
    RETURN_IF_ERROR(builder.Assign(Row(stack, 0, i), rows[i]));
  }
  return stack;
}

// Nothing unless the number of trips turns out to be known, and small.
std::optional<Values> Unrolled(const Arguments& a, const LoopForm& form) {
  Value condition = form.condition;
  std::vector<Value> carried = form.initial;
  std::vector<std::vector<Tensor>> rows;
  for (int64_t trip = 0;; ++trip) {
    const std::optional<bool> holds = KnownTruth(a, condition);
    if (holds == false || form.most_trips == trip) break;
    if (!holds || form.limit || !Less(trip, form.most_trips).always() ||
        trip == kMostUnrolledTrips) {
      return std::nullopt;
    }
    Values next = form.step(trip, carried, a.body());
    if (!next.ok()) return next;
    condition = next->front();
    const auto first_row = next->begin() + 1 + std::ssize(carried);
    carried.assign(next->begin() + 1, first_row);
    rows.resize(next->end() - first_row);
    for (int64_t i = 0; i < std::ssize(rows); ++i) {
      rows[i].push_back(a.Read(first_row[i]));
    }
  }
  for (const std::vector<Tensor>& all : rows) {
    const Tensor stack = Stacked(a.builder(), all);
    if (!stack.ok()) return stack.status();
    carried.push_back(a.Data(stack));
  }
  return carried;
}

// A loop is unrolled only if it cannot be a node, as when it fills a sequence.
Values Repeat(const Arguments& a, const LoopForm& form) {
  Body before = a.body();
  Values rolled = RolledLoop(a, form).Run();
  if (rolled.ok()) return rolled;
  a.body() = std::move(before);
  return Unrolled(a, form).value_or(rolled);
}

Values LoopOf(Arguments& a) {
  ASSIGN_OR_RETURN(const Graph* graph, GraphNamed(a, "body"));
  LoopForm form;
  if (a.inputs().size() > 2) {
    form.initial.assign(a.inputs().begin() + 2, a.inputs().end());
  }
  if (graph->outputs.size() <= form.initial.size()) {
    return Invalid("its body has too few outputs");
  }
  if (a.Given("cond")) form.condition = a.value("cond");
  const bool has_rows = graph->outputs.size() > 1 + form.initial.size();
  if (a.Given("M") && (a.value("M").IsKnown() || has_rows)) {
    ASSIGN_OR_RETURN(const SymInt trips, a.KnownSize("M"));
    form.most_trips = Max(trips, 0);
  } else if (a.Given("M")) {
    form.limit = Reshape(a["M"], {});
  }
  form.step = [&](const SymInt& trip, std::vector<Value> inputs, Body& body) {
    inputs.insert(inputs.begin(), {ValueOfSizes({}, {trip}), Truth(true)});
    Values outputs = a.Run(*graph, std::move(inputs), body);
    if (outputs.ok() && !a.Given("cond")) outputs->front() = Truth(true);
    return outputs;
  };
  Values results = Repeat(a, form);
  if (!results.ok()) {
    a.evaluator().assumptions().FixValues(a.value("M").sources);
    a.evaluator().assumptions().FixValues(a.value("cond").sources);
  }
  return results;
}

// An attribute with a number for each of `count` tensors, 0 by default.
absl::StatusOr<Ints> ForEach(Arguments& a, std::string_view name,
                             size_t count) {
  Ints numbers = a.List(name, Ints(count, 0));
  if (numbers.size() == count) return numbers;
  return Invalid("attribute '", name, "' must have ", count, " numbers");
}

// Puts the first axis of `rows` at `axis`.
Tensor Moved(const Tensor& rows, int64_t axis) {
  ASSIGN_OR_RETURN(axis, ResolveAxis(axis, rows.rank()));
  Axes order = AxesFrom(rows, 0);
  std::ranges::rotate(order.begin(), order.begin() + 1,
                      order.begin() + axis + 1);
  return Permute(rows, order);
}

// The attribute `directions` says which of the scan inputs run backward.
Values ScanOver(Arguments& a, const std::vector<Value>& operands,
                std::string_view directions) {
  ASSIGN_OR_RETURN(const Graph* graph, GraphNamed(a, "body"));
  const int64_t count = a.Int("num_scan_inputs");
  const int64_t states = std::ssize(operands) - count;
  if (count < 1 || states < 0 || std::ssize(graph->outputs) < states) {
    return Invalid("it cannot have ", count, " scan inputs");
  }
  const size_t stacks = graph->outputs.size() - states;
  ASSIGN_OR_RETURN(const Ints in_axes, ForEach(a, "scan_input_axes", count));
  ASSIGN_OR_RETURN(const Ints in_ways, ForEach(a, directions, count));
  ASSIGN_OR_RETURN(const Ints out_axes, ForEach(a, "scan_output_axes", stacks));
  ASSIGN_OR_RETURN(const Ints out_ways,
                   ForEach(a, "scan_output_directions", stacks));

  LoopForm form{.initial = {operands.begin(), operands.begin() + states}};
  std::vector<Tensor> scanned;
  for (int64_t i = 0; i < count; ++i) {
    Tensor x = a.Read(operands[states + i]);
    ASSIGN_OR_RETURN(const int axis, ResolveAxis(in_axes[i], x.rank()));
    if (i == 0) form.most_trips = x.shape()[axis];
    RETURN_IF_ERROR(a.RequireEqual(x.shape()[axis], form.most_trips));
    x = a.Conform(in_ways[i] == 0 ? x : Flip(x, axis), axis, form.most_trips);
    scanned.push_back(x.AsView() ? x : a.builder().Materialize(x));
  }
  form.step = [&](const SymInt& trip, std::vector<Value> inputs, Body& body) {
    for (int64_t i = 0; i < count; ++i) {
      inputs.push_back(a.Data(Row(scanned[i], in_axes[i], trip)));
    }
    Values outputs = a.Run(*graph, std::move(inputs), body);
    if (outputs.ok()) outputs->insert(outputs->begin(), Truth(true));
    return outputs;
  };
  ASSIGN_OR_RETURN(std::vector<Value> results, Repeat(a, form));
  for (size_t i = 0; states + i < results.size(); ++i) {
    const Tensor rows = a.Read(results[states + i]);
    results[states + i] =
        a.Data(Moved(out_ways[i] == 0 ? rows : Flip(rows, 0), out_axes[i]));
  }
  return results;
}

Values Scan(Arguments& a) {
  return ScanOver(a, a.inputs(), "scan_input_directions");
}

// In opset 8, all inputs and outputs have a batch as their first axis.
Values ScanEachExample(Arguments& a) {
  const std::vector<Value> batched(a.inputs().begin() + 1, a.inputs().end());
  ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, ReadAll(a, batched));
  const Shape& first = tensors.front().shape();
  const int64_t batch = first.empty() ? 0 : first[0].AsConstant().value_or(0);
  if (batch < 1 || batch > kMostUnrolledTrips) {
    return Unsupported("its batch must have a fixed size from 1 to ",
                       kMostUnrolledTrips, "; fix it with --dim");
  }
  for (const Tensor& x : tensors) {
    if (x.rank() == 0) return Invalid("an input has no batch");
    RETURN_IF_ERROR(a.RequireEqual(x.shape()[0], batch));
  }
  std::vector<std::vector<Tensor>> rows;
  for (int64_t example = 0; example < batch; ++example) {
    std::vector<Value> operands;
    for (const Tensor& x : tensors) {
      const Tensor row = Row(a.Conform(x, 0, batch), 0, example);
      operands.push_back(a.Data(a.builder().Materialize(row)));
    }
    ASSIGN_OR_RETURN(const std::vector<Tensor> outputs,
                     ReadAll(a, ScanOver(a, operands, "directions")));
    rows.resize(outputs.size());
    for (size_t i = 0; i < outputs.size(); ++i) rows[i].push_back(outputs[i]);
  }
  std::vector<Value> results;
  results.reserve(rows.size());
  for (const std::vector<Tensor>& all : rows) {
    results.push_back(a.Data(Stacked(a.builder(), all)));
  }
  return results;
}

}  // namespace

std::vector<Lowering> ControlLowerings() {
  return {
      {"If", 1, "cond", If, "Branches whose results differ in rank"},
      {"Loop", 1, "M? cond? v_initial?*", LoopOf,
       "Scan outputs without a known bound on the trips"},
      {"Scan", 8, "sequence_lens- initial_state_and_scan_inputs*",
       ScanEachExample, "In opset 8, `sequence_lens` and a dynamic batch"},
      {"Scan", 9, "initial_state_and_scan_inputs*", Scan},
  };
}

}  // namespace polyloom::onnx
