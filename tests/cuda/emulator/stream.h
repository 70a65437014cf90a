#ifndef POLYLOOM_TESTS_CUDA_EMULATOR_STREAM_H_
#define POLYLOOM_TESTS_CUDA_EMULATOR_STREAM_H_

#include <cuda.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace polyloom::emulator {

// A copy, a kernel or a wait. An error is a fault of the context.
using Work = std::function<CUresult()>;

// Runs its work as late as it may: when something waits for it.
class Stream : public std::enable_shared_from_this<Stream> {
 public:
  static CUstream Create(bool is_blocking);
  // Its work still runs if an event waits for it.
  void Destroy();
  // Null, with a complaint, if `handle` is no live stream.
  static Stream* Find(CUstream handle);
  // Runs the work of all streams.
  static CUresult FinishAll();
  // Refuses `function`, and spoils the capture, if this thread is capturing.
  static CUresult RefuseInCapture(const char* function);
  // Lifts that for this thread, or not. Returns whether it was lifted.
  static bool Relax(bool is_relaxed);
  // What a wait for the whole device does, whatever the thread and the mode.
  static CUresult SpoilAllCaptures();

  // Queues `work`, or records it during a capture.
  void Add(Work work);
  CUresult Finish();
  // Work that waits for all that has been queued here so far.
  Work Mark();

  bool is_capturing() const { return capture_.has_value(); }
  CUresult BeginCapture(bool is_relaxed);
  CUresult EndCapture(std::vector<Work>* graph);

 private:
  struct Capture {
    std::vector<Work> graph;
    bool is_spoiled = false;
  };

  static Stream& Legacy();
  void Queue(Work work);
  CUresult RunUntil(int64_t count);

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
