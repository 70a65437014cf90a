#ifndef POLYLOOM_PYTHON_BINDINGS_INTERRUPTIBLE_H_
#define POLYLOOM_PYTHON_BINDINGS_INTERRUPTIBLE_H_

// Long work in the compiler, which Ctrl-C ends at once.

#include <functional>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include "python/bindings/support.h"

namespace polyloom::python {

// Runs `work` without the GIL, and in the default floating-point environment.
// The caller leaves it to a thread with a large stack, and runs Python's signal
// handlers meanwhile. If one raises, so does this function, and the work is
// cancelled. It may go on for a moment, so it has to own all that it uses.
void RunInterruptibly(std::function<void()> work);

// The same for work with a result.
template <typename Work>
std::invoke_result_t<Work> Interruptibly(Work work) {
  const auto result =
      std::make_shared<std::optional<std::invoke_result_t<Work>>>();
  RunInterruptibly(
      [result, work = std::move(work)]() mutable { result->emplace(work()); });
  return std::move(*result).value();
}

// For such work: runs `callback` on the thread that asked for the work, where
// PyTorch has its modes, its stream and its threads.
void CallBack(const std::function<void()>& callback);

// Makes an exit wait until cancelled work has stopped, and a fork until all
// has.
void RegisterInterruptionHooks();

}  // namespace polyloom::python

#endif  // POLYLOOM_PYTHON_BINDINGS_INTERRUPTIBLE_H_
