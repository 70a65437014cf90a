#include "polyloom/boundary.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/api/objects.h"
#include "compiler/check.h"
#include "compiler/compile.h"
#include "compiler/import.h"
#include "compiler/program.h"
#include "sdfg/builder/algebra.h"
#include "sdfg/io/json.h"
#include "sdfg/io/text.h"
#include "sdfg/ops/call.h"
#include "sdfg/ops/registry.h"
#include "sdfg/ops/replace.h"
#include "sdfg/support/float_environment.h"
#include "sdfg/support/status.h"
#include "sdfg/validate/validate.h"

namespace polyloom::boundary {
namespace {

// Replies with the error of `work`, or with what it throws.
void ServeInCallersMode(Reply reply, absl::FunctionRef<absl::Status()> work) {
  absl::Status status;
  try {
    status = work();
  } catch (const std::exception& error) {  // Such as a lack of memory.
    status = absl::InternalError(error.what());
  }
  if (!status.ok()) reply.error(reply.context, SpanOf(status.message()));
}

// The same in the default floating-point mode, which only a model's run leaves.
void Serve(Reply reply, absl::FunctionRef<absl::Status()> work) {
  const DefaultFloatEnvironment environment;
  ServeInCallersMode(reply, work);
}

template <typename T, typename... Arguments>
absl::Status Send(Reply reply, Arguments&&... arguments) {
  reply.object(reply.context, New<T>(std::forward<Arguments>(arguments)...));
  return absl::OkStatus();
}

absl::Status SendTensor(Reply reply, const Tensor& tensor,
                        const std::shared_ptr<const Scope>& scope) {
  RETURN_IF_ERROR(tensor.status());
  return Send<ScopedTensor>(reply, tensor, scope);
}

absl::Status SendText(Reply reply, std::string_view text) {
  reply.text(reply.context, SpanOf(text));
  return absl::OkStatus();
}

std::string ToString(Text text) { return std::string(ViewOf(text)); }

absl::StatusOr<DType> ToDType(int dtype) {
  if (dtype >= 0 && dtype < kDTypeCount) return static_cast<DType>(dtype);
  return Invalid(dtype, " is no element type");
}

const Sdfg& SdfgOf(Object* graph) { return std::get<Graph>(graph->value).sdfg; }

absl::StatusOr<Graph*> ForChange(Object* object) {
  Graph& graph = std::get<Graph>(object->value);
  if (graph.scope->is_open) return &graph;
  return Invalid("a graph cannot be changed from inside its Replace()");
}

// Tensors that all have one scope, which is open.
struct Inputs {
  static absl::StatusOr<Inputs> Of(std::string_view op, Span<Object*> objects) {
    if (objects.size == 0 || objects.data[0] == nullptr) {
      return Invalid(op, ": input 0 is missing");
    }
    Inputs inputs{.scope =
                      std::get<ScopedTensor>(objects.data[0]->value).scope};
    for (Object* object : objects) {
      std::optional<Tensor>& operand = inputs.operands.emplace_back();
      if (object == nullptr) continue;
      ASSIGN_OR_RETURN(operand, At(op, TensorIn(*inputs.scope, object)));
    }
    return inputs;
  }

  Operands operands;
  std::shared_ptr<const Scope> scope;
};

Results Expand(std::string_view op, Operands inputs,
               const Attributes& attributes) {
  ASSIGN_OR_RETURN(const polyloom::Operator* definition, FindOperator(op));
  return definition->Apply(std::move(inputs), attributes);
}

absl::StatusOr<polyloom::CompileOptions> ToOptions(CompileOptions given) {
  const std::optional<TargetKind> target = TargetNamed(ViewOf(given.target));
  if (!target) {
    return Invalid("the target \"", ViewOf(given.target),
                   "\" is neither openmp nor cuda");
  }
  if (given.threads < 0 || given.threads > 1024) {
    return Invalid(given.threads, " threads are not from 0 to 1024");
  }
  polyloom::CompileOptions options;
  options.target = *target;
  options.cpu = ToString(given.cpu);
  options.gpu = ToString(given.gpu);
  options.optimize = given.optimize;
  if (given.strict_fp) options.float_mode = FloatMode::kStrict;
  options.threads = given.threads;
  return options;
}

}  // namespace

void polyloom_api_release(Object* object) { delete object; }

Size polyloom_api_symbol(Text name, int64_t least, int64_t most) {
  return ToSize(Symbol{.name = ToString(name), .range = {least, most}});
}

void polyloom_api_array(Reply reply, polyloom_dtype dtype, Span<int64_t> shape,
                        Text bytes) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const DType type, ToDType(dtype));
    ASSIGN_OR_RETURN(
        Array array,
        Array::FromBytes(type, {shape.begin(), shape.end()}, ViewOf(bytes)));
    return Send<Array>(reply, std::move(array));
  });
}

polyloom_tensor polyloom_api_array_view(Object* array) {
  const auto& held = std::get<Array>(array->value);
  return {.data = const_cast<char*>(held.bytes().data()),
          .dtype = static_cast<int32_t>(held.dtype()),
          .rank = static_cast<int32_t>(held.shape().size()),
          .shape = held.shape().data()};
}

polyloom_dtype polyloom_api_tensor_dtype(Object* tensor) {
  return static_cast<polyloom_dtype>(
      std::get<ScopedTensor>(tensor->value).tensor.dtype());
}

Span<Size> polyloom_api_tensor_shape(Object* tensor) {
  return SpanOf(std::get<ScopedTensor>(tensor->value).shape);
}

void polyloom_api_elementwise(Reply reply, Text op, Span<Object*> operands) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Inputs inputs, Inputs::Of(ViewOf(op), operands));
    ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                     Expand("elementwise", std::move(inputs.operands),
                            {{"op", ToString(op)}}));
    return SendTensor(reply, results[0], inputs.scope);
  });
}

void polyloom_api_scalar_like(Reply reply, Object* like, double value) {
  Serve(reply, [&]() -> absl::Status {
    const auto& scope = std::get<ScopedTensor>(like->value).scope;
    ASSIGN_OR_RETURN(const Tensor tensor, TensorIn(*scope, like));
    const DType dtype = tensor.dtype();
    if (!IsFloat(dtype) && Literal::Float(dtype, value).AsDouble() != value) {
      return Invalid(value, " is not of the type ", Name(dtype));
    }
    return SendTensor(reply, ScalarLike(tensor, value), scope);
  });
}

void polyloom_api_call(Reply reply, Text op, Span<Object*> inputs,
                       Span<Attribute> attributes) {
  Serve(reply, [&]() -> absl::Status {
    const std::string_view name = ViewOf(op);
    ASSIGN_OR_RETURN(const Inputs given, Inputs::Of(name, inputs));
    const Attributes values = ToAttributes(attributes);
    ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                     given.scope->expands_calls
                         ? Expand(name, given.operands, values)
                         : Call(name, given.operands, values));
    for (const Tensor& result : results) {
      RETURN_IF_ERROR(SendTensor(reply, result, given.scope));
    }
    return absl::OkStatus();
  });
}

void polyloom_api_graph(Reply reply) {
  Serve(reply, [&] { return Send<Graph>(reply, Sdfg()); });
}

void polyloom_api_copy(Reply reply, Object* graph) {
  Serve(reply, [&] { return Send<Graph>(reply, SdfgOf(graph)); });
}

void polyloom_api_read(Reply reply, Text path) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Sdfg sdfg, Import(ToString(path)));
    return Send<Graph>(reply, std::move(sdfg));
  });
}

void polyloom_api_from_json(Reply reply, Text json) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Sdfg sdfg, FromJson(ViewOf(json)));
    RETURN_IF_ERROR(Validate(sdfg));
    return Send<Graph>(reply, std::move(sdfg));
  });
}

void polyloom_api_to_json(Reply reply, Object* graph) {
  Serve(reply, [&] { return SendText(reply, ToJson(SdfgOf(graph))); });
}

void polyloom_api_to_text(Reply reply, Object* graph) {
  Serve(reply, [&] { return SendText(reply, ToText(SdfgOf(graph))); });
}

void polyloom_api_input(Reply reply, Object* graph, Text name,
                        polyloom_dtype dtype, Span<Size> shape) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Graph* const open, ForChange(graph));
    ASSIGN_OR_RETURN(const DType type, At(ViewOf(name), ToDType(dtype)));
    return SendTensor(reply,
                      open->builder.Input(ToString(name), type, ToShape(shape)),
                      open->scope);
  });
}

void polyloom_api_constant(Reply reply, Object* graph, Text name,
                           Object* array) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Graph* const open, ForChange(graph));
    return SendTensor(
        reply,
        open->builder.Constant(ToString(name), std::get<Array>(array->value)),
        open->scope);
  });
}

void polyloom_api_output(Reply reply, Object* graph, Text name, Object* value) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Graph* const open, ForChange(graph));
    ASSIGN_OR_RETURN(const Tensor tensor,
                     At(ViewOf(name), TensorIn(*open->scope, value)));
    return open->builder.Output(ToString(name), tensor);
  });
}

void polyloom_api_replace(Reply reply, Object* graph, Text op,
                          Definition definition) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(Graph* const open, ForChange(graph));
    ASSIGN_OR_RETURN(const polyloom::Operator* kind, FindOperator(ViewOf(op)));
    open->scope->is_open = false;
    const absl::Cleanup opener = [&] { open->scope->is_open = true; };
    return ReplaceLibraryNodes(
        open->sdfg, [&](const LibraryNode& node, Operands inputs) -> Results {
          if (node.op != kind->name) return std::vector<Tensor>();
          inputs.resize(kind->most_inputs);
          return At(node.op, Run(definition, inputs, node.attributes,
                                 /*expands_calls=*/false));
        });
  });
}

void polyloom_api_register_operator(Reply reply, Operator op) {
  Serve(reply, [&]() -> absl::Status {
    // A node is added to the graph of its first input.
    if (op.required_inputs < 1 || op.required_inputs > op.most_inputs) {
      return Invalid(ViewOf(op.name),
                     ": required_inputs is not from 1 to most_inputs");
    }
    const auto define = [definition = op.definition](
                            const Operands& inputs,
                            const Attributes& attributes) -> Results {
      Results results =
          Run(definition, inputs, attributes, /*expands_calls=*/true);
      if (results.ok() && results->empty()) return Invalid("has no results");
      return results;
    };
    std::vector<std::string_view> names(op.attribute_names.size);
    std::ranges::transform(op.attribute_names, names.begin(), ViewOf);
    return RegisterOperator({ViewOf(op.name), define, op.required_inputs,
                             op.most_inputs, std::move(names)});
  });
}

void polyloom_api_compile(Reply reply, Object* graph, CompileOptions options) {
  Serve(reply, [&]() -> absl::Status {
    ASSIGN_OR_RETURN(const auto checked, ToOptions(options));
    ASSIGN_OR_RETURN(Program program, Program::Compile(SdfgOf(graph), checked));
    return Send<Program>(reply, std::move(program));
  });
}

void polyloom_api_run(Reply reply, Object* program, Span<Object*> inputs) {
  ServeInCallersMode(reply, [&]() -> absl::Status {
    const auto& model = std::get<Program>(program->value);
    // These share the caller's elements until they are written.
    std::vector<Array> arrays;
    for (Object* input : inputs)
      arrays.push_back(std::get<Array>(input->value));
    ASSIGN_OR_RETURN(std::vector<Array> results,
                     ResultsOf(model, std::move(arrays)));
    for (Array& result : results) {
      RETURN_IF_ERROR(Send<Array>(reply, std::move(result)));
    }
    return absl::OkStatus();
  });
}

}  // namespace polyloom::boundary
