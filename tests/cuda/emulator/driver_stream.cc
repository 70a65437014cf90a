// Stands in for libcuda: streams and events.

#include <cuda.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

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

// NOLINTEND(readability-identifier-naming)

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

}  // extern "C"

}  // namespace polyloom::emulator
