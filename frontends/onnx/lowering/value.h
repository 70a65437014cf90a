#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_VALUE_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_VALUE_H_

#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "frontends/onnx/model.h"
#include "sdfg/array.h"
#include "sdfg/memlet.h"
#include "sdfg/scalar.h"

namespace polyloom::onnx {

// What a name in a graph stands for while it is lowered. It never changes.
struct Value {
  // An input that is left out, or an optional without an element.
  struct Absent {};
  struct Constant {
    Array array;
    std::string name;
  };
  // A few elements, in row-major order, that are formulas of sizes.
  struct Symbolic {
    Ints shape;
    std::vector<Scalar> elements;
  };
  // Elements of a type that the IR lacks. Only narrow_types.h reads them.
  struct Narrow {
    NarrowType type;
    std::shared_ptr<const Value> bytes;
    // Without it, each element has a byte of its own. With it, the bytes are
    // those of a NarrowArray of this shape.
    std::optional<Ints> packed_shape;
  };
  using Sequence = std::vector<Value>;

  static Value Of(const StoredTensor& tensor, const std::string& name);

  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&content);
  }
  // Whether its elements are known when compiling.
  bool IsKnown() const { return As<Constant>() || As<Symbolic>(); }

  // A view holds data of the run. A status says why the value cannot be used.
  std::variant<Absent, Constant, Symbolic, View, Narrow, Sequence, absl::Status>
      content;
  // The inputs of the model on whose elements it depends.
  std::set<std::string_view> sources;
  // For a view of halves, the float32 that they were rounded from, if it is
  // kept.
  std::optional<View> unrounded;
  // For a view of dequantized weights, their formula. With it, a table can stay
  // narrow in memory.
  std::optional<Scalar> formula;
};

using Values = absl::StatusOr<std::vector<Value>>;

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_VALUE_H_
