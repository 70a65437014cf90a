#ifndef POLYLOOM_PASSES_OPTIONS_H_
#define POLYLOOM_PASSES_OPTIONS_H_

#include "passes/choices.h"
#include "passes/float_mode.h"
#include "passes/remarks.h"
#include "targets/cpu.h"

namespace polyloom {

struct ScheduleOptions {
  Target target;
  FloatMode float_mode = FloatMode::kRelaxed;
  Remarks remarks;
  Chooser chooser;
};

}  // namespace polyloom

#endif  // POLYLOOM_PASSES_OPTIONS_H_
