#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_EVALUATOR_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_EVALUATOR_H_

#include <cstddef>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "frontends/torch/aten/graph.h"
#include "frontends/torch/aten/heap.h"
#include "sdfg/builder/builder.h"

namespace polyloom::torch {

// A value is an Argument without ValueNames, whose TensorNames are Handles.
using Values = absl::StatusOr<Argument::List>;

// The weights that were loaded, and those of them that the program changes.
struct WeightCache {
  std::map<const Weight*, Array> arrays;
  std::set<const Weight*> changed;
};

// Runs the calls of a graph on values that stand for what a call will hold.
// What is known now is computed now, and the rest is appended to an Sdfg.
//
// A call that raises an exception whenever it runs fails with kAborted.
class Evaluator {
 public:
  // All that Rewind() takes back.
  struct State {
    struct Variable {
      Argument value;
      int depth = 0;  // Of the body in which it was defined.
    };

    std::map<std::string, Variable> variables;
    std::map<const Weight*, Handle> weights;
    // What the recorded symbols that depend on data stand for.
    Bindings measured;
    // Formulas for measured symbols that show the bounds asserted of them.
    Bindings bounded;
    Heap heap;
  };
  struct Checkpoint {
    State state;
    size_t nodes = 0;
  };

  Evaluator(const Graph& graph, Sdfg& sdfg, WeightCache& weights);

  Builder& builder() const { return *builder_; }
  State& state() { return state_; }
  Heap& heap() { return state_.heap; }

  absl::Status Run(const AtenCall& call);
  // An error begins with the place of the call.
  Values Run(const Block& block, const Argument::List& arguments);

  // Has `fill` append to `body`, the inside of a branch or a loop, through
  // builder().
  absl::Status Inside(Body& body, absl::FunctionRef<absl::Status()> fill);
  // How many such bodies are around the current one.
  int depth() const { return static_cast<int>(bodies_.size()) - 1; }
  // Whether the symbols of `size` are defined in the current body.
  bool IsInScope(const SymInt& size) const;
  bool IsInputSize(const SymInt& size) const;
  // Memory is laid out for a whole call, so this fails if the size of a
  // container from the `first` on is known only in an inner body.
  absl::Status CheckSizesOfContainers(size_t first) const;
  // A new iterator for a loop around the current body.
  Symbol DeclareIterator(const SymInt& trips);

  Checkpoint Mark() const { return {state_, bodies_.back()->size()}; }
  void Rewind(const Checkpoint& checkpoint);

  void Define(const std::string& name, Argument value);
  // Fails with kCancelled on the result of a call that was refused.
  absl::StatusOr<Argument> Resolve(const Argument& argument);
  Values Resolve(const Argument::List& arguments);
  // The elements of a tensor, or a number as a tensor of rank 0.
  Tensor Read(const Argument& value);

  // The number that the one element of `x` is now. An int is checked to be in
  // `range`.
  absl::StatusOr<Argument> Item(const Tensor& x, Interval range = {});
  // Python's bool(value).
  absl::StatusOr<Argument> Truth(const Argument& value);

  // What tracing saw of the tensor or int `name`, if anything.
  absl::StatusOr<std::optional<TensorMeta>> Recorded(
      const std::string& name) const;
  std::optional<SymInt> RecordedInteger(const std::string& name) const;
  // A recorded size in the symbols of the Sdfg, if it has such a form.
  std::optional<SymInt> Translate(const SymInt& recorded) const;
  // Fails unless `x` has the recorded type.
  absl::Status CheckType(const Tensor& x, const TensorMeta& recorded) const;

  // Of the weights that were used.
  const std::map<const Weight*, ContainerId>& weight_containers() const {
    return containers_;
  }

  // Whether any call or output refers to `name`.
  bool IsUsed(const std::string& name) const { return used_.contains(name); }

  // Defines the results of a refused call, so that later ones can be checked.
  void Skip(const AtenCall& call);

 private:
  Values Dispatch(const AtenCall& call);
  Values RunWithoutBlocks(const AtenCall& call);
  Values RunBuiltin(const AtenCall& call, std::string_view name);
  absl::StatusOr<Argument> Lookup(const std::string& name);
  absl::StatusOr<Argument> LoadWeight(const std::string& name);
  absl::Status DefineResults(const AtenCall& call, Argument::List results);
  // Lets a recorded symbol that is new stand for `size`.
  void Learn(const SymInt& recorded, const SymInt& size);

  const Graph& graph_;
  Sdfg& sdfg_;
  WeightCache& weights_;
  std::set<std::string> used_;
  std::set<std::string> skipped_;
  std::set<std::string> iterators_;
  std::map<const Weight*, ContainerId> containers_;
  std::vector<Body*> bodies_;  // From the graph's own to the current one.
  Builder outermost_;
  Builder* builder_ = &outermost_;
  State state_;
};

// Puts the place and the name of `call` in front of an error's message.
absl::Status AtCall(const AtenCall& call, const absl::Status& status);
template <typename T>
absl::StatusOr<T> AtCall(const AtenCall& call, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return AtCall(call, result.status());
}

// The kinds of calls, in the files run_*.cc. Those with blocks use AtCall()
// themselves, since an error inside a block has a place of its own.
Values RunRegion(Evaluator& evaluator, const AtenCall& call);
Values RunBranch(Evaluator& evaluator, const AtenCall& call);
Values RunLoop(Evaluator& evaluator, const AtenCall& call);
Values RunWhileLoop(Evaluator& evaluator, const AtenCall& call);
// Nothing for a call of another kind.
std::optional<Values> RunQuery(Evaluator& evaluator, const AtenCall& call);
// The operators that RunQuery() takes.
std::vector<std::string_view> QueryNames();
Values RunOperator(Evaluator& evaluator, const AtenCall& call);

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_EVALUATOR_H_
