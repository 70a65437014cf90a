// Stands in for libcuda: graphs, each of which is one chain of nodes.

#include <cuda.h>

#include <cstddef>
#include <deque>
#include <utility>
#include <vector>

#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/driver.h"
#include "tests/cuda/emulator/module.h"
#include "tests/cuda/emulator/stream.h"

// NOLINTBEGIN(readability-identifier-naming)
struct CUgraphNode_st {
  polyloom::emulator::Work work;
  CUgraphNode after = nullptr;
};

struct CUgraph_st {
  std::deque<CUgraphNode_st> nodes;
};

struct CUgraphExec_st {
  std::vector<polyloom::emulator::Work> work;
};
// NOLINTEND(readability-identifier-naming)

namespace polyloom::emulator {

extern "C" {

CUresult cuGraphCreate(CUgraph* graph, unsigned /*flags*/) {
  BEGIN_CALL_IN_CONTEXT();
  *graph = new CUgraph_st;
  return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode* node, CUgraph graph,
                              const CUgraphNode* after, size_t count,
                              const CUDA_KERNEL_NODE_PARAMS* kernel) {
  BEGIN_CALL_IN_CONTEXT();
  Work work;
  RETURN_IF_FAILED(PrepareLaunch(
      {kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ, kernel->blockDimX,
       kernel->blockDimY, kernel->blockDimZ, kernel->sharedMemBytes},
      kernel->func, kernel->kernelParams, kernel->extra, &work));
  graph->nodes.push_back({std::move(work), count == 1 ? *after : nullptr});
  *node = &graph->nodes.back();
  return CUDA_SUCCESS;
}

// A kernel that may start early need not.
CUresult cuGraphAddDependencies(CUgraph /*graph*/, const CUgraphNode* from,
                                const CUgraphNode* to,
                                const CUgraphEdgeData* edge, size_t count) {
  BEGIN_CALL_IN_CONTEXT();
  if (count != 1 || (*to)->after != nullptr || Architecture() < 90 ||
      edge->from_port != CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC ||
      edge->type != CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC) {
    return Refuse(CUDA_ERROR_NOT_SUPPORTED, "this edge is not emulated");
  }
  (*to)->after = *from;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  const Call call(__func__);
  Stream* stream = Stream::Find(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  *graph = nullptr;
  // Even a call that fails ends the capture.
  std::vector<Work> work;
  RETURN_IF_FAILED(stream->EndCapture(&work));
  if (call.must_fail()) return CUDA_ERROR_UNKNOWN;
  *graph = new CUgraph_st;
  for (Work& step : work) {
    auto& nodes = (*graph)->nodes;
    CUgraphNode last = nodes.empty() ? nullptr : &nodes.back();
    nodes.push_back({std::move(step), last});
  }
  return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
  BEGIN_CALL();
  delete graph;
  return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec* executable, CUgraph graph,
                                     unsigned long long /*flags*/) {
  BEGIN_CALL_IN_CONTEXT();
  std::vector<Work> work;
  const CUgraphNode_st* last = nullptr;
  for (const CUgraphNode_st& node : graph->nodes) {
    if (node.after != std::exchange(last, &node)) {
      return Refuse(CUDA_ERROR_NOT_SUPPORTED, "the graph is not a chain");
    }
    work.push_back(node.work);
  }
  *executable = new CUgraphExec_st{std::move(work)};
  return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) {
  BEGIN_CALL();
  delete executable;
  return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream handle) {
  BEGIN_CALL_ON_STREAM(handle);
  if (stream->is_capturing()) {
    return Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "launching a graph during a capture");
  }
  for (const Work& work : executable->work) RETURN_IF_FAILED(stream->Add(work));
  return CUDA_SUCCESS;
}

}  // extern "C"

}  // namespace polyloom::emulator
