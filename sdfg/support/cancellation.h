#ifndef POLYLOOM_SDFG_SUPPORT_CANCELLATION_H_
#define POLYLOOM_SDFG_SUPPORT_CANCELLATION_H_

// Stopping work whose result nobody waits for any more. It ends by an
// exception, since passes recover from an error status and go on.

#include <exception>
#include <stop_token>

namespace polyloom {

struct Cancelled : std::exception {};

// While it lives, `token` cancels what this thread does.
class CancellationScope {
 public:
  explicit CancellationScope(std::stop_token token);
  CancellationScope(const CancellationScope&) = delete;
  CancellationScope& operator=(const CancellationScope&) = delete;
  ~CancellationScope();

 private:
  std::stop_token token_;
  const std::stop_token* outer_;
};

// This thread's, for other threads and for code that exceptions cannot cross.
std::stop_token CancellationToken();

// Takes nanoseconds. Never call it in a destructor.
void ThrowIfCancelled();

}  // namespace polyloom

#endif  // POLYLOOM_SDFG_SUPPORT_CANCELLATION_H_
