#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_STREAM_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_STREAM_H_

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "tests/cuda/emulator/api.h"

namespace polyloom::emulator {

// A copy, a kernel or a wait. An error is a fault of the context.
using Work = std::function<CUresult()>;

// Runs its work as late as it may: when something waits for it.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static CUstream Create(bool is_blocking);
  // Its work still runs if an event waits for it.
  void Destroy();
  // Null, with a complaint, if `handle` is no live stream of this device.
  static Stream* Find(CUstream handle);
  // Runs the work of all its streams.
  static CUresult FinishAll(CUdevice device = CurrentDevice());
  // Refuses `function`, which may allocate or wait, and spoils the captures
  // whose mode and this thread's both forbid it.
  static CUresult RefuseInCapture(const char* function);
  static CUstreamCaptureMode& ModeOfThread();
  // What a wait for the whole device does, whatever the thread and the mode.
  static CUresult SpoilAllCaptures();

  // Queues `work`, or records it during a capture.
  CUresult Add(Work work);
  CUresult Finish();
  // Work that waits for all that has been queued here so far.
  Work Mark();

  bool is_capturing() const { return capture_.has_value(); }
  CUresult BeginCapture(CUstreamCaptureMode mode);
  CUresult EndCapture(std::vector<Work>* graph);

 private:
  struct Capture {
    CUstreamCaptureMode mode;
    std::thread::id thread;
    std::vector<Work> graph;
    bool is_spoiled = false;
  };

  static Stream& Legacy(CUdevice device);
  CUresult Queue(Work work);
  CUresult RunUntil(int64_t count);

  CUdevice device_ = CurrentDevice();
  // Whether it takes turns with the legacy stream.
  bool is_blocking_ = false;
  std::deque<Work> queue_;
  int64_t started_ = 0;
  std::optional<Capture> capture_;
};

// Adds `work` to the stream of `handle`.
CUresult AddWork(CUstream handle, Work work);

}  // namespace polyloom::emulator

#endif  // POLYLOOM_TESTS_CUDA_EMULATOR_STREAM_H_
