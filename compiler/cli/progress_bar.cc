#include "compiler/cli/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdio>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/strings/str_format.h"

namespace polyloom {
namespace {

constexpr size_t kBarWidth = 20;

// A line that wraps could not be drawn over.
size_t TerminalWidth() {
  winsize size = {};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
  return size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(double seconds)
    : seconds_(seconds),
      is_terminal_(isatty(STDERR_FILENO) != 0),
      start_(std::chrono::steady_clock::now()),
      timer_([this](const std::stop_token& stop) {
        std::unique_lock lock(mutex_);
        std::condition_variable_any sleep;
        // Each waking takes a core from the threads that are being timed.
        while (!sleep.wait_for(lock, stop, std::chrono::seconds(1),
                               [&] { return stop.stop_requested(); })) {
          Draw();
        }
      }) {}

ProgressBar::~ProgressBar() {
  timer_ = {};
  Erase();
}

void ProgressBar::SetStatus(std::string status) {
  const std::scoped_lock lock(mutex_);
  status_ = std::move(status);
}

void ProgressBar::Print(std::FILE* stream, std::string_view line) {
  const std::scoped_lock lock(mutex_);
  Erase();
  absl::FPrintF(stream, "%s\n", line);
  std::fflush(stream);
  Draw();
}

void ProgressBar::Draw() {
  const std::chrono::duration<double> elapsed =
      std::chrono::steady_clock::now() - start_;
  const double part =
      elapsed.count() < seconds_ ? elapsed.count() / seconds_ : 1;
  std::string bar(static_cast<size_t>(part * kBarWidth), '#');
  bar.resize(kBarWidth, '-');
  const std::string line = absl::StrFormat("[%s] %.0f of %g s, %s", bar,
                                           elapsed.count(), seconds_, status_);
  if (is_terminal_) {
    absl::FPrintF(stderr, "\r%s\033[K", line.substr(0, TerminalWidth() - 1));
  } else if (const int tenths = static_cast<int>(10 * part);
             std::exchange(tenths_logged_, tenths) < tenths) {
    absl::FPrintF(stderr, "%s\n", line);
  }
}

void ProgressBar::Erase() const {
  if (is_terminal_) absl::FPrintF(stderr, "\r\033[K");
}

}  // namespace polyloom
