// Follows PyTorch's torch/_export/serde/schema.py. The exceptions with which
// nlohmann::json reports a missing or mistyped field stop in ReadProgram().

#include "frontends/torch/pt2/read_program.h"

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "frontends/torch/pt2/archive.h"
#include "frontends/torch/pt2/load_tensor.h"
#include "frontends/torch/pt2/location.h"
#include "frontends/torch/pt2/symbols.h"
#include "nlohmann/json.hpp"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using Json = nlohmann::json;

constexpr int kSchemaMajorVersion = 8;
constexpr int kStridedLayout = 7;

// A union is an object whose one key names its kind.
struct Union {
  explicit Union(const Json& json)
      : kind(json.begin().key()), value(json.at(kind)) {}

  std::string kind;
  const Json& value;
};

std::string Text(const Json& json) { return json.get<std::string>(); }

absl::StatusOr<DType> ReadDType(const Json& code) {
  // clang-format off
  switch (code.get<int>()) {
    case 1:  return DType::kUint8;
    case 2:  return DType::kInt8;
    case 3:  return DType::kInt16;
    case 4:  return DType::kInt32;
    case 5:  return DType::kInt64;
    case 7:  return DType::kFloat32;
    case 8:  return DType::kFloat64;
    case 12: return DType::kBool;
    case 28: return DType::kUint16;
    case 34: return DType::kUint32;
    case 35: return DType::kUint64;
    case 6:  return Unsupported("float16 is not supported; use float32");
    case 13: return Unsupported("bfloat16 is not supported; use float32");
    default: return Unsupported("complex and 8-bit floats are not supported");
  }
  // clang-format on
}

// Infinities and NaN are strings.
absl::StatusOr<double> ReadFloat(const Json& json) {
  double value = 0;
  if (json.is_string() && absl::SimpleAtod(Text(json), &value)) return value;
  return json.get<double>();
}

template <typename T>
Argument ValueOrError(absl::StatusOr<T> value) {
  if (!value.ok()) return {value.status()};
  return {*std::move(value)};
}

void AppendNames(const Argument& result, std::vector<std::string>& names) {
  if (const auto* list = result.As<Argument::List>()) {
    for (const Argument& element : *list) AppendNames(element, names);
  } else if (const auto* tensor = result.As<Argument::TensorName>()) {
    names.push_back(tensor->name);
  }
}

// Such calls need no lowering, since the file has a formula for each size.
bool ComputesWithSizes(const Json& node) {
  const std::string target = Text(node.at("target"));
  const Json& outputs = node.at("outputs");
  return (!target.starts_with("torch.ops.") ||
          target.starts_with("torch.ops.aten.sym_")) &&
         outputs.size() == 1 && Union(outputs[0]).kind.starts_with("as_sym_");
}

class Reader {
 public:
  Reader(std::shared_ptr<const Archive> archive, const Json& program)
      : archive_(std::move(archive)),
        program_(program),
        signature_(program.at("graph_module").at("signature")),
        json_graph_(program.at("graph_module").at("graph")) {}

  absl::StatusOr<Graph> Read() && {
    RETURN_IF_ERROR(ReadStoredWeights("weights"));
    RETURN_IF_ERROR(ReadStoredWeights("constants"));
    for (const Json& spec : signature_.at("input_specs")) {
      RETURN_IF_ERROR(ReadInput(Union(spec)));
    }
    graph_.examples_share_memory = ExamplesShareMemory();
    RETURN_IF_ERROR(ReadGuards());
    for (const auto& [name, meta] : json_graph_.at("tensor_values").items()) {
      graph_.metas.emplace(name, ReadMeta(meta));
    }
    for (const Json& node : json_graph_.at("nodes")) {
      if (!ComputesWithSizes(node)) graph_.calls.push_back(ReadCall(node));
    }
    for (const Json& spec : signature_.at("output_specs")) {
      RETURN_IF_ERROR(ReadOutput(Union(spec)));
    }
    return std::move(graph_);
  }

 private:
  absl::Status ReadStoredWeights(std::string_view kind) {
    const std::string folder = absl::StrCat("data/", kind, "/");
    ASSIGN_OR_RETURN(const std::string text,
                     archive_->Read(absl::StrCat(folder, archive_->program(),
                                                 "_", kind, "_config.json")));
    const Json config = Json::parse(text);
    std::map<std::string, std::shared_ptr<const Weight>> by_content;
    for (const auto& [label, payload] : config.at("config").items()) {
      const std::string entry = folder + Text(payload.at("path_name"));
      const absl::StatusOr<TensorMeta> meta =
          payload.at("use_pickle").get<bool>()
              ? Unsupported("it is a pickled object, and nothing is unpickled")
              : ReadMeta(payload.at("tensor_meta"));
      auto& weight = by_content[entry + payload.at("tensor_meta").dump()];
      if (weight == nullptr) {
        weight = std::make_shared<Weight>(
            label,
            [archive = archive_, entry, meta]() -> absl::StatusOr<Array> {
              RETURN_IF_ERROR(meta.status());
              return LoadTensor(*archive, entry, *meta);
            });
      }
      stored_[label] = weight;
    }
    return absl::OkStatus();
  }

  absl::Status ReadInput(const Union& spec) {
    // The trace has the value of such an input built in.
    if (spec.kind == "constant_input") return absl::OkStatus();
    if (spec.kind == "user_input") {
      return ReadUserInput(Union(spec.value.at("arg")));
    }
    if (spec.kind != "parameter" && spec.kind != "buffer" &&
        spec.kind != "tensor_constant") {
      return Unsupported("inputs of kind ", spec.kind, " are not supported");
    }
    const std::string label = Text(spec.value.at(spec.kind + "_name"));
    if (!stored_.contains(label)) {
      return Invalid("the archive lacks the weight ", label);
    }
    const std::string name = Text(spec.value.at("arg").at("name"));
    graph_.weights[name] = stored_[label];
    weight_names_[label] = name;
    return absl::OkStatus();
  }

  absl::Status ReadUserInput(const Union& input) {
    if (input.kind != "as_tensor") {
      return Unsupported("an input that varies must be a tensor, unlike ",
                         input.value.dump());
    }
    const std::string name = Text(input.value.at("name"));
    graph_.inputs.push_back(name);
    std::vector<Symbols::Size> sizes;
    for (const Json& json :
         json_graph_.at("tensor_values").at(name).at("sizes")) {
      const Union size(json);
      if (size.kind == "as_int") {
        sizes.push_back({size.value.dump(), size.value.get<int64_t>()});
      } else {
        sizes.push_back({Text(size.value.at("expr_str")),
                         size.value.at("hint").at("as_int").get<int64_t>()});
      }
    }
    return symbols_.AddInput(name, std::move(sizes));
  }

  // False also if the examples were left out of the archive.
  bool ExamplesShareMemory() const {
    const int64_t count = std::ssize(graph_.inputs);
    const std::string entry =
        absl::StrCat("data/sample_inputs/", archive_->program(), ".pt");
    return count > 1 && archive_->CountStorages(entry).value_or(count) < count;
  }

  absl::Status ReadGuards() {
    const auto bound = [](const Json& json, int64_t none) {
      return json.is_null() ? none : json.get<int64_t>();
    };
    for (const auto& [size, range] : program_.at("range_constraints").items()) {
      RETURN_IF_ERROR(symbols_.RequireRange(
          size, {bound(range.at("min_val"), Interval::kNoMin),
                 bound(range.at("max_val"), Interval::kNoMax)}));
    }
    for (const Json& guard : program_.value("guards_code", Json::array())) {
      RETURN_IF_ERROR(symbols_.RequireGuard(Text(guard)));
    }
    return absl::OkStatus();
  }

  absl::Status ReadOutput(const Union& spec) {
    if (spec.kind == "user_output") {
      graph_.outputs.push_back(ReadArgument(Union(spec.value.at("arg"))));
      return absl::OkStatus();
    }
    std::string_view owner = spec.kind;
    if (!absl::ConsumeSuffix(&owner, "_mutation")) {
      return Unsupported("outputs of kind ", spec.kind, " are not supported");
    }
    std::string target = Text(spec.value.at(absl::StrCat(owner, "_name")));
    if (owner != "user_input") target = weight_names_[target];
    graph_.updates[target] = Text(spec.value.at("arg").at("name"));
    return absl::OkStatus();
  }

  absl::StatusOr<SymInt> ReadSize(const Json& json) const {
    const Union size(json);
    if (size.kind == "as_int") return size.value.get<int64_t>();
    const Json& formula =
        size.kind == "as_name"
            ? json_graph_.at("sym_int_values").at(Text(size.value))
            : json;
    if (formula.contains("as_int")) return formula["as_int"].get<int64_t>();
    return symbols_.Parse(Text(formula.at("as_expr").at("expr_str")));
  }

  absl::StatusOr<TensorMeta> ReadMeta(const Json& json) const {
    if (json.at("layout").get<int>() != kStridedLayout) {
      return Unsupported("sparse tensors are not supported");
    }
    TensorMeta meta{.device = json.at("device").dump()};
    ASSIGN_OR_RETURN(meta.dtype, ReadDType(json.at("dtype")));
    ASSIGN_OR_RETURN(meta.offset, ReadSize(json.at("storage_offset")));
    for (const Json& size : json.at("sizes")) {
      const Json& stride = json.at("strides").at(meta.shape.size());
      ASSIGN_OR_RETURN(meta.shape.emplace_back(), ReadSize(size));
      ASSIGN_OR_RETURN(meta.strides.emplace_back(), ReadSize(stride));
    }
    return meta;
  }

  Argument ReadArgument(const Union& argument) const {
    return ReadArgument(argument.kind, argument.value);
  }

  Argument ReadArgument(std::string_view kind, const Json& value) const {
    if (kind == "as_none") return {};
    if (kind == "as_bool") return {value.get<bool>()};
    if (kind == "as_int") return {SymInt(value.get<int64_t>())};
    if (kind == "as_sym_int") return ValueOrError(ReadSize(value));
    if (kind == "as_float") return ValueOrError(ReadFloat(value));
    if (kind == "as_string") return {Text(value)};
    if (kind == "as_scalar_type") return ValueOrError(ReadDType(value));
    if (kind == "as_optional_tensor") return ReadArgument(Union(value));
    if (kind == "as_tensor") {
      return {Argument::TensorName{Text(value.at("name"))}};
    }
    if (!value.is_array() || !absl::ConsumeSuffix(&kind, "s")) {
      return {Unsupported("a value of kind ", absl::StripPrefix(kind, "as_"),
                          " is not supported")};
    }
    Argument::List list;
    for (const Json& element : value) {
      list.push_back(ReadArgument(kind, element));
    }
    return {std::move(list)};
  }

  AtenCall ReadCall(const Json& node) const {
    const std::string target = Text(node.at("target"));
    std::string_view op = absl::StripSuffix(target, ".default");
    op = absl::StripPrefix(op, "torch.ops.aten.");
    AtenCall call{.op = std::string(op)};
    for (const Json& input : node.at("inputs")) {
      call.arguments[Text(input.at("name"))] =
          ReadArgument(Union(input.at("arg")));
    }
    for (const Json& output : node.at("outputs")) {
      AppendNames(ReadArgument(Union(output)), call.results);
    }
    const Json& metadata = node.at("metadata");
    const Json name = node.value("name", Json());
    call.location = ParseLocation(metadata.value("stack_trace", ""),
                                  metadata.value("nn_module_stack", ""),
                                  name.is_string() ? Text(name) : call.op);
    return call;
  }

  std::shared_ptr<const Archive> archive_;
  const Json& program_;
  const Json& signature_;
  const Json& json_graph_;
  // Both by qualified name, as in "layer1.0.conv1.weight".
  std::map<std::string, std::shared_ptr<const Weight>> stored_;
  std::map<std::string, std::string> weight_names_;
  Symbols symbols_;
  Graph graph_;
};

}  // namespace

absl::StatusOr<Graph> ReadProgram(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(Archive archive, Archive::Open(path));
  ASSIGN_OR_RETURN(
      const std::string text,
      archive.Read(absl::StrCat("models/", archive.program(), ".json")));
  try {
    const Json program = Json::parse(text);
    const int version = program.at("schema_version").at("major").get<int>();
    if (version != kSchemaMajorVersion) {
      return Unsupported("the program has schema version ", version,
                         ", but only ", kSchemaMajorVersion, " is supported");
    }
    return Reader(std::make_shared<Archive>(std::move(archive)), program)
        .Read();
  } catch (const Json::exception& error) {
    return Invalid("the program is malformed: ", error.what());
  }
}

}  // namespace polyloom::torch
