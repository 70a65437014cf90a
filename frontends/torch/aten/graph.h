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

namespace polyloom::torch {

// A Python value. Any int is a SymInt. A status stands for a value that has no
// form here, and says so if an operator needs it.
struct Argument {
  struct None {};
  struct TensorName {
    std::string name;
  };
  using List = std::vector<Argument>;

  std::variant<None, bool, SymInt, double, std::string, DType, TensorName, List,
               absl::Status>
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

struct AtenCall {
  std::string op;                             // As in "relu" and "add.Tensor".
  std::map<std::string, Argument> arguments;  // Defaults may be left out.
  std::vector<std::string> results;           // Tuples and lists flattened.
  SourceLocation location;
};

// A parameter, buffer or constant, which is loaded only if it is used.
struct Weight {
  std::string label;
  std::function<absl::StatusOr<Array>()> load;
};

// Tensors go by name, and each name is defined once.
struct Graph {
  std::vector<std::string> inputs;
  // Whether some of the inputs that were traced lay in one storage.
  bool examples_share_memory = false;
  // Tied weights are one object.
  std::map<std::string, std::shared_ptr<const Weight>> weights;
  std::vector<AtenCall> calls;
  std::vector<Argument> outputs;
  // For inputs and weights, the tensor that replaces their elements at the end.
  std::map<std::string, std::string> updates;
  // Of every tensor; an error where its type is not supported.
  std::map<std::string, absl::StatusOr<TensorMeta>> metas;
};

}  // namespace polyloom::torch

#endif  // POLYLOOM_FRONTENDS_TORCH_ATEN_GRAPH_H_
