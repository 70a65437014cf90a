#ifndef POLYLOOM_SDFG_NODE_H_
#define POLYLOOM_SDFG_NODE_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "sdfg/attributes.h"
#include "sdfg/memlet.h"
#include "sdfg/scalar.h"
#include "sdfg/symbolic/sym_int.h"

namespace polyloom {

// Where an element comes from. The strings are users' text: escape them.
struct SourceLocation {
  std::string file;
  int64_t line = 0;
  std::string label;  // What the source calls it, as in "layer1.0.conv1".

  // As in "model.py:12 (conv1)", without the parts that are unknown.
  std::string ToString() const;

  bool operator==(const SourceLocation&) const = default;
};

struct Node;
// Nodes that run one after the other.
using Body = std::vector<Node>;

// Computes one value, then stores it. Its inputs are the reads in `value`.
struct Tasklet {
  Memlet output;
  Scalar value;

  bool operator==(const Tasklet&) const = default;
};

// How a target runs a map's dimension. It does not change the meaning.
enum class Schedule : uint8_t {
  kSequential,
  // On threads. No two iterations write one element, not even by reduction.
  kParallel,
  // As kParallel, for iterations of uneven cost: threads take them on demand.
  kBalanced,
  // In the lanes of one vector: the last dimension of a map whose body is all
  // tasklets, with a constant extent that is a power of two.
  kVector,
  // Written out in full; the extent is constant.
  kUnrolled,
  // The rest are for GPUs and for matrix units.
  kGrid,
  kWarp,
  kThread,
  // In the matrix instructions of a warp. The map is a thread's share of a
  // product: see targets/gpu_instructions.h.
  kMatrix,
  // The same for four warps, which only start the product: see Sync.
  kGroupMatrix,
  // A thread only starts this copy of 16 bytes to shared memory.
  kAsync,
  // A thread has the copy engine start on this box, into a slot of a ring.
  kBulk,
};

// Whether it is kParallel or kBalanced.
bool IsThreaded(Schedule schedule);

std::string_view Name(Schedule schedule);
std::optional<Schedule> ScheduleNamed(std::string_view name);

// `iterator` runs from `begin` up to, but without, `end`, and the range of its
// symbol holds all of these values. The bounds may use outer iterators.
struct Dimension {
  Symbol iterator;
  SymInt begin;
  SymInt end;
  Schedule schedule = Schedule::kSequential;

  SymInt extent() const { return end - begin; }

  bool operator==(const Dimension&) const = default;
};

// Runs `body` at every point of `dimensions`, or once if there are none. The
// iterations are independent: they meet only in reductions.
struct Map {
  std::vector<Dimension> dimensions;
  Body body;
  // Containers of Role::kLocal, of which each iteration has its own.
  std::vector<ContainerId> locals;

  bool operator==(const Map&) const = default;
};

// Runs `body` for begin, begin + step, ... in order, while the iterator is
// below `end` (above it for a negative step).
struct Loop {
  Symbol iterator;
  SymInt begin;
  SymInt end;
  int64_t step = 1;
  Body body;

  bool operator==(const Loop&) const = default;
};

struct While {
  Scalar condition;
  Body body;

  bool operator==(const While&) const = default;
};

struct Branch {
  Scalar condition;
  Body then_body;
  Body else_body;

  bool operator==(const Branch&) const = default;
};

// Turns data into a symbol, for the rest of the body that it stands in: an
// index inside a map, or a size at the top level, where the shapes of
// temporaries and outputs may use it. The symbol is max(least, min(value,
// most)), so that no data can take a subscript out of bounds.
struct Let {
  Symbol symbol;
  SymInt least;
  SymInt most;
  Scalar value;  // An int64.

  // Gives the symbol the range that its bounds allow.
  static Let Of(std::string name, SymInt least, SymInt most, Scalar value);
  // What the symbol stands for.
  Scalar Clamped() const;

  bool operator==(const Let&) const = default;
};

// On a GPU, the threads of a block wait here for each other. It does not change
// the meaning, in which one thread map ends before the next starts.
struct Barrier {
  bool operator==(const Barrier&) const = default;
};

// Orders a GPU thread's work with what runs beside it. It does not change the
// meaning, in which each copy and each product ends as soon as it starts.
struct Sync {
  enum class Kind : uint8_t {
    // Closes a group of Schedule::kAsync copies, and waits until no more than
    // `value` groups are under way.
    kCopies,
    // The same for products of Schedule::kGroupMatrix.
    kProducts,
    // Lets such products see what this thread has stored in shared memory.
    kFence,
    // The cycle of slot `value` of a ring. The loader waits until it is free,
    // and tells when its bulk copies are sent. The others wait until it is
    // full, and tell when they have used it.
    kSlotFree,
    kSlotSent,
    kSlotFull,
    kSlotUsed,
  };

  Kind kind = Kind::kCopies;
  SymInt value;

  bool operator==(const Sync&) const = default;
};

std::string_view Name(Sync::Kind kind);
std::optional<Sync::Kind> SyncKindNamed(std::string_view name);

// Asks a CPU's cache for the element that lies `ahead` elements behind that of
// `from` in memory, which need not exist. It does not change the meaning.
struct Prefetch {
  Memlet from;
  SymInt ahead;

  bool operator==(const Prefetch&) const = default;
};

// A call of a registered operator, whose expansion into maps is its meaning.
struct LibraryNode {
  std::string op;
  Attributes attributes;
  std::vector<std::optional<View>> inputs;  // Empty: an optional one left out.
  std::vector<View> outputs;

  bool operator==(const LibraryNode&) const = default;
};

struct Node {
  std::variant<Tasklet, Map, Loop, While, Branch, Let, Barrier, Prefetch,
               LibraryNode, Sync>
      content;
  SourceLocation location;

  // Null if the node is of another kind.
  template <typename Kind>
  const Kind* As() const {
    return std::get_if<Kind>(&content);
  }
  template <typename Kind>
  Kind* As() {
    return std::get_if<Kind>(&content);
  }

  bool operator==(const Node&) const = default;
};

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_NODE_H_
