#ifndef POLYLOOM_CODEGEN_C_TASKLET_H_
#define POLYLOOM_CODEGEN_C_TASKLET_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "codegen/c/code.h"
#include "codegen/c/function.h"
#include "codegen/c/operations.h"
#include "sdfg/node.h"

namespace polyloom::c {

// The iterations of a map that run side by side. The default is scalar code.
struct Lanes {
  Symbol lane;  // Runs from 0 up to `count`.
  int64_t count = 1;
  // Each lane has its own of these. Their elements are interleaved.
  std::vector<ContainerId> locals;
  // Under a branch, the lanes that run. There is at least one, unless all
  // that they do is light.
  std::optional<Typed> mask;
  // What the conditions around have read in all lanes, and needs no mask.
  std::vector<Memlet> loaded;
};

// Prints the statements that run `tasklet` in all `lanes`.
//
// A memlet whose elements are consecutive from lane to lane moves one vector,
// with a mask if a branch or its predicate leaves lanes out. One that stays on
// an element is a scalar read, or a horizontal reduction. Any other goes lane
// by lane. What does not depend on the lane is computed once, as a scalar.
//
// A lane that is left out touches no memory, and raises no exception.
void PrintTasklet(Function& function, const Tasklet& tasklet,
                  const Lanes& lanes = {});

// Prints `tasklet` for a square of points, if its reads are contiguous `down`
// the square and its output `across`: the values are transposed in registers.
// Otherwise it prints nothing, and returns false.
bool PrintTransposed(Function& function, const Tasklet& tasklet,
                     const Lanes& down, const Lanes& across);

// Declares the value of a branch's condition in all `lanes`.
Typed DeclareCondition(Function& function, const Scalar& condition,
                       const Lanes& lanes);

// Opens a block for one side of `branch`, which runs if that value, `holds`, is
// `truth` in any of `lanes`. Returns the lanes in which it is.
Lanes OpenLanes(Function& function, Lanes lanes, const Branch& branch,
                const Typed& holds, bool truth);

// Prints the second half of a tasklet: the store of a scalar.
void PrintWrite(Function& function, const Memlet& output, const Typed& value);

// Prints the declarations that `value` needs, and returns its expression.
Code PrintScalar(Function& function, const Scalar& value);

}  // namespace polyloom::c

#endif  // POLYLOOM_CODEGEN_C_TASKLET_H_
