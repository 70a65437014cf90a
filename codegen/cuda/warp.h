#ifndef POLYLOOM_CODEGEN_CUDA_WARP_H_
#define POLYLOOM_CODEGEN_CUDA_WARP_H_

#include <string>
#include <vector>

#include "codegen/c/function.h"
#include "codegen/c/operations.h"
#include "sdfg/node.h"

namespace polyloom::cuda {

// Prints the reductions across the 32 lanes of a warp.
class Warp {
 public:
  Warp(c::Function& function, const Dimension& lanes)
      : function_(&function),
        lane_(lanes.iterator - lanes.begin),
        varying_{lanes.iterator.name} {}

  // Whether the lanes that start `node` together run each statement in it so.
  static bool StaysTogether(const Node& node);

  // To be told of each other node that the lanes run together, in order.
  void Note(const Node& node);

  // Whether all lanes reduce into one element.
  bool IsReduction(const Tasklet& tasklet) const;
  // Combines the lanes' values by shuffles; then one lane writes.
  void PrintReduction(const Tasklet& tasklet) const;

 private:
  bool Varies(const SymInt& index) const;
  c::Typed Combine(Combiner combiner, const Scalar& value) const;

  c::Function* function_;
  SymInt lane_;
  // The symbols that differ from lane to lane.
  std::vector<std::string> varying_;
};

}  // namespace polyloom::cuda

#endif  // POLYLOOM_CODEGEN_CUDA_WARP_H_
