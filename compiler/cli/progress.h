#ifndef POLYLOOM_COMPILER_CLI_PROGRESS_H_
#define POLYLOOM_COMPILER_CLI_PROGRESS_H_

#include <chrono>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace polyloom {

// Shows the stages of a job on standard error, once it has taken a second.
class Progress {
 public:
  Progress();

  void Start(std::string_view stage);

 private:
  void Show() const;

  const std::chrono::steady_clock::time_point start_;
  std::mutex mutex_;
  std::string stage_;
  bool is_slow_ = false;
  std::jthread timer_;  // Last, so that it is stopped first.
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_PROGRESS_H_
