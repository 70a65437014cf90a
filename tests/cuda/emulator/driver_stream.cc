// Stands in for libcuda: streams, events and graphs.

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "tests/cuda/emulator/api.h"
#include "tests/cuda/emulator/driver.h"
#include "tests/cuda/emulator/stream.h"

// NOLINTBEGIN(readability-identifier-naming)
struct CUevent_st {
  CUdevice device = polyloom::emulator::CurrentDevice();
  polyloom::emulator::Work wait = [] { return CUDA_SUCCESS; };
  bool is_timed = false;
  // On the device's clock, once the stream has come to it.
  std::shared_ptr<std::optional<int64_t>> time;
};

struct CUgraph_st {
  std::vector<polyloom::emulator::Work> work;
};

struct CUgraphExec_st : CUgraph_st {};
// NOLINTEND(readability-identifier-naming)

#define BEGIN_CALL_ON_STREAM(handle)     \
  BEGIN_CALL_IN_CONTEXT();               \
  Stream* stream = Stream::Find(handle); \
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE

namespace polyloom::emulator {
namespace {

CUresult RefuseEventInCapture(const Stream& stream) {
  if (!stream.is_capturing()) return CUDA_SUCCESS;
  return Refuse(CUDA_ERROR_NOT_SUPPORTED, "captured events are not emulated");
}

CUresult Record(CUevent event, Stream& stream) {
  RETURN_IF_FAILED(RefuseEventInCapture(stream));
  if (event->device != CurrentDevice()) {
    return Refuse(CUDA_ERROR_INVALID_HANDLE, "the event is of another device");
  }
  event->time = std::make_shared<std::optional<int64_t>>();
  RETURN_IF_FAILED(stream.Add([time = event->time, device = event->device] {
    *time = PrimaryContext(device).microseconds;
    return CUDA_SUCCESS;
  }));
  event->wait = stream.Mark();
  return CUDA_SUCCESS;
}

// In a graph, an event that each launch records.
struct RecordNode {
  CUevent event;

  CUresult operator()() const { return CUDA_SUCCESS; }
};

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  BEGIN_CALL_IN_CONTEXT();
  *handle = Stream::Create(flags != CU_STREAM_NON_BLOCKING);
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream handle) {
  BEGIN_CALL_ON_STREAM(handle);
  if (handle == nullptr) {
    return Refuse(CUDA_ERROR_INVALID_HANDLE, "destroying the legacy stream");
  }
  const CUresult result = stream->Mark()();
  stream->Destroy();
  return result;
}

CUresult cuStreamSynchronize(CUstream handle) {
  BEGIN_CALL_ON_STREAM(handle);
  return stream->Finish();
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned /*flags*/) {
  BEGIN_CALL_ON_STREAM(handle);
  RETURN_IF_FAILED(RefuseEventInCapture(*stream));
  return stream->Add(event->wait);
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  BEGIN_CALL_IN_CONTEXT();
  *event = new CUevent_st{.is_timed = (flags & CU_EVENT_DISABLE_TIMING) == 0};
  return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
  BEGIN_CALL_IN_CONTEXT();
  delete event;
  return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  BEGIN_CALL_ON_STREAM(handle);
  return Record(event, *stream);
}

CUresult cuEventRecordWithFlags(CUevent event, CUstream handle,
                                unsigned flags) {
  BEGIN_CALL_ON_STREAM(handle);
  if (flags != CU_EVENT_RECORD_EXTERNAL) return Record(event, *stream);
  if (!stream->is_capturing()) {
    return Refuse(CUDA_ERROR_ILLEGAL_STATE,
                  "an external event needs a capture");
  }
  return stream->Add(RecordNode{event});
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  BEGIN_CALL();
  std::swap(*mode, Stream::ModeOfThread());
  return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event) {
  BEGIN_CALL_IN_CONTEXT();
  RETURN_IF_FAILED(Stream::RefuseInCapture(__func__));
  return event->wait();
}

// By the name that all drivers have.
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  BEGIN_CALL_IN_CONTEXT();
  if (!start->is_timed || !end->is_timed || !start->time || !end->time) {
    return Refuse(CUDA_ERROR_INVALID_HANDLE, "an event has taken no time");
  }
  if (!*start->time || !*end->time) return CUDA_ERROR_NOT_READY;
  *milliseconds = static_cast<float>(**end->time - **start->time) / 1000;
  return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  BEGIN_CALL_ON_STREAM(handle);
  *status = stream->is_capturing() ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                   : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  BEGIN_CALL_ON_STREAM(handle);
  return stream->BeginCapture(mode);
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
  *graph = new CUgraph_st{std::move(work)};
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
  *executable = new CUgraphExec_st{*graph};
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
  for (const Work& work : executable->work) {
    RETURN_IF_FAILED(stream->Add(work));
    if (const auto* node = work.target<RecordNode>()) {
      node->event->wait = stream->Mark();
    }
  }
  return CUDA_SUCCESS;
}

}  // extern "C"

}  // namespace polyloom::emulator
