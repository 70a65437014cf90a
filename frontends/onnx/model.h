#ifndef POLYLOOM_FRONTENDS_ONNX_MODEL_H_
#define POLYLOOM_FRONTENDS_ONNX_MODEL_H_

// What an ONNX file holds, free of protobuf. A type that Polyloom lacks is kept
// as an error, which counts only once a node needs it.

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "sdfg/array.h"
#include "sdfg/dtype.h"

namespace polyloom::onnx {

template <typename T>
using ByName = std::map<std::string, T, std::less<>>;

using Ints = std::vector<int64_t>;

// The types that the IR lacks, and that a model may store numbers in.
enum class NarrowType : uint8_t {
  kFloat8E4M3 = 17,  // As in TensorProto.DataType.
  kFloat8E4M3Fnuz,
  kFloat8E5M2,
  kFloat8E5M2Fnuz,
  kUint4,
  kInt4,
};

struct NarrowArray {
  NarrowType type;
  Ints shape;
  // Integers lie two in a byte, the first in its low half. The bytes have
  // `shape` with half of its last size, or are flat if that is odd.
  Array bytes;
};

using StoredTensor = std::variant<Array, NarrowArray>;

struct Graph;

// Stands for an attribute of the call, in the body of a function.
struct Reference {
  std::string name;
};

// The status is for a kind that is not supported.
using NodeAttribute =
    std::variant<absl::Status, int64_t, double, std::string, Array, NarrowArray,
                 Ints, std::vector<double>, std::vector<std::string>,
                 std::shared_ptr<const Graph>, Reference>;

struct GraphNode {
  std::string name;
  std::string domain;  // Empty for ONNX's own operators.
  std::string op;
  std::string overload;
  // An empty name is an optional input or output that is left out.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  ByName<NodeAttribute> attributes;
  // The values that its subgraphs take from outside.
  std::vector<std::string> captures;

  // As in "Conv" or "com.example.Block:small".
  std::string QualifiedOp() const;
  // The operator, and the name of the node or else of its first output.
  std::string Label() const;
  std::vector<const Graph*> Subgraphs() const;
};

// An input or output of a graph.
struct Declaration {
  // A number, a name, or an empty name if nothing is said of it.
  using Size = std::variant<int64_t, std::string>;

  std::string name;
  absl::StatusOr<DType> dtype;
  std::optional<std::vector<Size>> shape;
};

struct Graph {
  // Without those that only declare an initializer.
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  ByName<absl::StatusOr<StoredTensor>> initializers;
  // Those that the outputs need, each after all that it needs.
  std::vector<GraphNode> nodes;
  // The values that it uses, but does not define.
  std::vector<std::string> captures;
};

struct Function {
  Graph body;
  ByName<NodeAttribute> defaults;
  std::optional<int64_t> opset;
};

struct Model {
  Graph graph;
  ByName<Function> functions;  // By QualifiedOp().
  // The version of ONNX's own operators, if it imports them.
  std::optional<int64_t> opset;
};

// The element type with this number in TensorProto.DataType.
absl::StatusOr<DType> ElementType(int64_t number);
std::optional<NarrowType> NarrowTypeNumbered(int64_t number);

std::string_view NameOf(NarrowType type);
inline bool HasFourBits(NarrowType type) {
  return type == NarrowType::kUint4 || type == NarrowType::kInt4;
}

// A name from the file, for a message.
std::string Quoted(std::string_view name);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_MODEL_H_
