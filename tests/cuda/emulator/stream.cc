#include "tests/cuda/emulator/stream.h"

#include <array>
#include <cstdint>
#include <memory>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/no_destructor.h"
#include "tests/cuda/emulator/api.h"

namespace polyloom::emulator {
namespace {

constexpr int64_t kMicrosecondsOfWork = 10;

std::vector<std::shared_ptr<Stream>>& Streams() {
  static absl::NoDestructor<std::vector<std::shared_ptr<Stream>>> streams;
  return *streams;
}

}  // namespace

Stream& Stream::Legacy(CUdevice device) {
  static absl::NoDestructor<std::array<std::shared_ptr<Stream>, kMostDevices>>
      all;
  std::shared_ptr<Stream>& legacy = all->at(device);
  if (legacy == nullptr) legacy = std::make_shared<Stream>();
  legacy->device_ = device;
  return *legacy;
}

CUstream Stream::Create(bool is_blocking) {
  Stream& stream = *Streams().emplace_back(std::make_shared<Stream>());
  stream.is_blocking_ = is_blocking;
  return reinterpret_cast<CUstream>(&stream);
}

void Stream::Destroy() { std::erase(Streams(), shared_from_this()); }

Stream* Stream::Find(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY)
    return &Legacy(CurrentDevice());
  for (const auto& stream : Streams()) {
    if (stream.get() != reinterpret_cast<Stream*>(handle)) continue;
    if (stream->device_ == CurrentDevice()) return stream.get();
    return Refuse<Stream*>(nullptr, "the stream is of another device");
  }
  return Refuse<Stream*>(nullptr, "no such stream");
}

CUresult Stream::FinishAll(CUdevice device) {
  for (const auto& stream : Streams()) {
    if (stream->device_ == device) stream->Mark()();
  }
  return Legacy(device).Mark()();
}

CUresult Stream::RefuseInCapture(const char* function) {
  CUresult result = CUDA_SUCCESS;
  for (const auto& stream : Streams()) {
    std::optional<Capture>& capture = stream->capture_;
    if (!capture) continue;
    const auto both_are = [&](CUstreamCaptureMode mode) {
      return capture->mode == mode && ModeOfThread() == mode;
    };
    const bool is_relaxed = capture->mode == CU_STREAM_CAPTURE_MODE_RELAXED ||
                            ModeOfThread() == CU_STREAM_CAPTURE_MODE_RELAXED;
    const bool is_own = capture->thread == std::this_thread::get_id();
    if (is_own ? is_relaxed : !both_are(CU_STREAM_CAPTURE_MODE_GLOBAL))
      continue;
    capture->is_spoiled = true;
    result = Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, function,
                    " during a capture");
  }
  return result;
}

CUstreamCaptureMode& Stream::ModeOfThread() {
  thread_local CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_GLOBAL;
  return mode;
}

CUresult Stream::SpoilAllCaptures() {
  CUresult result = CUDA_SUCCESS;
  for (const auto& stream : Streams()) {
    if (!stream->capture_ || stream->device_ != CurrentDevice()) continue;
    stream->capture_->is_spoiled = true;
    result = Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                    "waiting for the device during a capture");
  }
  return result;
}

CUresult Stream::Add(Work work) {
  if (!capture_) return Queue(std::move(work));
  if (capture_->is_spoiled) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  capture_->graph.push_back(std::move(work));
  return CUDA_SUCCESS;
}

CUresult Stream::Queue(Work work) {
  if (is_blocking_) queue_.push_back(Legacy(device_).Mark());
  if (this == &Legacy(device_)) {
    for (const auto& stream : Streams()) {
      if (!stream->is_blocking_ || stream->device_ != device_) continue;
      if (stream->capture_) {
        stream->capture_->is_spoiled = true;
        return Refuse(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT,
                      "the legacy stream would wait for a capture");
      }
      queue_.push_back(stream->Mark());
    }
  }
  queue_.push_back(std::move(work));
  return CUDA_SUCCESS;
}

CUresult Stream::Finish() {
  if (capture_) {
    capture_->is_spoiled = true;
    return Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "waiting for a stream that is being captured");
  }
  RETURN_IF_FAILED(RefuseInCapture("waiting for a stream"));
  RETURN_IF_FAILED(Queue([] { return CUDA_SUCCESS; }));
  return Mark()();
}

Work Stream::Mark() {
  return [self = shared_from_this(), count = started_ + std::ssize(queue_)] {
    return self->RunUntil(count);
  };
}

CUresult Stream::RunUntil(int64_t count) {
  Context& context = PrimaryContext(device_);
  CUresult& fault = context.fault;
  while (started_ < count) {
    const Work work = std::move(queue_.front());
    queue_.pop_front();
    ++started_;
    context.duration = kMicrosecondsOfWork;
    if (fault == CUDA_SUCCESS) fault = work();
    context.microseconds += context.duration;
  }
  return fault;
}

CUresult Stream::BeginCapture(CUstreamCaptureMode mode) {
  if (this == &Legacy(device_) || capture_) {
    return Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "capturing the legacy stream, or a stream twice");
  }
  capture_ = Capture{mode, std::this_thread::get_id()};
  return CUDA_SUCCESS;
}

CUresult Stream::EndCapture(std::vector<Work>* graph) {
  if (!capture_) {
    return Refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  }
  Capture capture = *std::exchange(capture_, std::nullopt);
  if (capture.mode != CU_STREAM_CAPTURE_MODE_RELAXED &&
      capture.thread != std::this_thread::get_id()) {
    return Refuse(CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD,
                  "another thread began the capture");
  }
  if (capture.is_spoiled) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *graph = std::move(capture.graph);
  return CUDA_SUCCESS;
}

CUresult AddWork(CUstream handle, Work work) {
  Stream* stream = Stream::Find(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  return stream->Add(std::move(work));
}

}  // namespace polyloom::emulator
