#include "python/bindings/interruptible.h"

#include <pthread.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <exception>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "sdfg/support/cancellation.h"
#include "sdfg/support/float_environment.h"

namespace polyloom::python {
namespace {

constexpr auto kSignalInterval = std::chrono::milliseconds(20);

// What the main thread may have, within reason. Passes recurse.
size_t StackBytes() {
  rlimit limit = {};
  getrlimit(RLIMIT_STACK, &limit);
  return std::clamp<size_t>(limit.rlim_cur, 8 << 20, 256 << 20);
}

// Work on a thread of its own. Join() has to follow a Start() that succeeds.
class Job {
 public:
  static thread_local Job* current;

  explicit Job(std::function<void()> work) : work_(std::move(work)) {}

  bool Start() {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, StackBytes());
    const int error = pthread_create(&thread_, &attributes, Main, this);
    pthread_attr_destroy(&attributes);
    return error == 0;
  }

  void RunHere() {
    const DefaultFloatEnvironment environment;
    std::exchange(work_, nullptr)();
  }

  // Waits a moment, in which it may answer a CallBack(). Returns whether the
  // work has ended.
  bool Serve() {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kSignalInterval,
                      [&] { return has_ended_ || callback_.valid(); });
    if (!callback_.valid()) return has_ended_;
    std::packaged_task<void()> callback = std::move(callback_);
    lock.unlock();
    callback();
    return false;
  }

  void CallBack(const std::function<void()>& callback) {
    std::unique_lock lock(mutex_);
    ThrowIfCancelled();
    callback_ = std::packaged_task<void()>(callback);
    std::future<void> answer = callback_.get_future();
    lock.unlock();
    changed_.notify_one();
    answer.get();
  }

  void Cancel() {
    const std::scoped_lock lock(mutex_);
    stop_.request_stop();
    callback_ = {};  // The worker that waits for it gets an exception.
  }

  // Returns what the work has thrown, if anything.
  std::exception_ptr Join() {
    // The worker needs the GIL to let go of Python's objects.
    const nb::gil_scoped_release release;
    pthread_join(thread_, nullptr);
    return std::move(thrown_);
  }

  bool TryJoin() const { return pthread_tryjoin_np(thread_, nullptr) == 0; }

 private:
  static void* Main(void* self) {
    Job& job = *(current = static_cast<Job*>(self));
    try {
      const CancellationScope scope(job.stop_.get_token());
      job.RunHere();
    } catch (...) {
      job.thrown_ = std::current_exception();
    }
    const std::scoped_lock lock(job.mutex_);
    job.has_ended_ = true;
    job.changed_.notify_one();
    return nullptr;
  }

  std::function<void()> work_;
  pthread_t thread_ = {};
  std::stop_source stop_;
  std::exception_ptr thrown_;
  std::mutex mutex_;  // For those that follow.
  std::condition_variable changed_;
  std::packaged_task<void()> callback_;
  bool has_ended_ = false;
};

thread_local Job* Job::current = nullptr;

// Those that have yet to be joined. The GIL guards them.
std::vector<std::unique_ptr<Job>>& CancelledJobs() {
  static auto& jobs = *new std::vector<std::unique_ptr<Job>>;
  return jobs;
}

// An exit would destroy LLVM under them, and a fork copy the locks they hold.
void JoinCancelledJobs() {
  for (const auto& job : std::exchange(CancelledJobs(), {})) job->Join();
}

// A fork would also copy the locks of work that is in progress, so the two take
// turns. The GIL guards the counts.
class Turn {
 public:
  // A callback of work in progress may ask for more.
  Turn() {
    if (own_ == 0) WaitUntil([] { return forks_ == 0; });
    ++own_;
    ++all_;
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() {
    --own_;
    --all_;
  }

  static void BeforeFork() {
    ++forks_;
    WaitUntil([] { return all_ == own_; });
    JoinCancelledJobs();
  }
  static void AfterForkInParent() { --forks_; }
  static void AfterForkInChild() { forks_ = 0; }

 private:
  static void WaitUntil(bool (*holds)()) {
    while (!holds()) {
      const nb::gil_scoped_release release;
      std::this_thread::sleep_for(kSignalInterval);
    }
  }

  static inline int forks_ = 0;
  static inline int all_ = 0;
  static inline thread_local int own_ = 0;
};

}  // namespace

void RunInterruptibly(std::function<void()> work) {
  const Turn turn;
  std::erase_if(CancelledJobs(),
                [](const auto& job) { return job->TryJoin(); });
  auto job = std::make_unique<Job>(std::move(work));
  if (!job->Start()) {
    const nb::gil_scoped_release release;
    return job->RunHere();
  }
  const auto serve = [&] {
    const nb::gil_scoped_release release;
    return job->Serve();
  };
  while (!serve()) {
    if (PyErr_CheckSignals() == 0) continue;
    CancelledJobs().emplace_back(std::move(job))->Cancel();
    throw nb::python_error();
  }
  if (const std::exception_ptr thrown = job->Join()) {
    std::rethrow_exception(thrown);
  }
}

void CallBack(const std::function<void()>& callback) {
  if (Job::current == nullptr) return callback();
  Job::current->CallBack(callback);
}

void RegisterInterruptionHooks() {
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(JoinCancelledJobs));
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("before") = nb::cpp_function(Turn::BeforeFork),
      nb::arg("after_in_parent") = nb::cpp_function(Turn::AfterForkInParent),
      nb::arg("after_in_child") = nb::cpp_function(Turn::AfterForkInChild));
}

}  // namespace polyloom::python
