#ifndef POLYLOOM_COMPILER_API_BOUNDARY_H_
#define POLYLOOM_COMPILER_API_BOUNDARY_H_

// Private: what api.cc, which the user's toolchain compiles, calls in the
// library that Polyloom's has built. No exception, allocation or type of a
// standard library crosses, so the two need agree only on C's ABI.

#include <cstddef>
#include <cstdint>

#include "polyloom/abi.h"

namespace polyloom::boundary {

// Borrowed for the length of a call.
template <typename T>
struct Span {
  const T* begin() const { return data; }
  const T* end() const { return data + size; }

  const T* data;
  size_t size;
};
using Text = Span<char>;

template <typename Container>
Span<typename Container::value_type> SpanOf(const Container& elements) {
  return {elements.data(), elements.size()};
}

// An array, a tensor, a graph or a program. One that the library hands out
// belongs to the receiver, and one that the library is given is borrowed.
struct Object;

// `value`, if `formula` is null. Equal formulas have one address, for good.
struct Size {
  int64_t value;
  const void* formula;
};

// The field that `kind` names holds the value, alone unless it is a list.
struct Attribute {
  enum class Kind : uint8_t { kInt, kFloat, kString, kSize };

  Text name;
  Kind kind;
  bool is_list;
  Span<int64_t> ints;
  Span<double> floats;
  Text string;
  Span<Size> sizes;
};

// Takes a function's results in order, or else its error.
struct Reply {
  void* context;
  void (*object)(void* context, Object* object);
  void (*text)(void* context, Text text);
  void (*error)(void* context, Text message);
};

struct Definition {
  const void* context;
  // An input that is left out is null.
  void (*define)(const void* context, Span<Object*> inputs,
                 Span<Attribute> attributes, Reply reply);
};

struct Operator {
  Text name;
  Definition definition;
  size_t required_inputs;
  size_t most_inputs;
  Span<Text> attribute_names;
};

struct CompileOptions {
  Text target;
  Text cpu;
  Text gpu;
  bool optimize;
  bool strict_fp;
  int threads;
};

// Those with a Reply do what their namesakes in api.h do.
extern "C" {

void polyloom_api_release(Object* object);
Size polyloom_api_symbol(Text name, int64_t least, int64_t most);

void polyloom_api_array(Reply reply, polyloom_dtype dtype, Span<int64_t> shape,
                        Text bytes);
polyloom_tensor polyloom_api_array_view(Object* array);

polyloom_dtype polyloom_api_tensor_dtype(Object* tensor);
Span<Size> polyloom_api_tensor_shape(Object* tensor);
void polyloom_api_elementwise(Reply reply, Text op, Span<Object*> operands);
void polyloom_api_scalar_like(Reply reply, Object* like, double value);
void polyloom_api_call(Reply reply, Text op, Span<Object*> inputs,
                       Span<Attribute> attributes);

void polyloom_api_graph(Reply reply);
void polyloom_api_copy(Reply reply, Object* graph);
void polyloom_api_read(Reply reply, Text path);
void polyloom_api_from_json(Reply reply, Text json);
void polyloom_api_to_json(Reply reply, Object* graph);
void polyloom_api_to_text(Reply reply, Object* graph);
void polyloom_api_input(Reply reply, Object* graph, Text name,
                        polyloom_dtype dtype, Span<Size> shape);
void polyloom_api_constant(Reply reply, Object* graph, Text name,
                           Object* array);
void polyloom_api_output(Reply reply, Object* graph, Text name, Object* value);
void polyloom_api_replace(Reply reply, Object* graph, Text op,
                          Definition definition);

void polyloom_api_register_operator(Reply reply, Operator op);
void polyloom_api_compile(Reply reply, Object* graph, CompileOptions options);
void polyloom_api_run(Reply reply, Object* program, Span<Object*> inputs);

}  // extern "C"

}  // namespace polyloom::boundary

#endif  // POLYLOOM_COMPILER_API_BOUNDARY_H_
