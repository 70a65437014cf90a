#ifndef POLYLOOM_CODEGEN_C_PRELUDE_H_
#define POLYLOOM_CODEGEN_C_PRELUDE_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "sdfg/dtype.h"

namespace polyloom::c {

// A scalar, or a GNU vector. A vector of bools is a mask: int32 lanes that
// hold 0 or -1. A half is its bits, as a uint16_t.
struct Type {
  DType dtype;
  int64_t lanes = 1;

  bool is_vector() const { return lanes > 1; }
  Type With(DType other) const { return {other, lanes}; }
  // As in "f32" or "f32x8".
  std::string Suffix() const;
};

enum class Dialect : uint8_t {
  kGnuC,
  // Device code for nvcc and NVRTC. It has no vectors, and computes indices in
  // 32 bits where their ranges allow.
  kCuda,
  // The same with products that no compiler contracts, whatever its flags.
  kStrictCuda,
};

// The types and helper functions of one translation unit. Each is defined when
// it is first asked for.
class Prelude {
 public:
  explicit Prelude(Dialect dialect = Dialect::kGnuC) : dialect_(dialect) {}

  Dialect dialect() const { return dialect_; }
  bool is_cuda() const { return dialect_ != Dialect::kGnuC; }

  // The name of `type` in C.
  std::string TypeName(Type type);
  // The same for a pointer to any element of any container.
  std::string LooseTypeName(Type type);

  // Defines a function named after `stem` unless it exists, and returns its
  // name. Its parameters are a, b and c; `body` may ask for further
  // definitions.
  std::string Helper(std::string_view stem, Type result,
                     absl::Span<const Type> parameters,
                     absl::FunctionRef<std::string()> body);

  // Adds what `definition` gives, unless `name` is defined. Returns `name`.
  std::string Define(std::string name,
                     absl::FunctionRef<std::string()> definition);

  // A function that stores a vector at an address, past the caches where the
  // compiler and the alignment allow.
  std::string StreamingStore(Type vector);
  // A function that makes such stores visible to other threads.
  std::string StreamingFence();

  // All definitions, each after those that it uses.
  const std::string& text() const { return text_; }

 private:
  Dialect dialect_;
  absl::flat_hash_set<std::string> defined_;
  std::string text_;
};

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_PRELUDE_H_
