#include "tests/cuda/emulator/stream.h"

#include <cstdint>
#include <memory>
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

// The stream whose capture forbids this thread to allocate and to wait.
thread_local Stream* strict_capture = nullptr;
thread_local bool is_thread_relaxed = false;

}  // namespace

Stream& Stream::Legacy() {
  static absl::NoDestructor legacy(std::make_shared<Stream>());
  return **legacy;
}

CUstream Stream::Create(bool is_blocking) {
  Stream& stream = *Streams().emplace_back(std::make_shared<Stream>());
  stream.is_blocking_ = is_blocking;
  return reinterpret_cast<CUstream>(&stream);
}

void Stream::Destroy() {
  if (strict_capture == this) strict_capture = nullptr;
  std::erase(Streams(), shared_from_this());
}

Stream* Stream::Find(CUstream handle) {
  if (handle == nullptr || handle == CU_STREAM_LEGACY) return &Legacy();
  for (const auto& stream : Streams()) {
    if (stream.get() == reinterpret_cast<Stream*>(handle)) return stream.get();
  }
  return Refuse<Stream*>(nullptr, "no such stream");
}

CUresult Stream::FinishAll() {
  for (const auto& stream : Streams()) stream->Mark()();
  return Legacy().Mark()();
}

CUresult Stream::RefuseInCapture(const char* function) {
  if (strict_capture == nullptr || is_thread_relaxed) return CUDA_SUCCESS;
  strict_capture->capture_->is_spoiled = true;
  return Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, function,
                " during a capture");
}

bool Stream::Relax(bool is_relaxed) {
  return std::exchange(is_thread_relaxed, is_relaxed);
}

CUresult Stream::SpoilAllCaptures() {
  CUresult result = CUDA_SUCCESS;
  for (const auto& stream : Streams()) {
    if (!stream->capture_) continue;
    stream->capture_->is_spoiled = true;
    result = Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                    "waiting for the device during a capture");
  }
  return result;
}

void Stream::Add(Work work) {
  if (capture_) {
    capture_->graph.push_back(std::move(work));
  } else {
    Queue(std::move(work));
  }
}

void Stream::Queue(Work work) {
  if (is_blocking_) queue_.push_back(Legacy().Mark());
  if (this == &Legacy()) {
    for (const auto& stream : Streams()) {
      if (stream->is_blocking_) queue_.push_back(stream->Mark());
    }
  }
  queue_.push_back(std::move(work));
}

CUresult Stream::Finish() {
  if (capture_) {
    capture_->is_spoiled = true;
    return Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "waiting for a stream that is being captured");
  }
  Queue([] { return CUDA_SUCCESS; });
  return Mark()();
}

Work Stream::Mark() {
  return [self = shared_from_this(), count = started_ + std::ssize(queue_)] {
    return self->RunUntil(count);
  };
}

CUresult Stream::RunUntil(int64_t count) {
  Context& context = PrimaryContext();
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

CUresult Stream::BeginCapture(bool is_relaxed) {
  if (this == &Legacy() || capture_) {
    return Refuse(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED,
                  "capturing the legacy stream, or a stream twice");
  }
  capture_ = Capture{};
  if (!is_relaxed) strict_capture = this;
  return CUDA_SUCCESS;
}

CUresult Stream::EndCapture(std::vector<Work>* graph) {
  if (!capture_) {
    return Refuse(CUDA_ERROR_ILLEGAL_STATE, "the stream is not being captured");
  }
  Capture capture = *std::exchange(capture_, std::nullopt);
  if (strict_capture == this) strict_capture = nullptr;
  if (capture.is_spoiled) return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  *graph = std::move(capture.graph);
  return CUDA_SUCCESS;
}

CUresult AddWork(CUstream handle, Work work) {
  Stream* stream = Stream::Find(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_HANDLE;
  stream->Add(std::move(work));
  return CUDA_SUCCESS;
}

}  // namespace polyloom::emulator
