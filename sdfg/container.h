#ifndef POLYLOOM_SDFG_CONTAINER_H_
#define POLYLOOM_SDFG_CONTAINER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sdfg/dtype.h"
#include "sdfg/memlet.h"
#include "sdfg/node.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// Who owns a container. Outputs, temporaries and locals start out undefined.
enum class Role : uint8_t {
  kInput,
  kInOut,  // An input that is changed in place.
  kOutput,
  kConstant,
  kTemporary,  // Lives in the arena of one call.
  kLocal,      // Has a constant shape, and lives in one iteration of a map.
  // A bool of rank 0 that starts out false. If it holds at the end, the call
  // fails with the container's name as its message. Nothing reads it.
  kFault,
};

std::string_view Name(Role role);
std::optional<Role> RoleNamed(std::string_view name);

// The memory that holds a local of a map over a GPU's grid.
enum class Storage : uint8_t {
  kDefault,
  kShared,  // All threads of a block see it.
  // The first subscript is always the thread's own number in its block, so each
  // thread keeps just its slice, in registers, from one thread map to the next.
  kPerThread,
  // As kShared, for rows of 32, 64 or 128 bytes. Their 16-byte chunks are
  // permuted, so that one chunk of each of 8 rows meets in no bank.
  kSwizzled,
};

inline bool IsShared(Storage storage) {
  return storage == Storage::kShared || storage == Storage::kSwizzled;
}

std::string_view Name(Storage storage);
std::optional<Storage> StorageNamed(std::string_view name);

// Where a container's elements lie. It does not change the meaning.
struct Layout {
  // The dimensions from outermost to innermost in memory. Empty means
  // row-major, which is the only order of arguments and constants.
  std::vector<int> order;
  // A temporary's first byte in the arena, once memory is planned.
  std::optional<SymInt> arena_offset;
  // Whether vectors that are stored here should bypass the caches.
  bool is_streamed = false;
  Storage storage = Storage::kDefault;

  bool operator==(const Layout&) const = default;
};

// A named tensor in memory. No two containers share elements.
struct Container {
  std::string name;  // Unique in its graph. Users' text: escape it.
  DType dtype = DType::kFloat32;
  Shape shape;
  Role role = Role::kTemporary;
  Layout layout;
  std::optional<ConstantId> constant;  // The tensor of a Role::kConstant.
  SourceLocation location;

  int rank() const { return static_cast<int>(shape.size()); }
  SymInt ByteCount() const;
  // `layout.order`, spelled out if it is empty.
  std::vector<int> Order() const;
  // The position of an element in memory, counted in elements.
  SymInt Offset(const Indices& subscripts) const;

  bool operator==(const Container&) const = default;
};

// As in "float32[n, 3]".
std::string TypeString(DType dtype, const Shape& shape);
// The sizes, if all are constant.
std::optional<std::vector<int64_t>> StaticShape(const Shape& shape);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_CONTAINER_H_
