#ifndef POLYLOOM_SDFG_IO_TEXT_H_
#define POLYLOOM_SDFG_IO_TEXT_H_

// The text form, for people and for tests. All of its syntax:
//
//   sdfg example                                # This line is optional.
//   symbol n in [1, 64] divisor 2 typical 8     # The range may end in inf.
//   measured m in 0:n + 1                       # Announces a top-level let.
//   input a: float32[n, 16]
//   input "odd name": int32[]
//   inout state: float32[8]
//   constant w: float32[2, 2] = {1.0, 2.0, 3.0, 4.0}
//   constant b: float32[16, 8] = random(7)      # Only parsed; 7 is a seed.
//   temporary t: float32[n, 8] order(1, 0) offset(64)
//   local acc: float32[4] shared                # Or per_thread, or neither.
//   fault "n is too large": bool[]
//   output c: float32[n, 8] streamed @("model.py", 12, "fc")
//   value = (1, 2.5, "s", none, [true], {"k": device("cpu", 0)})
//
//   map i in 0:n parallel, j in 0:8 {
//     t[i, j] = 0.0
//     loop k in 0:16 step 1 {
//       t[i, j] add= a[i, k] * b[k, j]          # Also mul=, min= and max=.
//     }
//   }
//   map i in 0:n // 2 local(acc) {
//     map j in 0:4 vector {
//       $0 = t[2*i, j - 1 | j >= 1] + 1.0       # Names a part of what follows.
//       acc[j] = select($0 < 0.0, -$0, max($0, 0.5) * float32(index(i + j)))
//     }
//   }
//   let m in 0:n + 1 = int64("odd name"[])
//   barrier
//   prefetch a[0, 0] + 64
//   while state[0] < 8.0 {
//     if holds(n > 4 && n % 4 == 0) {
//       state[0] = float32(float64(state[0]) + 1.0:float64)
//     } else {
//       state[0] = bitcast(or("odd name"[], 1090519040:int32), float32)
//     }
//   }
//   call op(t, _, a[_0, 2*_1] as [n, 8]) -> (c) {axis = 1, pads = [0, 1]}
//
// - `| ...` in a memlet is its predicate.
// - A literal is a float32, an int64 or a bool, unless `:type` follows. A type
//   used as a function is a cast. Any other ScalarOp is called by its Name();
//   + - * / == != < <= > >= are short for some.
// - An iterator has the range that MakeIterator() gives it, unless one follows
//   its bounds, as in `i in 0:n range [0, 99]`.
// - An operand of a call is a whole container, a View, or `_` if left out.
// - An attribute is 1, 0.5, "s", size(2*n), int32[2]{1, 2}, subgraph { ... }
//   or a list of one kind; an empty list is ints[], floats[] and so on.
// - A node has its parent's source location, unless `@(...)` ends its line or
//   precedes its `{`.

#include <string>

#include "sdfg/sdfg.h"

namespace polyloom {

// Large tensors are elided. The graph need not be valid.
std::string ToText(const Sdfg& sdfg);
std::string ToText(const Sdfg& sdfg, const Node& node);
std::string ToText(const Sdfg& sdfg, const Memlet& memlet);

// A node without its bodies, its location and a final line break.
std::string Heading(const Sdfg& sdfg, const Node& node);

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_IO_TEXT_H_
