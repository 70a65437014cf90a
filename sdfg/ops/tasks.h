#ifndef POLYLOOM_SDFG_OPS_TASKS_H_
#define POLYLOOM_SDFG_OPS_TASKS_H_

// Blocked algorithms, in tensor algebra and for no particular target.

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "sdfg/builder/builder.h"
#include "sdfg/node.h"

namespace polyloom::ops {

// One task at each point of `dimensions`. A target schedules the nests in
// `body`, and finds memory for each task's own copy of the `scratch`.
struct Tasks {
  std::vector<Dimension> dimensions;
  Body body;  // Nests, lets and loops.
  std::vector<ContainerId> scratch;
};

// Takes tasks that run after all that has been built so far.
using TaskSink = absl::FunctionRef<absl::Status(Tasks)>;

// Consecutive positions along an axis.
struct Extent {
  SymInt first;
  SymInt count;
};

// Writes the body of a task. The temporaries that it adds are the scratch.
class TaskBuilder {
 public:
  explicit TaskBuilder(const Builder& outer);

  Builder& builder() { return builder_; }

  // Adds a dimension of tasks, and returns this task's place along it.
  SymInt OneOf(std::string name, const SymInt& count);

  // What the int64 `value` is now, clamped to the range from 0 to `most`.
  SymInt Bind(std::string name, const Scalar& value, const SymInt& most);
  // `value` as a constant or one symbol, which schedules can reason about.
  SymInt Bind(std::string name, const SymInt& value, const SymInt& most);

  // What `write` builds runs for each value from 0 up to, but without, `count`.
  absl::Status For(std::string name, const SymInt& count,
                   absl::FunctionRef<absl::Status(const SymInt&)> write);
  // The same for the blocks of `all`, each with at most `size` positions.
  absl::Status ForBlocks(const std::string& name, const Extent& all,
                         int64_t size,
                         absl::FunctionRef<absl::Status(const Extent&)> write);

  Tasks Finish() &&;

 private:
  std::string UnusedName(std::string name) const;

  Tasks tasks_;  // Its body is the innermost one that is being written.
  Builder builder_;
  size_t first_scratch_;
};

}  // namespace polyloom::ops

#endif  // POLYLOOM_SDFG_OPS_TASKS_H_
