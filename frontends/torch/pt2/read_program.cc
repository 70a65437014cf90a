// Follows PyTorch's torch/_export/serde/schema.py. The exceptions with which
// nlohmann::json reports a missing or mistyped field stop in ReadProgram().

#include "frontends/torch/pt2/read_program.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "frontends/torch/aten/builtins.h"
#include "frontends/torch/aten/strides.h"
#include "frontends/torch/pt2/archive.h"
#include "frontends/torch/pt2/load_tensor.h"
#include "frontends/torch/pt2/location.h"
#include "frontends/torch/pt2/symbols.h"
#include "nlohmann/json.hpp"
#include "sdfg/support/limits.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using Json = nlohmann::json;

// Throws where get() would round a float, or wrap a large number.
int64_t Integer(const Json& json) {
  return json.is_number_unsigned() &&
                 std::in_range<int64_t>(json.get<uint64_t>())
             ? json.get<int64_t>()
             : json.get_ref<const int64_t&>();
}

constexpr int kSchemaMajorVersion = 8;
constexpr int kStridedLayout = 7;
constexpr int kDeepestNesting = 32;
constexpr int kDeepestJson = 512;
constexpr const char* kOutermost = "";  // The scope of the main graph.

// The parser takes any depth, but copying and printing its result recurse.
bool NestsTooDeeply(std::string_view json) {
  int depth = 0;
  bool is_quoted = false;
  for (size_t i = 0; i < json.size() && depth <= kDeepestJson; ++i) {
    const char c = json[i];
    if (c == '\\') ++i;
    if (c == '"') is_quoted = !is_quoted;
    if (is_quoted) continue;
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
  }
  return depth > kDeepestJson;
}

absl::StatusOr<Json> ReadJson(const Archive& archive,
                              const std::string& entry) {
  ASSIGN_OR_RETURN(const std::string text, archive.Read(entry));
  if (NestsTooDeeply(text)) {
    return Invalid("the entry ", entry, " nests deeper than ", kDeepestJson,
                   " levels");
  }
  return Json::parse(text);
}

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
  switch (Integer(code)) {
    case 1:  return DType::kUint8;
    case 2:  return DType::kInt8;
    case 3:  return DType::kInt16;
    case 4:  return DType::kInt32;
    case 5:  return DType::kInt64;
    case 6:  return DType::kFloat16;
    case 7:  return DType::kFloat32;
    case 8:  return DType::kFloat64;
    case 12: return DType::kBool;
    case 13: return DType::kBfloat16;
    case 28: return DType::kUint16;
    case 34: return DType::kUint32;
    case 35: return DType::kUint64;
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

// A result that is None, or a constant, has the empty name.
void AppendNames(const Argument& result, std::vector<std::string>& names) {
  if (const auto* list = result.As<Argument::List>()) {
    for (const Argument& element : *list) AppendNames(element, names);
  } else if (const auto* tensor = result.As<Argument::TensorName>()) {
    names.push_back(tensor->name);
  } else {
    const auto* value = result.As<Argument::ValueName>();
    names.push_back(value != nullptr ? value->name : "");
  }
}

Argument ReadArgument(const Union& argument, const std::string& scope);

// Each graph has names of its own, which are prefixed by its `scope`.
Argument ReadArgument(std::string_view kind, const Json& value,
                      const std::string& scope) {
  if (kind == "as_none") return {};
  if (kind == "as_bool") return {value.get<bool>()};
  if (kind == "as_int") return {SymInt(Integer(value))};
  if (kind == "as_float") return ValueOrError(ReadFloat(value));
  if (kind == "as_string") return {Text(value)};
  if (kind == "as_scalar_type") return ValueOrError(ReadDType(value));
  if (kind == "as_name") return {Argument::ValueName{scope + Text(value)}};
  if (kind == "as_tensor") {
    return {Argument::TensorName{scope + Text(value.at("name"))}};
  }
  if (kind == "as_optional_tensor" || kind == "as_sym_int" ||
      kind == "as_sym_bool" || kind == "as_sym_float") {
    return ReadArgument(Union(value), scope);
  }
  if (!value.is_array() || !absl::ConsumeSuffix(&kind, "s")) {
    return {Unsupported("a value of kind ", absl::StripPrefix(kind, "as_"),
                        " is not supported")};
  }
  Argument::List list;
  for (const Json& element : value) {
    list.push_back(ReadArgument(kind, element, scope));
  }
  return {std::move(list)};
}

Argument ReadArgument(const Union& argument, const std::string& scope) {
  return ReadArgument(argument.kind, argument.value, scope);
}

Symbols::Size ReadExample(const Json& json) {
  const Union size(json);
  if (size.kind == "as_int") {
    return {size.value.dump(), Integer(size.value)};
  }
  // A size that was marked as depending on data has no example.
  const Json& hint = size.value.at("hint");
  return {Text(size.value.at("expr_str")),
          hint.is_null() ? 2 : Integer(hint.at("as_int"))};
}

// A node's history is nested JSON, whose last operator is the oldest.
std::string OriginIn(std::string_view history) {
  constexpr std::string_view kKey = R"("target": "aten.)";
  const size_t start = history.rfind(kKey);
  if (start == std::string_view::npos) return "";
  history.remove_prefix(start + kKey.size());
  return std::string(
      absl::StripSuffix(history.substr(0, history.find('"')), ".default"));
}

// A weight, and the elements of its entry between which it lies.
struct StoredWeight {
  std::shared_ptr<Weight> weight;
  Interval extent;
};

Interval ExtentOf(const absl::StatusOr<TensorMeta>& meta) {
  if (!meta.ok() || Product(meta->shape) == 0) return {0, -1};
  const SymInt end = meta->offset + Span(meta->shape, meta->strides);
  return {meta->offset.Bounds().min, (end - 1).Bounds().max};
}

void MarkOverlaps(const std::map<std::string, StoredWeight>& of_one_entry) {
  std::multimap<int64_t, const StoredWeight*> by_start;
  for (const auto& [key, stored] : of_one_entry) {
    if (!stored.extent.empty()) by_start.emplace(stored.extent.min, &stored);
  }
  const StoredWeight* furthest = nullptr;
  for (const auto& [start, next] : by_start) {
    if (furthest != nullptr && start <= furthest->extent.max) {
      furthest->weight->overlaps_another = true;
      next->weight->overlaps_another = true;
    }
    if (furthest == nullptr || next->extent.max > furthest->extent.max) {
      furthest = next;
    }
  }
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
    graph_.omits_idle_contiguous = true;
    RETURN_IF_ERROR(ReadGuards());
    for (AtenCall& call : ReadCalls(json_graph_, kOutermost)) {
      graph_.calls.push_back(std::move(call));
    }
    for (const Json& spec : signature_.at("output_specs")) {
      RETURN_IF_ERROR(ReadOutput(Union(spec)));
    }
    return std::move(graph_);
  }

 private:
  absl::Status ReadStoredWeights(std::string_view kind) {
    const std::string folder = absl::StrCat("data/", kind, "/");
    ASSIGN_OR_RETURN(
        const Json config,
        ReadJson(*archive_, absl::StrCat(folder, archive_->program(), "_", kind,
                                         "_config.json")));
    std::map<std::string, std::map<std::string, StoredWeight>> by_entry;
    for (const auto& [label, payload] : config.at("config").items()) {
      const std::string entry = folder + Text(payload.at("path_name"));
      const absl::StatusOr<TensorMeta> meta =
          payload.at("use_pickle").get<bool>()
              ? Unsupported("it is a pickled object, and nothing is unpickled")
              : ReadMeta(payload.at("tensor_meta"));
      auto& [weight, extent] =
          by_entry[entry][payload.at("tensor_meta").dump()];
      if (weight == nullptr) {
        extent = ExtentOf(meta);
        weight = std::make_shared<Weight>(
            label,
            [archive = archive_, entry, meta]() -> absl::StatusOr<Array> {
              RETURN_IF_ERROR(meta.status());
              return LoadTensor(*archive, entry, *meta);
            });
      }
      stored_[label] = weight;
    }
    for (auto& [entry, weights] : by_entry) MarkOverlaps(weights);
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
    if (input.kind == "as_sym_int") {
      return ReadIntegerInput(Text(input.value.at("as_name")));
    }
    if (input.kind != "as_tensor") {
      return Unsupported("an input that varies must be a tensor or an int, ",
                         "unlike ", input.value.dump());
    }
    const std::string name = Text(input.value.at("name"));
    graph_.inputs.push_back(name);
    std::vector<Symbols::Size> sizes;
    for (const Json& size :
         json_graph_.at("tensor_values").at(name).at("sizes")) {
      sizes.push_back(ReadExample(size));
    }
    return symbols_.AddInput(name, std::move(sizes));
  }

  // It comes as a tensor of rank 0, whose name then passes to its item.
  absl::Status ReadIntegerInput(const std::string& name) {
    ++integer_inputs_;
    graph_.inputs.push_back(name);
    graph_.metas[name] = TensorMeta{.dtype = DType::kInt64};
    graph_.calls.push_back(
        {.op = "item",
         .arguments = {{"self", {Argument::TensorName{name}}}},
         .results = {name},
         .location = {.label = name}});
    return symbols_.AddInteger(
        name, ReadExample(json_graph_.at("sym_int_values").at(name)));
  }

  // False also if the examples were left out of the archive.
  bool ExamplesShareMemory() const {
    const int64_t count = std::ssize(graph_.inputs) - integer_inputs_;
    const std::string entry =
        absl::StrCat("data/sample_inputs/", archive_->program(), ".pt");
    return count > 1 && archive_->CountStorages(entry).value_or(count) < count;
  }

  absl::Status ReadGuards() {
    const auto bound = [](const Json& json, int64_t none) {
      return json.is_null() ? none : Integer(json);
    };
    for (const auto& [size, range] : program_.at("range_constraints").items()) {
      RETURN_IF_ERROR(symbols_.RequireRange(
          size, {bound(range.at("min_val"), Interval::kNoMin),
                 bound(range.at("max_val"), Interval::kNoMax)}));
    }
    for (const Json& guard : program_.value("guards_code", Json::array())) {
      RETURN_IF_ERROR(symbols_.RequireGuard(Text(guard)));
    }
    graph_.guards = symbols_.Guards();
    return absl::OkStatus();
  }

  absl::Status ReadOutput(const Union& spec) {
    if (spec.kind == "user_output") {
      graph_.outputs.push_back(
          ReadArgument(Union(spec.value.at("arg")), kOutermost));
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
    if (size.kind == "as_int") return Integer(size.value);
    auto parsed = symbols_.Parse(Text(size.value.at("expr_str")));
    return parsed.ok() ? parsed
                       : absl::NotFoundError(parsed.status().message());
  }

  // Fails with kNotFound if it is only a size that cannot be read.
  absl::StatusOr<TensorMeta> ReadMeta(const Json& json) const {
    if (Integer(json.at("layout")) != kStridedLayout) {
      return Unsupported("sparse tensors are not supported");
    }
    RETURN_IF_ERROR(CheckModelRank(json.at("sizes").size()));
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

  std::vector<AtenCall> ReadCalls(const Json& graph, const std::string& scope) {
    for (const auto& [name, json] : graph.at("tensor_values").items()) {
      absl::StatusOr<TensorMeta> meta = ReadMeta(json);
      if (absl::IsNotFound(meta.status())) continue;
      graph_.metas.emplace(scope + name, std::move(meta));
    }
    for (const auto& [name, json] : graph.at("sym_int_values").items()) {
      const absl::StatusOr<SymInt> size = ReadSize(json);
      if (size.ok()) graph_.integers.emplace(scope + name, *size);
    }
    std::vector<AtenCall> calls;
    for (const Json& node : graph.at("nodes")) {
      calls.push_back(ReadCall(node, scope));
    }
    return calls;
  }

  Block ReadBlock(const Json& graph, std::string scope) {
    absl::StrAppend(&scope, blocks_++, "/");
    Block block;
    // One that is left empty is refused with its call.
    if (std::ranges::count(scope, '/') > kDeepestNesting) return block;
    for (const Json& input : graph.at("inputs")) {
      AppendNames(ReadArgument(Union(input), scope), block.parameters);
    }
    block.calls = ReadCalls(graph, scope);
    for (const Json& output : graph.at("outputs")) {
      block.results.push_back(ReadArgument(Union(output), scope));
    }
    return block;
  }

  AtenCall ReadCall(const Json& node, const std::string& scope) {
    const std::string target = Text(node.at("target"));
    std::string_view op = absl::StripSuffix(target, ".default");
    op = absl::StripPrefix(op, "torch.ops.aten.");
    const bool is_positional =
        absl::ConsumePrefix(&op, "torch.ops.higher_order.") || BuiltinName(op);
    AtenCall call{.op = std::string(op)};
    for (const Json& input : node.at("inputs")) {
      const Union argument(input.at("arg"));
      if (argument.kind == "as_graph") {
        call.blocks.push_back(ReadBlock(argument.value.at("graph"), scope));
      } else if (is_positional) {
        call.positional.push_back(ReadArgument(argument, scope));
      } else {
        call.arguments[Text(input.at("name"))] = ReadArgument(argument, scope);
      }
    }
    for (const Json& output : node.at("outputs")) {
      AppendNames(ReadArgument(Union(output), scope), call.results);
    }
    const Json& metadata = node.at("metadata");
    const Json name = node.value("name", Json());
    call.location = ParseLocation(metadata.value("stack_trace", ""),
                                  metadata.value("nn_module_stack", ""),
                                  name.is_string() ? Text(name) : call.op);
    call.origin = OriginIn(metadata.value("from_node", ""));
    return call;
  }

  std::shared_ptr<const Archive> archive_;
  const Json& program_;
  const Json& signature_;
  const Json& json_graph_;
  // Both by qualified name, as in "layer1.0.conv1.weight".
  std::map<std::string, std::shared_ptr<const Weight>> stored_;
  std::map<std::string, std::string> weight_names_;
  int64_t integer_inputs_ = 0;
  int64_t blocks_ = 0;
  Symbols symbols_;
  Graph graph_;
};

}  // namespace

absl::StatusOr<Graph> ReadProgram(const std::filesystem::path& path) {
  ASSIGN_OR_RETURN(Archive archive, Archive::Open(path));
  try {
    ASSIGN_OR_RETURN(
        const Json program,
        ReadJson(archive, absl::StrCat("models/", archive.program(), ".json")));
    const int64_t version = Integer(program.at("schema_version").at("major"));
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
