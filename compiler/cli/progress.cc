#include "compiler/cli/progress.h"

#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <mutex>
#include <stop_token>
#include <string_view>

#include "absl/strings/str_format.h"

namespace polyloom {

Progress::Progress()
    : start_(std::chrono::steady_clock::now()),
      timer_([this](const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        std::condition_variable_any().wait_for(
            lock, stop, std::chrono::seconds(1), [] { return false; });
        is_slow_ = !stop.stop_requested();
        Show();
      }) {}

void Progress::Start(std::string_view stage) {
  const std::scoped_lock lock(mutex_);
  stage_ = stage;
  Show();
}

void Progress::Show() const {
  if (!is_slow_ || stage_.empty()) return;
  const std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start_;
  absl::FPrintF(stderr, "[%5.1f s] %s\n", elapsed.count(), stage_);
}

}  // namespace polyloom
