#ifndef POLYLOOM_COMPILER_PROFILE_CLOCK_H_
#define POLYLOOM_COMPILER_PROFILE_CLOCK_H_

#include <chrono>
#include <functional>

namespace polyloom {

// Seconds since any fixed time. Several threads may read it at once.
using Clock = std::function<double()>;

inline double SteadySeconds() {
  return std::chrono::duration<double>(
             std::chrono::steady_clock::now().time_since_epoch())
      .count();
}

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_PROFILE_CLOCK_H_
