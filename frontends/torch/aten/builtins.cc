#include "frontends/torch/aten/builtins.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "frontends/torch/aten/numbers.h"
#include "sdfg/support/status.h"

namespace polyloom::torch {
namespace {

using List = Argument::List;
using Dict = Argument::Dict;
using Result = absl::StatusOr<Argument>;

constexpr int64_t kLongestRepetition = 1 << 16;

absl::Status NotForThese() {
  return Unsupported("this function is not supported for such operands");
}

absl::StatusOr<int64_t> ConstantOf(const Argument& x, int64_t if_none = 0) {
  if (x.As<Argument::None>() != nullptr) return if_none;
  const auto* integer = x.As<SymInt>();
  const auto constant = integer ? integer->AsConstant() : std::nullopt;
  if (!constant) return Unsupported("a position in a list must be constant");
  return *constant;
}

absl::StatusOr<size_t> PositionIn(const List& list, const Argument& index) {
  ASSIGN_OR_RETURN(const int64_t i, ConstantOf(index));
  const int64_t size = std::ssize(list);
  if (i < -size || i >= size) {
    return Invalid("a list of ", size, " has no element ", i);
  }
  return i < 0 ? i + size : i;
}

Result Equal(const Argument& a, const Argument& b) {
  if (IsNumber(a) && IsNumber(b)) return ApplyToNumbers("eq", {a, b});
  const auto* left = a.As<List>();
  const auto* right = b.As<List>();
  if (left != nullptr && right != nullptr) {
    Argument all{left->size() == right->size()};
    for (size_t i = 0; i < std::min(left->size(), right->size()); ++i) {
      ASSIGN_OR_RETURN(const Argument one, Equal((*left)[i], (*right)[i]));
      ASSIGN_OR_RETURN(all, ApplyToNumbers("and", {all, one}));
    }
    return all;
  }
  const bool has_none = a.As<Argument::None>() || b.As<Argument::None>();
  if (has_none || (a.As<std::string>() && b.As<std::string>())) {
    return {{AreSame(a, b)}};
  }
  return NotForThese();
}

// The length of `list` if `wanted` is not in it.
absl::StatusOr<size_t> Find(const List& list, const Argument& wanted) {
  for (size_t i = 0; i < list.size(); ++i) {
    ASSIGN_OR_RETURN(const Argument equal, Equal(list[i], wanted));
    if (!equal.As<bool>()) return Unsupported("a key must be constant");
    if (*equal.As<bool>()) return i;
  }
  return list.size();
}

Result SliceOf(const List& list, const List& bounds) {
  const int64_t size = std::ssize(list);
  ASSIGN_OR_RETURN(const int64_t step, ConstantOf(bounds[2], 1));
  if (step == 0) return Invalid("the step of a slice cannot be 0");
  const int64_t low = step > 0 ? 0 : -1;
  const auto place = [&](int64_t i) {
    return std::clamp(i < 0 ? i + size : i, low, size + low);
  };
  ASSIGN_OR_RETURN(const int64_t begin,
                   ConstantOf(bounds[0], step > 0 ? 0 : size));
  ASSIGN_OR_RETURN(const int64_t end,
                   ConstantOf(bounds[1], step > 0 ? size : -size - 1));
  List part;
  for (int64_t i = place(begin); step > 0 ? i < place(end) : i > place(end);
       i += std::clamp(step, -size, size)) {
    part.push_back(list[i]);
  }
  return {{std::move(part)}};
}

Result Repeated(const List& list, const Argument& times) {
  ASSIGN_OR_RETURN(const int64_t count, ConstantOf(times));
  if (count > kLongestRepetition) return Unsupported("the list is too long");
  List all;
  for (int64_t i = 0; i < count; ++i) {
    all.insert(all.end(), list.begin(), list.end());
  }
  return {{std::move(all)}};
}

Result ApplyToList(std::string_view name, List list, const List& rest) {
  if (name == "len") return {{SymInt(std::ssize(list))}};
  if (name == "bool") return {{!list.empty()}};
  if (name == "list" || name == "copy") return {{std::move(list)}};
  if (name == "sum" || name == "sym_sum") {
    list.insert(list.end(), 2, {SymInt(0)});
    return ApplyToNumbers("add", list);
  }
  if ((name == "min" || name == "max") && rest.empty() && !list.empty()) {
    list.push_back(list.front());
    return ApplyToNumbers(name, list);
  }
  if (name == "slice" && rest.size() == 3) return SliceOf(list, rest);
  if (rest.empty()) return NotForThese();
  if (name == "mul") return Repeated(list, rest[0]);
  if (name == "contains") {
    ASSIGN_OR_RETURN(const size_t i, Find(list, rest[0]));
    return {{i < list.size()}};
  }
  if (name == "getitem" || name == "setitem") {
    ASSIGN_OR_RETURN(const size_t i, PositionIn(list, rest[0]));
    if (name == "getitem") return list[i];
    list[i] = rest.back();
  } else if (name == "append") {
    list.push_back(rest[0]);
  } else if (const auto* more = rest[0].As<List>();
             more != nullptr && (name == "add" || name == "extend")) {
    list.insert(list.end(), more->begin(), more->end());
  } else {
    return NotForThese();
  }
  return {{std::move(list)}};
}

Result ApplyToDict(std::string_view name, Dict dict, const List& rest) {
  if (name == "len") return {{SymInt(std::ssize(dict.keys))}};
  if (name == "keys") return {{std::move(dict.keys)}};
  if (name == "values") return {{std::move(dict.values)}};
  if (name == "items") {
    List items;
    for (size_t i = 0; i < dict.keys.size(); ++i) {
      items.push_back({List{dict.keys[i], dict.values[i]}});
    }
    return {{std::move(items)}};
  }
  if (rest.empty()) return NotForThese();
  ASSIGN_OR_RETURN(const size_t i, Find(dict.keys, rest[0]));
  const bool found = i < dict.keys.size();
  if (name == "contains") return {{found}};
  if (name == "setitem") {
    if (!found) dict.keys.push_back(rest[0]);
    dict.values.resize(dict.keys.size());
    dict.values[i] = rest.back();
    return {{std::move(dict)}};
  }
  if (name != "getitem" && name != "get") return NotForThese();
  if (found) return dict.values[i];
  if (name == "get") return rest.size() > 1 ? rest[1] : Argument();
  return Invalid("the dict lacks the key");
}

// For messages, so what is known only in a call may be left as "{}".
std::string Show(const Argument& x) {
  if (const auto* text = x.As<std::string>()) return *text;
  if (const auto* integer = x.As<SymInt>()) return integer->ToString();
  if (const auto* real = x.As<double>()) return absl::StrCat(*real);
  const auto* list = x.As<List>();
  if (list == nullptr) return "{}";
  std::vector<std::string> parts;
  for (const Argument& element : *list) parts.push_back(Show(element));
  return absl::StrCat("[", absl::StrJoin(parts, ", "), "]");
}

Result ApplyToString(std::string_view name, const std::string& text,
                     const List& rest) {
  if (name == "add" && rest.size() == 1) return {{text + Show(rest[0])}};
  if (name != "format") return NotForThese();
  std::string filled;
  auto next = rest.begin();
  for (const std::string_view part : absl::StrSplit(text, "{}")) {
    absl::StrAppend(&filled, part, next == rest.end() ? "" : Show(*next++));
  }
  return {{std::move(filled)}};
}

Result MakeDict(const List& keys_and_values) {
  Argument dict{Dict()};
  for (size_t i = 0; i + 1 < keys_and_values.size(); i += 2) {
    ASSIGN_OR_RETURN(dict,
                     ApplyToDict("setitem", *dict.As<Dict>(),
                                 {keys_and_values[i], keys_and_values[i + 1]}));
  }
  return dict;
}

Result TypeWithCode(const Argument& code) {
  for (int i = 0; i < kDTypeCount; ++i) {
    const auto dtype = static_cast<DType>(i);
    if (AreSame(code, {SymInt(ScriptCode(dtype))})) return {{dtype}};
  }
  return Unsupported("the type ", Show(code), " is not supported");
}

template <typename Kind>
bool AreEqual(const Argument& a, const Argument& b) {
  return a.As<Kind>() && b.As<Kind>() && *a.As<Kind>() == *b.As<Kind>();
}

}  // namespace

std::optional<std::string_view> BuiltinName(std::string_view op) {
  const std::string_view module = op.substr(0, op.rfind('.'));
  if (module == op ||
      (module != "_operator" && module != "operator" && module != "math" &&
       module != "builtins" && module != "torch")) {
    return std::nullopt;
  }
  return op.substr(module.size() + 1);
}

int64_t ScriptCode(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kUint8:    return 0;
    case DType::kInt8:     return 1;
    case DType::kInt16:    return 2;
    case DType::kInt32:    return 3;
    case DType::kInt64:    return 4;
    case DType::kFloat16:  return 5;
    case DType::kFloat32:  return 6;
    case DType::kFloat64:  return 7;
    case DType::kBool:     return 11;
    case DType::kBfloat16: return 15;
    case DType::kUint16:   return 27;
    case DType::kUint32:   return 28;
    case DType::kUint64:   return 29;
  }
  // clang-format on
  return -1;
}

bool ChangesFirstOperand(std::string_view name) {
  return name == "append" || name == "extend" || name == "setitem";
}

absl::StatusOr<Argument> ApplyBuiltin(std::string_view name,
                                      const Argument::List& operands) {
  if (name == "tuple") return {{operands}};
  if (name == "dict") return MakeDict(operands);
  if (operands.empty()) return NotForThese();
  const Argument& first = operands.front();
  const List rest(operands.begin() + 1, operands.end());
  if (name == "identity") return first;
  if (name == "setattr") {
    if (AreSame(first, operands.back())) return first;
    return Unsupported("an attribute cannot be replaced; copy_() into it");
  }
  if (name == "dtype" && first.As<Argument::None>()) return first;
  if (name == "dtype") return TypeWithCode(first);
  if (name == "str") return {{Show(first)}};
  if (const auto* error = first.As<absl::Status>()) return *error;
  if (rest.size() == 1 && (name == "eq" || name == "is_")) {
    return Equal(first, rest[0]);
  }
  if (rest.size() == 1 && (name == "ne" || name == "is_not")) {
    ASSIGN_OR_RETURN(const Argument equal, Equal(first, rest[0]));
    return ApplyToNumbers("not", {equal});
  }
  if (const auto* list = first.As<List>())
    return ApplyToList(name, *list, rest);
  if (const auto* dict = first.As<Dict>())
    return ApplyToDict(name, *dict, rest);
  if (const auto* text = first.As<std::string>()) {
    return ApplyToString(name, *text, rest);
  }
  return ApplyToNumbers(name, operands);
}

bool AreSame(const Argument& a, const Argument& b) {
  if (a.content.index() != b.content.index()) return false;
  if (IsNumber(a)) return ScalarOf(a) == ScalarOf(b);
  if (const auto* tensor = a.As<Argument::TensorName>()) {
    return tensor->name == b.As<Argument::TensorName>()->name;
  }
  if (const auto* list = a.As<List>()) {
    return std::ranges::equal(*list, *b.As<List>(), AreSame);
  }
  if (const auto* dict = a.As<Dict>()) {
    return std::ranges::equal(dict->keys, b.As<Dict>()->keys, AreSame) &&
           std::ranges::equal(dict->values, b.As<Dict>()->values, AreSame);
  }
  return a.As<Argument::None>() != nullptr || AreEqual<std::string>(a, b) ||
         AreEqual<DType>(a, b) || AreEqual<absl::Status>(a, b);
}

}  // namespace polyloom::torch
