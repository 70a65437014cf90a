#ifndef POLYLOOM_PASSES_OPTIONS_H_
#define POLYLOOM_PASSES_OPTIONS_H_

#include <functional>

#include "absl/status/status.h"
#include "passes/choices.h"
#include "passes/float_mode.h"
#include "sdfg/node.h"
#include "targets/cpu.h"

namespace polyloom {

struct ScheduleOptions {
  Target target;
  FloatMode float_mode = FloatMode::kRelaxed;
  // Told why the nest at a location did not get the schedule meant for it.
  std::function<void(const SourceLocation&, const absl::Status&)> refused =
      [](const SourceLocation&, const absl::Status&) {};
  Chooser chooser;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_OPTIONS_H_
