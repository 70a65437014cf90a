#ifndef POLYLOOM_FRONTENDS_ONNX_LOWERING_STOP_LOOPS_H_
#define POLYLOOM_FRONTENDS_ONNX_LOWERING_STOP_LOOPS_H_

#include "absl/status/status.h"
#include "sdfg/sdfg.h"

namespace polyloom::onnx {

// Ends each `while` of a Loop with the trip in which a run-time check has
// failed. A call goes on after such a failure, with values on which the loop
// might never end. The loop's condition must be a scalar that it assigns.
absl::Status StopLoopsAtFaults(Sdfg& sdfg);

}  // namespace polyloom::onnx

#endif  // POLYLOOM_FRONTENDS_ONNX_LOWERING_STOP_LOOPS_H_
