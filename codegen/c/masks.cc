#include "codegen/c/masks.h"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/substitute.h"

namespace polyloom::c {
namespace {

// Statements for one instruction set. The builtins are those that gcc and Clang
// have in common.
struct Variant {
  std::string_view condition;
  std::string statements;
};

std::string Definition(std::string_view head,
                       const std::vector<Variant>& variants,
                       std::string_view otherwise) {
  std::string body;
  for (std::string_view keyword = "#if "; const Variant& variant : variants) {
    absl::StrAppend(&body, "\n", keyword, variant.condition, "\n",
                    variant.statements);
    keyword = "#elif ";
  }
  absl::StrAppend(&body, variants.empty() ? "\n" : "\n#else\n", otherwise,
                  variants.empty() ? "" : "\n#endif");
  return absl::StrCat(
      "__attribute__((unused)) static inline ", head, " {",
      absl::StrReplaceAll(body, {{"\n#", "\n#"}, {"\n", "\n  "}}), "\n}\n\n");
}

std::string MaskType(Prelude& prelude, int64_t lanes) {
  return prelude.TypeName({DType::kBool, lanes});
}

bool FillsRegister(int64_t bytes, int64_t largest) {
  return bytes >= 16 && bytes <= largest;
}

// The bits of `mask`, for AVX-512.
std::string Bits(int64_t lanes) {
  return absl::Substitute(
      "__builtin_ia32_cmpd$0_mask(mask, (__typeof__(mask)){0}, 4, -1)",
      32 * lanes);
}

// A vector type as the builtins take it.
std::string Typedef(std::string_view element, std::string_view name,
                    int64_t bytes) {
  return absl::Substitute("typedef $0 $1 __attribute__((vector_size($2)));\n",
                          element, name, bytes);
}

// The instructions see elements as floats, doubles, shorts or chars.
std::vector<Variant> Moves(Type vector, std::string_view with_bits,
                           std::string_view with_signs) {
  const int64_t size = ByteSize(vector.dtype);
  const int64_t bytes = size * vector.lanes;
  const std::string_view element = size == 8   ? "double"
                                   : size == 4 ? "float"
                                   : size == 2 ? "short"
                                               : "char";
  const std::string_view kind = size == 8   ? "pd"
                                : size == 4 ? "ps"
                                : size == 2 ? "hi"
                                            : "qi";
  const std::string raw = Typedef(element, "raw", bytes);
  std::vector<Variant> variants;
  if (FillsRegister(bytes, 64) && FillsRegister(4 * vector.lanes, 64)) {
    const std::string name =
        absl::StrCat(size < 4 ? "dqu" : "u", kind, 8 * bytes);
    variants.push_back(
        {"defined(PL_AVX512)",
         raw + absl::Substitute(with_bits, name, Bits(vector.lanes))});
  }
  if (FillsRegister(bytes, 32) && size >= 4) {
    variants.push_back(
        {"defined(PL_AVX)",
         raw + Typedef(size == 8 ? "long long" : "int", "signs", bytes) +
             absl::Substitute(with_signs,
                              absl::StrCat(kind, bytes == 32 ? "256" : ""),
                              "__builtin_convertvector(mask, signs)")});
  }
  return variants;
}

// Compilers differ in the type of pointer that a builtin takes.
void DefinePointer(Prelude& prelude) {
  prelude.Define("PL_POINTER", [] {
    return std::string(R"(#ifdef __cplusplus
namespace {
struct pl_any_pointer {
  uint64_t address;
  template <typename T> operator T*() const { return (T*)address; }
};
}
#define PL_POINTER(address) pl_any_pointer{address}
#else
#define PL_POINTER(address) (void*)address
#endif

)");
  });
}

}  // namespace

std::string AnyLane(Prelude& prelude, int64_t lanes) {
  const std::string name = absl::StrCat("pl_any_", lanes);
  return prelude.Define(name, [&] {
    std::vector<Variant> variants = {{"__has_builtin(__builtin_reduce_or)",
                                      "return __builtin_reduce_or(mask);"}};
    if (lanes == 16) {
      variants.push_back(
          {"defined(PL_AVX512)", absl::StrCat("return ", Bits(lanes), ";")});
    } else if (lanes == 4 || lanes == 8) {
      variants.push_back(
          {lanes == 4 ? "defined(__x86_64__)" : "defined(PL_AVX)",
           absl::StrCat(Typedef("float", "raw", 4 * lanes),
                        "return __builtin_ia32_movmskps",
                        lanes == 4 ? "" : "256", "((raw)mask);")});
    }
    return Definition(
        absl::StrCat("bool ", name, "(", MaskType(prelude, lanes), " mask)"),
        variants,
        absl::Substitute("int32_t any = 0;\n"
                         "for (int i = 0; i < $0; ++i) any |= mask[i];\n"
                         "return any;",
                         lanes));
  });
}

std::string MayRunLightCode(Prelude& prelude, int64_t lanes) {
  const std::string name = absl::StrCat("pl_may_run_", lanes);
  return prelude.Define(name, [&] {
    return Definition(
        absl::StrCat("bool ", name, "(", MaskType(prelude, lanes), " mask)"),
        {{"defined(PL_AVX512)", "(void)mask;\nreturn true;"}},
        absl::StrCat("return ", AnyLane(prelude, lanes), "(mask);"));
  });
}

std::string MaskedLoad(Prelude& prelude, Type vector) {
  const std::string name = "pl_load_" + vector.Suffix();
  DefinePointer(prelude);
  return prelude.Define(name, [&] {
    const std::string type = prelude.TypeName(vector);
    const std::string result = absl::StrCat("return (", type, ")");
    return Definition(
        absl::StrCat(type, " ", name, "(uint64_t from, ",
                     MaskType(prelude, vector.lanes), " mask)"),
        Moves(vector,
              result +
                  "__builtin_ia32_load$0_mask(PL_POINTER(from), (raw){0}, $1);",
              result + "__builtin_ia32_maskload$0((const raw*)from, $1);"),
        absl::Substitute("if (!$0(~mask)) return *(const $1*)from;\n"
                         "$1 value = {0};\n"
                         "for (int i = 0; i < $2; ++i) {\n"
                         "  if (mask[i]) value[i] = ((const $3*)from)[i];\n"
                         "}\n"
                         "return value;",
                         AnyLane(prelude, vector.lanes), type, vector.lanes,
                         prelude.TypeName({vector.dtype})));
  });
}

std::string MaskedStore(Prelude& prelude, Type vector) {
  const std::string name = "pl_store_" + vector.Suffix();
  DefinePointer(prelude);
  return prelude.Define(name, [&] {
    const std::string type = prelude.TypeName(vector);
    return Definition(
        absl::StrCat("void ", name, "(uint64_t to, ",
                     MaskType(prelude, vector.lanes), " mask, ", type,
                     " value)"),
        Moves(vector,
              "__builtin_ia32_store$0_mask(PL_POINTER(to), (raw)value, $1);",
              "__builtin_ia32_maskstore$0((raw*)to, $1, (raw)value);"),
        absl::Substitute("if (!$0(~mask)) {\n"
                         "  *($1*)to = value;\n"
                         "  return;\n"
                         "}\n"
                         "for (int i = 0; i < $2; ++i) {\n"
                         "  if (mask[i]) (($3*)to)[i] = value[i];\n"
                         "}",
                         AnyLane(prelude, vector.lanes), type, vector.lanes,
                         prelude.TypeName({vector.dtype})));
  });
}

std::string KeepScalar(Prelude& prelude) {
  return prelude.Define("pl_keep_scalar", [] {
    return Definition("void pl_keep_scalar(void)", {},
                      "#ifndef __clang__\n__asm__ volatile(\"\");\n#endif");
  });
}

}  // namespace polyloom::c
