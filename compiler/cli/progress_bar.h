#ifndef POLYLOOM_COMPILER_CLI_PROGRESS_BAR_H_
#define POLYLOOM_COMPILER_CLI_PROGRESS_BAR_H_

#include <chrono>
#include <cstdio>
#include <mutex>
#include <string>
#include <string_view>
#include <thread>

namespace polyloom {

// Shows on standard error how much of a time budget has gone. On a terminal the
// bar is drawn in place; a log gets a line at each tenth.
class ProgressBar {
 public:
  explicit ProgressBar(double seconds);
  ~ProgressBar();

  // What stands beside the bar.
  void SetStatus(std::string status);
  // Prints a line on `stream`, above the bar.
  void Print(std::FILE* stream, std::string_view line);

 private:
  void Draw();
  void Erase() const;

  const double seconds_;
  const bool is_terminal_;
  const std::chrono::steady_clock::time_point start_;
  std::mutex mutex_;
  std::string status_;
  int tenths_logged_ = 0;
  std::jthread timer_;  // Last, so that all else is there when it starts.
};

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CLI_PROGRESS_BAR_H_
