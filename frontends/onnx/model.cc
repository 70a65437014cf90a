#include "frontends/onnx/model.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "sdfg/support/status.h"

namespace polyloom::onnx {
namespace {

// By their numbers in TensorProto.DataType.
constexpr auto kTypeNames = std::to_array<std::string_view>(
    {"undefined",      "float32",      "uint8",          "int8",
     "uint16",         "int16",        "int32",          "int64",
     "string",         "bool",         "float16",        "float64",
     "uint32",         "uint64",       "complex64",      "complex128",
     "bfloat16",       "float8e4m3fn", "float8e4m3fnuz", "float8e5m2",
     "float8e5m2fnuz", "uint4",        "int4",           "float4e2m1",
     "float8e8m0",     "uint2",        "int2",           "float6e2m3",
     "float6e3m2"});

}  // namespace

std::string GraphNode::QualifiedOp() const {
  return absl::StrCat(domain, domain.empty() ? "" : ".", op,
                      overload.empty() ? "" : ":", overload);
}

std::string GraphNode::Label() const {
  const auto first = std::ranges::find_if_not(outputs, &std::string::empty);
  return absl::StrCat(
      absl::Utf8SafeCEscape(QualifiedOp()), " ",
      Quoted(name.empty() && first != outputs.end() ? *first : name));
}

std::vector<const Graph*> GraphNode::Subgraphs() const {
  std::vector<const Graph*> graphs;
  for (const auto& [key, attribute] : attributes) {
    if (const auto* graph =
            std::get_if<std::shared_ptr<const Graph>>(&attribute)) {
      graphs.push_back(graph->get());
    }
  }
  return graphs;
}

absl::StatusOr<DType> ElementType(int64_t number) {
  if (number == 0) return Invalid("the type is undefined");
  if (number < 0 || number >= std::ssize(kTypeNames)) {
    return Unsupported("the type with the number ", number, " is unknown");
  }
  if (const std::optional<DType> dtype = DTypeNamed(kTypeNames[number])) {
    return *dtype;
  }
  return Unsupported("the type ", kTypeNames[number], " is not supported",
                     NarrowTypeNumbered(number) ? " here" : "");
}

std::optional<NarrowType> NarrowTypeNumbered(int64_t number) {
  if (number < static_cast<int64_t>(NarrowType::kFloat8E4M3) ||
      number > static_cast<int64_t>(NarrowType::kInt4)) {
    return std::nullopt;
  }
  return static_cast<NarrowType>(number);
}

std::string_view NameOf(NarrowType type) {
  return kTypeNames[static_cast<int>(type)];
}

std::string Quoted(std::string_view name) {
  return absl::StrCat("'", absl::Utf8SafeCEscape(name), "'");
}

}  // namespace polyloom::onnx
