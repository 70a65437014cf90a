#include "frontends/onnx/proto/read_model.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "absl/types/span.h"
#include "frontends/onnx/proto/files.h"
#include "frontends/onnx/proto/order_nodes.h"
#include "onnx/onnx-ml.upb.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

namespace fs = std::filesystem;

std::string Text(upb_StringView text) { return {text.data, text.size}; }

// The elements of a repeated field.
template <typename T, typename Message>
absl::Span<const T> Each(const T* (*field)(const Message*, size_t*),
                         const Message* message) {
  size_t size = 0;
  const T* first = field(message, &size);
  return {first, size};
}

std::vector<std::string> Texts(absl::Span<const upb_StringView> field) {
  std::vector<std::string> texts(field.size());
  std::ranges::transform(field, texts.begin(), Text);
  return texts;
}

template <typename To, typename From>
std::vector<To> Numbers(absl::Span<const From> field) {
  return {field.begin(), field.end()};
}

std::string Domain(upb_StringView name) {
  return Text(name) == "ai.onnx" ? "" : Text(name);
}

std::optional<int64_t> OwnOpset(
    absl::Span<const onnx_OperatorSetIdProto* const> imports) {
  std::optional<int64_t> version;
  for (const onnx_OperatorSetIdProto* set : imports) {
    if (!Domain(onnx_OperatorSetIdProto_domain(set)).empty()) continue;
    version =
        std::max(version.value_or(0), onnx_OperatorSetIdProto_version(set));
  }
  return version;
}

// Each number holds an element in its low bytes.
template <typename T>
absl::StatusOr<Array> FromNumbers(DType dtype, Ints shape,
                                  absl::Span<const T> numbers) {
  const size_t width = ByteSize(dtype);
  std::string bytes(numbers.size() * width, '\0');
  for (size_t i = 0; i < numbers.size(); ++i) {
    std::memcpy(&bytes[i * width], &numbers[i], width);
  }
  return Array::FromBytes(dtype, std::move(shape), bytes);
}

// The shape of NarrowArray::bytes, for elements of four bits.
absl::StatusOr<Ints> ShapeOfPairs(Ints shape) {
  if (!shape.empty() && shape.back() % 2 == 0) {
    shape.back() /= 2;
    return shape;
  }
  int64_t count = 1;
  for (const int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(count, size, &count)) {
      return Invalid("a size is negative or too large");
    }
  }
  return Ints{count / 2 + count % 2};
}

Declaration ReadDeclaration(const onnx_ValueInfoProto* proto) {
  Declaration declared{.name = Text(onnx_ValueInfoProto_name(proto)),
                       .dtype = Invalid("it has no type")};
  const onnx_TypeProto* type = onnx_ValueInfoProto_type(proto);
  if (type == nullptr) return declared;
  const onnx_TypeProto_Tensor* tensor = onnx_TypeProto_tensor_type(type);
  if (tensor == nullptr) {
    declared.dtype =
        Unsupported("a model takes and gives only dense tensors, and no ",
                    "sequences, maps or optionals");
    return declared;
  }
  declared.dtype = ElementType(onnx_TypeProto_Tensor_elem_type(tensor));
  const onnx_TensorShapeProto* shape = onnx_TypeProto_Tensor_shape(tensor);
  if (shape == nullptr) return declared;
  std::vector<Declaration::Size>& sizes = declared.shape.emplace();
  for (const auto* size : Each(onnx_TensorShapeProto_dim, shape)) {
    // Exporters also spell an unknown size as -1 or "?".
    const int64_t number = onnx_TensorShapeProto_Dimension_dim_value(size);
    std::string name = Text(onnx_TensorShapeProto_Dimension_dim_param(size));
    if (onnx_TensorShapeProto_Dimension_has_dim_value(size) && number >= 0) {
      sizes.emplace_back(number);
    } else {
      sizes.emplace_back(name == "?" ? "" : std::move(name));
    }
  }
  return declared;
}

// Whether the bytes of a message are needed once they have been read.
enum class Bytes : bool { kKept, kConsumed };

// Gives the whole pages among `bytes` back to the system.
void Discard(std::string_view bytes) {
  const size_t page = getpagesize();
  void* start = const_cast<char*>(bytes.data());
  size_t size = bytes.size();
  if (std::align(page, page, start, size) == nullptr) return;
  madvise(start, size / page * page, MADV_DONTNEED);
}

class Reader {
 public:
  Reader(const fs::path& path, Bytes bytes) : path_(path), bytes_(bytes) {}

  absl::StatusOr<Model> Read(const onnx_ModelProto* proto) {
    const onnx_GraphProto* graph = onnx_ModelProto_graph(proto);
    if (graph == nullptr) return Invalid("no ONNX model: it has no graph");
    const auto imports = Each(onnx_ModelProto_opset_import, proto);
    if (imports.empty()) {
      return Invalid("the model imports no opset; the file may be cut short");
    }
    Model model{.opset = OwnOpset(imports)};
    ASSIGN_OR_RETURN(model.graph, Read(graph));
    for (const auto* function : Each(onnx_ModelProto_functions, proto)) {
      const std::string op =
          GraphNode{.domain = Domain(onnx_FunctionProto_domain(function)),
                    .op = Text(onnx_FunctionProto_name(function)),
                    .overload = Text(onnx_FunctionProto_overload(function))}
              .QualifiedOp();
      if (model.functions.contains(op)) {
        return Invalid("the function ", Quoted(op), " is defined twice");
      }
      ASSIGN_OR_RETURN(model.functions[op],
                       At("function " + Quoted(op), Read(function)));
    }
    return model;
  }

 private:
  absl::StatusOr<StoredTensor> Read(const onnx_TensorProto* proto) {
    const int64_t type = onnx_TensorProto_data_type(proto);
    const Ints shape = Numbers<int64_t>(Each(onnx_TensorProto_dims, proto));
    if (const std::optional<NarrowType> narrow = NarrowTypeNumbered(type)) {
      ASSIGN_OR_RETURN(const Ints stored,
                       HasFourBits(*narrow) ? ShapeOfPairs(shape) : shape);
      ASSIGN_OR_RETURN(Array bytes, ReadElements(proto, DType::kUint8, stored));
      return NarrowArray{*narrow, shape, std::move(bytes)};
    }
    ASSIGN_OR_RETURN(const DType dtype, ElementType(type));
    ASSIGN_OR_RETURN(Array array, ReadElements(proto, dtype, shape));
    return array;
  }

  absl::StatusOr<Array> ReadElements(const onnx_TensorProto* proto, DType dtype,
                                     const Ints& shape) {
    if (onnx_TensorProto_data_location(proto) == onnx_TensorProto_EXTERNAL) {
      ByName<std::string> entries;
      for (const auto* entry : Each(onnx_TensorProto_external_data, proto)) {
        entries[Text(onnx_StringStringEntryProto_key(entry))] =
            Text(onnx_StringStringEntryProto_value(entry));
      }
      ASSIGN_OR_RETURN(Array array, Array::Create(dtype, shape));
      RETURN_IF_ERROR(ReadExternalData(path_, entries, taken_, array));
      return array;
    }
    if (const upb_StringView raw = onnx_TensorProto_raw_data(proto);
        raw.size > 0) {
      auto array = Array::FromBytes(dtype, shape, {raw.data, raw.size});
      if (bytes_ == Bytes::kConsumed) Discard({raw.data, raw.size});
      return array;
    }
    const auto from = [&](auto field) {
      return FromNumbers(dtype, shape, Each(field, proto));
    };
    switch (dtype) {
      case DType::kFloat32:
        return from(onnx_TensorProto_float_data);
      case DType::kFloat64:
        return from(onnx_TensorProto_double_data);
      case DType::kInt64:
        return from(onnx_TensorProto_int64_data);
      case DType::kUint32:
      case DType::kUint64:
        return from(onnx_TensorProto_uint64_data);
      default:
        return from(onnx_TensorProto_int32_data);
    }
  }

  absl::StatusOr<NodeAttribute> Read(const onnx_AttributeProto* proto) {
    if (std::string name = Text(onnx_AttributeProto_ref_attr_name(proto));
        !name.empty()) {
      return Reference{std::move(name)};
    }
    switch (onnx_AttributeProto_type(proto)) {
      case onnx_AttributeProto_INT:
        return onnx_AttributeProto_i(proto);
      case onnx_AttributeProto_FLOAT:
        return double{onnx_AttributeProto_f(proto)};
      case onnx_AttributeProto_STRING:
        return Text(onnx_AttributeProto_s(proto));
      case onnx_AttributeProto_INTS:
        return Numbers<int64_t>(Each(onnx_AttributeProto_ints, proto));
      case onnx_AttributeProto_FLOATS:
        return Numbers<double>(Each(onnx_AttributeProto_floats, proto));
      case onnx_AttributeProto_STRINGS:
        return Texts(Each(onnx_AttributeProto_strings, proto));
      case onnx_AttributeProto_TENSOR: {
        if (!onnx_AttributeProto_has_t(proto)) break;
        const auto tensor = Read(onnx_AttributeProto_t(proto));
        if (absl::IsUnimplemented(tensor.status())) {
          return NodeAttribute(tensor.status());
        }
        RETURN_IF_ERROR(tensor.status());
        return std::visit([](const auto& x) { return NodeAttribute(x); },
                          *tensor);
      }
      case onnx_AttributeProto_GRAPH: {
        if (!onnx_AttributeProto_has_g(proto)) break;
        ASSIGN_OR_RETURN(Graph graph, Read(onnx_AttributeProto_g(proto)));
        return std::make_shared<const Graph>(std::move(graph));
      }
      default:
        break;
    }
    return NodeAttribute(Unsupported("its kind is not supported"));
  }

  absl::StatusOr<ByName<NodeAttribute>> Read(
      absl::Span<const onnx_AttributeProto* const> protos) {
    ByName<NodeAttribute> attributes;
    for (const onnx_AttributeProto* proto : protos) {
      const std::string name = Text(onnx_AttributeProto_name(proto));
      if (attributes.contains(name)) {
        return Invalid("attribute ", Quoted(name), " is given twice");
      }
      ASSIGN_OR_RETURN(attributes[name],
                       At("attribute " + Quoted(name), Read(proto)));
    }
    return attributes;
  }

  // Finishes `graph` with its nodes.
  absl::Status Read(absl::Span<const onnx_NodeProto* const> protos,
                    Graph& graph) {
    for (const onnx_NodeProto* proto : protos) {
      GraphNode node{.name = Text(onnx_NodeProto_name(proto)),
                     .domain = Domain(onnx_NodeProto_domain(proto)),
                     .op = Text(onnx_NodeProto_op_type(proto)),
                     .overload = Text(onnx_NodeProto_overload(proto)),
                     .inputs = Texts(Each(onnx_NodeProto_input, proto)),
                     .outputs = Texts(Each(onnx_NodeProto_output, proto))};
      ASSIGN_OR_RETURN(
          node.attributes,
          At(node.Label(), Read(Each(onnx_NodeProto_attribute, proto))));
      for (const Graph* inner : node.Subgraphs()) {
        node.captures.insert(node.captures.end(), inner->captures.begin(),
                             inner->captures.end());
      }
      graph.nodes.push_back(std::move(node));
    }
    return OrderNodes(graph);
  }

  absl::StatusOr<Graph> Read(const onnx_GraphProto* proto) {
    Graph graph;
    const auto initialize = [&](const onnx_TensorProto* tensor,
                                const absl::StatusOr<StoredTensor>& array) {
      const std::string name = Text(onnx_TensorProto_name(tensor));
      const auto [entry, is_new] = graph.initializers.emplace(
          name, At("initializer " + Quoted(name), array));
      if (!is_new) return Invalid("there are two initializers ", Quoted(name));
      const absl::Status& status = entry->second.status();
      return absl::IsUnimplemented(status) ? absl::OkStatus() : status;
    };
    for (const auto* tensor : Each(onnx_GraphProto_initializer, proto)) {
      RETURN_IF_ERROR(initialize(tensor, Read(tensor)));
    }
    for (const auto* sparse : Each(onnx_GraphProto_sparse_initializer, proto)) {
      if (!onnx_SparseTensorProto_has_values(sparse)) continue;
      RETURN_IF_ERROR(
          initialize(onnx_SparseTensorProto_values(sparse),
                     Unsupported("sparse tensors are not supported")));
    }
    for (const auto* input : Each(onnx_GraphProto_input, proto)) {
      Declaration declared = ReadDeclaration(input);
      if (graph.initializers.contains(declared.name)) continue;
      graph.inputs.push_back(std::move(declared));
    }
    for (const auto* output : Each(onnx_GraphProto_output, proto)) {
      graph.outputs.push_back(ReadDeclaration(output));
    }
    RETURN_IF_ERROR(Read(Each(onnx_GraphProto_node, proto), graph));
    return graph;
  }

  absl::StatusOr<Function> Read(const onnx_FunctionProto* proto) {
    Function function{
        .opset = OwnOpset(Each(onnx_FunctionProto_opset_import, proto))};
    for (const upb_StringView name : Each(onnx_FunctionProto_input, proto)) {
      function.body.inputs.emplace_back().name = Text(name);
    }
    for (const upb_StringView name : Each(onnx_FunctionProto_output, proto)) {
      function.body.outputs.emplace_back().name = Text(name);
    }
    ASSIGN_OR_RETURN(function.defaults,
                     Read(Each(onnx_FunctionProto_attribute_proto, proto)));
    RETURN_IF_ERROR(Read(Each(onnx_FunctionProto_node, proto), function.body));
    return function;
  }

  const fs::path& path_;
  Bytes bytes_;
  ByName<int64_t> taken_;  // Bytes, of each file with external data.
};

absl::StatusOr<Model> Parse(std::string_view bytes, Reader reader) {
  if (bytes.empty()) return Invalid("the file is empty");
  const std::unique_ptr<upb_Arena, void (*)(upb_Arena*)> arena(upb_Arena_New(),
                                                               upb_Arena_Free);
  onnx_ModelProto* proto = onnx_ModelProto_new(arena.get());
  const upb_DecodeStatus status = upb_Decode(
      bytes.data(), bytes.size(), reinterpret_cast<upb_Message*>(proto),
      &onnx__ModelProto_msg_init, nullptr, kUpb_DecodeOption_AliasString,
      arena.get());
  if (status == kUpb_DecodeStatus_MaxDepthExceeded) {
    return Unsupported(
        "its subgraphs or types are nested too deeply; protobuf ",
        "allows 100 levels, and a subgraph takes 3");
  }
  if (status != kUpb_DecodeStatus_Ok) {
    return Invalid("the file is damaged, cut short, or no ONNX model in ",
                   "protobuf's binary format");
  }
  return reader.Read(proto);
}

}  // namespace

absl::StatusOr<Model> ReadModel(const fs::path& path) {
  ASSIGN_OR_RETURN(const Array file, ReadModelFile(path));
  return Parse(file.bytes(), Reader(path, Bytes::kConsumed));
}

absl::StatusOr<Model> ParseModel(std::string_view bytes, const fs::path& path) {
  return Parse(bytes, Reader(path, Bytes::kKept));
}

}  // namespace polyloom::onnx
