#include "frontends/torch/script/translate_script.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/strip.h"
#include "frontends/torch/aten/builtins.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;

// The kind of a node, and the function of Python that it is.
using Builtin = std::pair<std::string_view, std::string_view>;

// clang-format off
constexpr auto kAlwaysBuiltin = std::to_array<Builtin>({
    {"ListConstruct", "tuple"},     {"TupleConstruct", "tuple"},
    {"DictConstruct", "dict"},      {"TupleIndex", "getitem"},
    {"unchecked_cast", "identity"}, {"_unwrap_optional", "identity"},
    {"__getitem__", "getitem"},     {"_set_item", "setitem"},
    {"append", "append"},           {"get", "get"},
    {"__is__", "is_"},              {"__isnot__", "is_not"},
    {"format", "format"},           {"str", "str"},
    {"SetAttr", "setattr"},
});
constexpr auto kBuiltinWithoutTensors = std::to_array<Builtin>({
    {"add", "add"},           {"sub", "sub"},           {"mul", "mul"},
    {"div", "truediv"},       {"floordiv", "floordiv"}, {"remainder", "mod"},
    {"neg", "neg"},           {"abs", "abs"},           {"pow", "pow"},
    {"min", "min"},           {"max", "max"},           {"sum", "sum"},
    {"eq", "eq"},             {"ne", "ne"},             {"lt", "lt"},
    {"le", "le"},             {"gt", "gt"},             {"ge", "ge"},
    {"__and__", "and_"},      {"__or__", "or_"},        {"__xor__", "xor"},
    {"__not__", "not_"},      {"__lshift__", "lshift"}, {"__rshift__", "rshift"},
    {"Int", "int"},           {"Float", "float"},       {"Bool", "bool"},
    {"floor", "floor"},       {"ceil", "ceil"},         {"sqrt", "sqrt"},
    {"exp", "exp"},           {"log", "log"},           {"tanh", "tanh"},
    {"sin", "sin"},           {"cos", "cos"},           {"len", "len"},
    {"slice", "slice"},       {"list", "list"},         {"copy", "copy"},
    {"extend", "extend"},     {"keys", "keys"},         {"values", "values"},
    {"items", "items"},       {"__contains__", "contains"},
});
// What a trace does to sizes, which it holds in tensors.
constexpr auto kSizeArithmetic = std::to_array<Builtin>({
    {"add", "add"}, {"sub", "sub"}, {"mul", "mul"}, {"neg", "neg"},
    {"floor_divide", "floordiv"},   {"remainder", "mod"},
});
// clang-format on

template <typename Table>
std::optional<std::string_view> Find(const Table& table,
                                     std::string_view kind) {
  const auto found = std::ranges::find(table, kind, &Builtin::first);
  return found != table.end() ? std::optional(found->second) : std::nullopt;
}

// Empty for anything but a name.
std::string NameOf(const Argument& x) {
  if (const auto* tensor = x.As<Argument::TensorName>()) return tensor->name;
  const auto* value = x.As<Argument::ValueName>();
  return value != nullptr ? value->name : "";
}

bool IsTensor(const Argument& x) {
  return x.As<Argument::TensorName>() != nullptr;
}

// Lowering copies lists and dicts where TorchScript shares them. That shows
// only if one changes while it has a second name, so this finds those that may.
class SharedLists {
 public:
  void NoteNew(const std::string& name, int depth) { depths_[name] = depth; }
  bool MayChange(const std::string& name) {
    changed_.insert(name);
    return depths_.contains(name);
  }
  // False if a loop may go on to change it.
  bool NoteShared(const std::string& name, int depth) {
    const auto entry = depths_.extract(name);
    return entry.empty() || !changed_.contains(name) || entry.mapped() >= depth;
  }

 private:
  // Of the loops around each value that has one name.
  std::map<std::string, int> depths_;
  std::set<std::string> changed_;
};

class Translator {
 public:
  std::vector<AtenCall> Translate(std::vector<AtenCall> nodes) {
    std::vector<AtenCall> calls;
    std::vector<AtenCall>* outer = std::exchange(calls_, &calls);
    for (AtenCall& node : nodes) Translate(std::move(node));
    calls_ = outer;
    return calls;
  }

 private:
  void Translate(AtenCall node) {
    std::string_view op = node.op;
    const bool is_known = absl::ConsumePrefix(&op, "aten::") ||
                          absl::ConsumePrefix(&op, "prim::");
    const std::string kind(is_known ? op.substr(0, op.find('.')) : "");
    node.op = std::string(op);
    location_ = node.location;
    if (kind == "If" || kind == "Loop") return AddControlFlow(std::move(node));
    if (AddSpecial(kind, node) || AddSizeArithmetic(kind, node)) return;
    auto function = Find(kAlwaysBuiltin, kind);
    if (!function && std::ranges::none_of(node.positional, IsTensor)) {
      function = Find(kBuiltinWithoutTensors, kind);
    }
    if (function) return AddBuiltin(*function, std::move(node));
    AddOperator(std::move(node));
  }

  Argument Emit(std::string_view function, List operands,
                std::string result = "") {
    if (result.empty()) result = absl::StrCat("#", helpers_++);
    calls_->push_back({.op = absl::StrCat("builtins.", function),
                       .positional = std::move(operands),
                       .results = {result},
                       .returns_list = true,
                       .location = location_});
    return {Argument::ValueName{std::move(result)}};
  }

  void RefuseSharedList() {
    Emit("len",
         {{Unsupported("a list or dict that has two names is changed")}});
  }

  void NoteShared(const List& values) {
    for (const Argument& value : values) {
      if (!lists_.NoteShared(NameOf(value), loops_)) RefuseSharedList();
    }
  }

  void AddControlFlow(AtenCall node) {
    const int is_loop = node.op == "Loop" ? 1 : 0;
    node.op = is_loop == 1 ? "loop" : "cond";
    node.returns_list = false;
    NoteShared(node.positional);
    ++depth_;
    loops_ += is_loop;
    for (Block& block : node.blocks) {
      block.calls = Translate(std::move(block.calls));
      std::vector<AtenCall>* outer = std::exchange(calls_, &block.calls);
      NoteShared(block.results);
      calls_ = outer;
    }
    loops_ -= is_loop;
    --depth_;
    calls_->push_back(std::move(node));
  }

  void AddBuiltin(std::string_view function, AtenCall node) {
    List& operands = node.positional;
    const std::string result = node.results.empty() ? "" : node.results[0];
    if (ChangesFirstOperand(function) && !operands.empty()) {
      if (!lists_.MayChange(NameOf(operands[0]))) RefuseSharedList();
      NoteShared({operands.back()});
    } else if (function == "tuple" || function == "dict" ||
               function == "identity" || function == "get") {
      NoteShared(operands);
    }
    if (function == "tuple" || function == "dict" || function == "add" ||
        function == "mul" || function == "slice" || function == "list" ||
        function == "copy") {
      lists_.NoteNew(result, loops_);
    }
    // Unlike Python's, its power of ints is a float.
    if (node.op == "pow.int") operands[0] = Emit("float", {operands[0]});
    Emit(function, std::move(operands), result);
  }

  void AddOperator(AtenCall node) {
    if (const auto dtype = node.arguments.find("dtype");
        dtype != node.arguments.end()) {
      dtype->second = Emit("dtype", {dtype->second});
    }
    if (node.returns_list) lists_.NoteNew(node.results.at(0), loops_);
    node.positional.clear();
    calls_->push_back(std::move(node));
  }

  // Returns whether `node` is one of those that have a rule of their own.
  bool AddSpecial(std::string_view kind, AtenCall& node) {
    const List& in = node.positional;
    const std::string result = node.results.empty() ? "" : node.results[0];
    if (kind == "Constant" || kind == "GetAttr") {
      const Argument& value = node.arguments["value"];
      if (value.As<SymInt>() != nullptr) sizes_[result] = value;
      Emit("identity", {value}, result);
    } else if (kind == "Uninitialized") {
      Emit("identity", {{absl::NotFoundError("a value is not set")}}, result);
    } else if (kind == "ListUnpack" || kind == "TupleUnpack") {
      node.op = "builtins.identity";
      node.returns_list = false;
      calls_->push_back(std::move(node));
    } else if (kind == "EnumName" || kind == "EnumValue") {
      Emit("getitem", {in.at(0), {SymInt(kind == "EnumName" ? 0 : 1)}}, result);
    } else if (kind == "__derive_index") {
      Emit("add", {in.at(1), Emit("mul", {in.at(0), in.at(2)})}, result);
    } else if (kind == "__range_length") {
      const Argument steps_back =
          Emit("floordiv", {Emit("sub", {in.at(0), in.at(1)}), in.at(2)});
      Emit("max", {Emit("neg", {steps_back}), {SymInt(0)}}, result);
    } else if (kind == "is_grad_enabled" || kind == "is_nested") {
      Emit("identity", {{false}}, result);
    } else if (kind == "ConstantChunk") {
      node.op = "chunk";
      node.arguments["self"] = in.at(0);
      AddOperator(std::move(node));
    } else {
      return kind == "warn";
    }
    return true;
  }

  // A trace computes with sizes in tensors. Doing the same on ints keeps them
  // symbolic. Returns whether nothing more is needed for `node`.
  bool AddSizeArithmetic(std::string_view kind, const AtenCall& node) {
    if (node.results.size() != 1 || node.positional.empty()) return false;
    List operands;
    for (const Argument& input : node.positional) {
      const auto found = sizes_.find(NameOf(input));
      if (found != sizes_.end()) operands.push_back(found->second);
    }
    const bool is_tensor = IsTensor(node.positional[0]);
    if (absl::ConsumeSuffix(&kind, "_") && is_tensor) {
      sizes_.erase(NameOf(node.positional[0]));
    }
    const std::string& result = node.results[0];
    if (node.op == "size.int" || node.op == "numel") {
      sizes_[result] = {Argument::ValueName{result}};
    }
    if (depth_ > 0 || operands.size() != node.positional.size()) return false;
    if (kind == "Int" || kind == "IntImplicit" || kind == "ScalarImplicit") {
      sizes_[result] = Emit("identity", operands, result);
      return true;
    }
    if (kind == "NumToTensor") sizes_[result] = operands[0];
    if (const auto function = Find(kSizeArithmetic, kind);
        function && is_tensor) {
      if (operands.size() == 3) {  // The last is alpha.
        operands = {operands[0], Emit("mul", {operands[1], operands[2]})};
      }
      sizes_[result] = Emit(*function, std::move(operands));
    }
    return false;
  }

  std::vector<AtenCall>* calls_ = nullptr;
  SourceLocation location_;
  int depth_ = 0;
  int loops_ = 0;
  int64_t helpers_ = 0;
  SharedLists lists_;
  // For ints, and tensors of rank 0 that are computed from sizes, their values.
  std::map<std::string, Argument> sizes_;
};

}  // namespace

Graph TranslateScript(Graph script) {
  script.calls = Translator().Translate(std::move(script.calls));
  return script;
}

}  // namespace polyloom::torch
