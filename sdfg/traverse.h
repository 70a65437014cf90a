#ifndef POLYLOOM_SDFG_TRAVERSE_H_
#define POLYLOOM_SDFG_TRAVERSE_H_

#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "sdfg/memlet.h"
#include "sdfg/node.h"

namespace polyloom {

// The bodies directly inside `node`.
std::vector<const Body*> BodiesOf(const Node& node);
std::vector<Body*> BodiesOf(Node& node);

// Visits `node` and all nodes inside it, parents first. The second form may
// change the node it is given, and then goes into its new bodies.
void ForEachNode(const Node& node, absl::FunctionRef<void(const Node&)> visit);
void EditEachNode(Node& node, absl::FunctionRef<void(Node&)> edit);

// A write with a reduction is one kWrite, though it reads the element too.
enum class Access : uint8_t { kRead, kWrite };

// Visits the memlets in and below `node` in program order: the dataflow edges.
void ForEachMemlet(const Node& node,
                   absl::FunctionRef<void(const Memlet&, Access)> visit);
void EditEachMemlet(Node& node, absl::FunctionRef<void(Memlet&, Access)> edit);

// The containers that memlets in and below `node` name, in order of first use.
std::vector<ContainerId> ContainersOf(const Node& node);
std::vector<ContainerId> ContainersOf(const Node& node, Access access);

// Whether `node` prefetches, and touches memory in no other way.
bool OnlyPrefetches(const Node& node);

// The symbols that `node` uses and does not bind itself, sorted by name. Those
// that occur only in the shapes of its containers are not among them.
std::vector<Symbol> FreeSymbols(const Node& node);

Tasklet Substitute(const Tasklet& tasklet, const Bindings& bindings);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_TRAVERSE_H_
