#ifndef POLYLOOM_FRONTENDS_TORCH_ATEN_GRAPH_H_
#define POLYLOOM_FRONTENDS_TORCH_ATEN_GRAPH_H_

// A PyTorch program as a list of ATen calls, whichever reader it comes from.

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "sdfg/array.h"
#include "sdfg/dtype.h"
#include "sdfg/memlet.h"
#include "sdfg/node.h"
#include "sdfg/scalar.h"

namespace polyloom::torch {

// A Python value. Any int is a SymInt. A Scalar is a bool or a float64 that is
// known only in a call. A status stands for a value that has no form here, and
// says so if an operator needs it.
struct Argument {
  struct None {};
  struct TensorName {
    std::string name;
  };
  // A result of any kind. A lowering sees the value in its place.
  struct ValueName {
    std::string name;
  };
  using List = std::vector<Argument>;  // Also a tuple.
  struct Dict {
    List keys;
    List values;
  };

  std::variant<None, bool, SymInt, double, Scalar, std::string, DType,
               TensorName, ValueName, List, Dict, absl::Status>
      content;

  // Null if the value is of another kind.
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&content);
  }
};

// What PyTorch saw of a tensor while tracing. Strides count elements.
struct TensorMeta {
  DType dtype = DType::kFloat32;
  Shape shape;
  Shape strides;
  SymInt offset;
  std::string device;
};

struct Block;

// A call of an ATen operator, which takes `arguments`, or of one of these,
// which take `positional`:
//
//   Python's functions, as in _operator.add, math.ceil and torch.sym_max
//   cond(condition, [operands])                  blocks: then, else
//   while_loop([carried], [others])              blocks: condition, body
//   loop(most_trips, condition, carried...)      block: as in prim::Loop
//   wrap_with_set_grad_enabled(enabled, operands...)                 one block
//   wrap_with_autocast(device, dtype, enabled, cached, operands...)  one block
struct AtenCall {
  std::string op;                             // As in "relu" and "add.Tensor".
  std::map<std::string, Argument> arguments;  // Defaults may be left out.
  Argument::List positional;
  std::vector<Block> blocks;
  // Tuples and lists are flattened, unless the one result is to be a list.
  std::vector<std::string> results;
  bool returns_list = false;
  SourceLocation location;
  // In a decomposed program, the operator that this call was a part of.
  std::string origin;
};

// Its calls may also use the names around it.
struct Block {
  std::vector<std::string> parameters;
  std::vector<AtenCall> calls;
  Argument::List results;
};

// A parameter, buffer or constant, which is loaded only if it is used. One that
// the program changes is state: an input of Role::kInOut, after the program's
// own, whose `constant` is its first value and whose location has this label.
struct Weight {
  std::string label;
  std::function<absl::StatusOr<Array>()> load;
  bool overlaps_another = false;  // Then it may not be changed.
};

// A condition on the sizes of the inputs, without which a trace does not hold.
struct SizeGuard {
  Scalar condition;
  std::string message;
};

// Values go by name, and each name is defined once, in whichever block.
//
// Inputs are row-major and share no memory. Tensors that do are calls of
// as_strided on one input of rank 1, and a number is a call of item on an input
// of rank 0.
struct Graph {
  std::vector<std::string> inputs;
  // Whether some of the inputs that were traced lay in one storage.
  bool examples_share_memory = false;
  // Whether tracing has left out each `contiguous` that had nothing to do, as
  // torch.export does.
  bool omits_idle_contiguous = false;
  // Tied weights are one object.
  std::map<std::string, std::shared_ptr<const Weight>> weights;
  std::vector<SizeGuard> guards;
  std::vector<AtenCall> calls;
  std::vector<Argument> outputs;
  // For inputs and weights, the tensor that replaces their elements at the end.
  std::map<std::string, std::string> updates;

  // What tracing recorded. A symbol that no input has depends on data, and
  // stands for the size or the int in which it first appears alone.
  //
  // Needed of inputs and weights; an error where a type is not supported.
  std::map<std::string, absl::StatusOr<TensorMeta>> metas;
  // Needed of the ints that no call defines.
  std::map<std::string, SymInt> integers;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_GRAPH_H_
