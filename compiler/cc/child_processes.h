#ifndef POLYLOOM_COMPILER_CC_CHILD_PROCESSES_H_
#define POLYLOOM_COMPILER_CC_CHILD_PROCESSES_H_

#include <sys/types.h>

#include <csignal>
#include <cstdint>

namespace polyloom {

// How long an interrupted child may take to end.
enum class Patience : uint8_t {
  kOneSecond,  // Then it is killed.
  kUnlimited,  // For the user's own program, which may have work to save.
};

// Passes an interruption on to `child` and its descendants, and waits until
// they have ended. Safe in a signal handler.
void EndWithDescendants(pid_t child, const siginfo_t& interruption,
                        Patience patience);

}  // namespace polyloom

#endif  // POLYLOOM_COMPILER_CC_CHILD_PROCESSES_H_
