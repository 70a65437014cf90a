#ifndef POLYLOOM_COMPILER_API_OBJECTS_H_
#define POLYLOOM_COMPILER_API_OBJECTS_H_

// What the types of boundary.h stand for inside the library.

#include <memory>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/program.h"
#include "polyloom/boundary.h"
#include "sdfg/array.h"
#include "sdfg/attributes.h"
#include "sdfg/builder/builder.h"
#include "sdfg/ops/operator.h"
#include "sdfg/sdfg.h"

namespace polyloom::boundary {

// A graph under construction, or one run of a definition. The user may keep a
// tensor for longer than its builder lasts, and then finds its scope closed.
struct Scope {
  bool is_open = true;
  // An operator's expansion must hold no further library nodes.
  bool expands_calls = false;
};

struct ScopedTensor {
  ScopedTensor(Tensor tensor, std::shared_ptr<const Scope> scope);

  Tensor tensor;
  std::shared_ptr<const Scope> scope;
  std::vector<Size> shape;
};

struct Graph {
  explicit Graph(Sdfg sdfg) : sdfg(std::move(sdfg)) {}
  ~Graph() { scope->is_open = false; }

  Sdfg sdfg;
  Builder builder{sdfg};
  std::shared_ptr<Scope> scope = std::make_shared<Scope>();
};

struct Object {
  template <typename T, typename... Arguments>
  explicit Object(std::in_place_type_t<T> type, Arguments&&... arguments)
      : value(type, std::forward<Arguments>(arguments)...) {}

  std::variant<Array, ScopedTensor, Graph, Program> value;
};

// For the other side, which releases it.
template <typename T, typename... Arguments>
Object* New(Arguments&&... arguments) {
  return new Object(std::in_place_type<T>,
                    std::forward<Arguments>(arguments)...);
}

inline std::string_view ViewOf(Text text) { return {text.data, text.size}; }

Size ToSize(const SymInt& size);
Shape ToShape(Span<Size> sizes);
Attributes ToAttributes(Span<Attribute> flat);

// The tensor that `object` holds, if `scope` is open and is the tensor's.
absl::StatusOr<Tensor> TensorIn(const Scope& scope, Object* object);

// Runs a user's definition in a scope of its own.
Results Run(Definition definition, const Operands& inputs,
            const Attributes& attributes, bool expands_calls);

}  // namespace polyloom::boundary

#endif  // POLYLOOM_COMPILER_API_OBJECTS_H_
