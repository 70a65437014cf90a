#include "codegen/c/prelude.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace polyloom::c {

std::string Type::Suffix() const {
  std::string suffix =
      dtype == DType::kBool
          ? "bool"
          : absl::StrCat(Name(dtype).substr(0, 1), 8 * ByteSize(dtype));
  if (is_vector()) absl::StrAppend(&suffix, "x", lanes);
  return suffix;
}

std::string Prelude::TypeName(Type type) {
  if (!type.is_vector()) {
    if (IsInteger(type.dtype)) return absl::StrCat(Name(type.dtype), "_t");
    if (type.dtype == DType::kBool) return "bool";
    if (IsHalf(type.dtype)) return "uint16_t";
    return type.dtype == DType::kFloat32 ? "float" : "double";
  }
  if (type.dtype == DType::kBool) type.dtype = DType::kInt32;
  std::string name = absl::StrCat(type.Suffix(), "_t");
  if (defined_.insert(name).second) {
    // The attributes let a pointer to any element load or store a vector.
    absl::StrAppend(&text_, "typedef ", TypeName({type.dtype}), " ", name,
                    " __attribute__((vector_size(",
                    type.lanes * ByteSize(type.dtype),
                    "), aligned(1), may_alias));\n\n");
  }
  return name;
}

std::string Prelude::LooseTypeName(Type type) {
  if (type.is_vector()) return TypeName(type);
  const std::string name = absl::StrCat(type.Suffix(), "x1_t");
  return Define(name, [&] {
    return absl::StrCat("typedef ", TypeName(type), " ", name,
                        " __attribute__((aligned(1), may_alias));\n\n");
  });
}

std::string Prelude::Helper(std::string_view stem, Type result,
                            absl::Span<const Type> parameters,
                            absl::FunctionRef<std::string()> body) {
  // A .cu file has the host's helpers too.
  std::string name = absl::StrCat(is_cuda() ? "pl_gpu_" : "pl_", stem);
  if (!defined_.insert(name).second) return name;
  std::vector<std::string> declarations;
  for (char letter = 'a'; const Type type : parameters) {
    declarations.push_back(TypeName(type) + " " + letter++);
  }
  // An #if may leave out all calls of it.
  const std::string definition = absl::StrCat(
      is_cuda() ? "static __device__ __forceinline__ "
                : "__attribute__((unused)) static inline ",
      TypeName(result), " ", name, "(", absl::StrJoin(declarations, ", "),
      ") {",
      absl::StrReplaceAll("\n" + body(), {{"\n#", "\n#"}, {"\n", "\n  "}}),
      "\n}\n\n");
  text_ += definition;
  return name;
}

std::string Prelude::Define(std::string name,
                            absl::FunctionRef<std::string()> definition) {
  if (defined_.insert(name).second) {
    // It may first ask for others.
    const std::string text = definition();
    text_ += text;
  }
  return name;
}

std::string Prelude::StreamingStore(Type vector) {
  const std::string type = TypeName(vector);
  const std::string name = "pl_stream_" + vector.Suffix();
  const int64_t bytes = vector.lanes * ByteSize(vector.dtype);
  // No instruction asks for more, however many of them a vector takes.
  const int64_t alignment = std::min<int64_t>(bytes, 64);
  return Define(name, [&] {
    return absl::Substitute(
        R"(static inline void $0(void* to, $1 value, bool is_large) {
  (void)is_large;
#ifdef __clang__
  typedef $2 aligned __attribute__((vector_size($3), aligned($4), may_alias));
  if (is_large && (uintptr_t)to % $4 == 0) {
    __builtin_nontemporal_store((aligned)value, (aligned*)to);
    return;
  }
#endif
  *($1*)to = value;
}

)",
        name, type, TypeName({vector.dtype}), bytes, alignment);
  });
}

std::string Prelude::StreamingFence() {
  const std::string name = "pl_end_streams";
  return Define(name, [&] {
    return absl::Substitute(R"(static inline void $0(void) {
#ifdef __x86_64__
  __builtin_ia32_sfence();
#endif
}

)",
                            name);
  });
}

}  // namespace polyloom::c
